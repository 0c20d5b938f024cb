"""Remembers the bot's attempts that cost a test or a resolver, and that became no PR.

A PR holds what was tried for it. These have none, so a ref of the fork holds them, where any machine finds them.
It only saves work: deleting it has them tried once more.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from msgspec import Struct

from reactor.engine.result import Result
from reactor.git.objects import EMPTY_TREE
from reactor.model import Blob, CommitId, PickOutcome
from reactor.plan.request import Request
from reactor.plan.series import Action
from reactor.pulls.readiness import is_red
from reactor.render.text import shorten, some
from reactor.resolve.resolution import Confidence, ResolvedBy
from reactor.storage import digest, from_json, to_json
from reactor.workspace import Target

_FILE = "attempts.json"
_MOST_KEPT = 500


class FailedAttempt(Struct, frozen=True):
    # A digest of the request, the settings, and the target's files that decided it.
    question: str
    # The files that conflicted. With none it was the tests, and so the whole tree.
    conflicts: tuple[str, ...]
    reason: str


class FailedAttempts:
    """Those for one target, each under the first upstream commit that it was about."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._repo = target.fork.repo
        self._ref = f"refs/reactor-attempts/{target.name}"

    @cached_property
    def by_commit(self) -> dict[CommitId, FailedAttempt]:
        transport, tip = self._target.fork.push_transport, self._tip
        if transport is None or tip is None:
            return {}
        stored = self._repo.read(f"{transport.fetch({self._ref: tip})[self._ref]}:{_FILE}")
        with suppress(ValueError):
            return from_json(stored or b"", dict[CommitId, FailedAttempt])
        return {}

    def would_repeat(self, request: Request, first: CommitId) -> FailedAttempt | None:
        """The attempt that the request would only make again."""
        attempt, tip = self.by_commit.get(first), self._target.fork.tip(request.target)
        return attempt if attempt and attempt.question == self._question(request, tip, attempt.conflicts) else None

    def record(self, results: Iterable[Result]) -> None:
        attempts = dict(self.by_commit)
        for result in results:
            attempts.pop(result.steps[0].sha, None)
            if attempt := self._attempt_of(result):
                attempts[_first_left(result)] = attempt
        if attempts != self.by_commit and (transport := self._target.fork.push_transport):
            blob = self._repo.write_blob(to_json(dict(list(attempts.items())[-_MOST_KEPT:])).encode())
            commit = self._repo.scratch_commit(self._repo.edit_tree(EMPTY_TREE, {_FILE: Blob("100644", blob)}))
            transport.push(self._ref, commit, self._tip)

    @cached_property
    def _tip(self) -> CommitId | None:
        transport = self._target.fork.push_transport
        return transport.refs("--refs", self._ref).get(self._ref) if transport else None

    def _attempt_of(self, result: Result) -> FailedAttempt | None:
        # A merge that has merged at once leaves no PR to tell of the commit at which it had to stop.
        has_moved_on = result.has_merged and result.request.merge is not None
        if (result.delivery.pull and not has_moved_on) or result.error or result.plan is None:
            return None
        conflicts: tuple[str, ...] = ()
        failed = [pick for pick in result.picks if pick.outcome == PickOutcome.FAILED]
        if is_red(result.report):
            reason = some((failure.name for failure in result.report.new_failures), 3) or result.report.reason
        elif failed and (has_moved_on or not any(pick.is_taken for pick in result.picks)):
            reason = failed[0].reason
        elif result.outcome == PickOutcome.CONFLICT and _was_put_to_a_resolver(result):
            conflicts = tuple(conflict.path for pick in result.picks for conflict in pick.conflicts)
            reason = "no resolver could settle it"
        else:
            return None
        return FailedAttempt(
            self._question(result.request, result.plan.base, conflicts), conflicts, shorten(reason, 200)
        )

    def _question(self, request: Request, tip: CommitId, conflicts: tuple[str, ...]) -> str:
        files = [self._repo.file(tip, path) for path in conflicts] or self._repo.tree_of(tip)
        return digest([commit.sha for commit in request.commits], request.merge, self._target.settings, files)


def _first_left(result: Result) -> CommitId:
    """The commit from which the next such attempt starts."""
    if not result.has_merged:
        return result.steps[0].sha
    end = next(pick.change for pick in result.picks if pick.action == Action.MERGE)
    return result.steps[result.steps.index(end) + 1].sha


def _was_put_to_a_resolver(result: Result) -> bool:
    """A model that met a time-out or a rate limit is worth asking again."""
    records = (record for records in result.inputs.answers.values() for record in records)
    return any(
        record.by == ResolvedBy.COMMAND or record.answer.resolutions or record.answer.confidence == Confidence.DECLINED
        for record in records
    )
