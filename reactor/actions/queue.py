"""The schedule's choice for one target: what to open next, within the limits, without ever jamming."""

from collections.abc import Iterator, Sequence, Set

from msgspec.structs import replace

from reactor.engine.attempts import FailedAttempts
from reactor.engine.engine import Engine
from reactor.errors import ReactorError
from reactor.ledger.entry import Entry
from reactor.model import CommitId, Merge, State
from reactor.pick.origins import builds_on
from reactor.plan.barriers import Barriers
from reactor.plan.choosing import CatchUp
from reactor.plan.merging import closed_merge
from reactor.plan.request import MergeUpstream, Options, Origin, Policy, Request
from reactor.plan.watching import selected_by
from reactor.pulls.marker import DraftReason
from reactor.pulls.read import BranchKind, branch_name, short_name
from reactor.pulls.readiness import Room
from reactor.remotes.landing import change_with_commit
from reactor.render.text import code
from reactor.workspace import Target

_FEWEST_SPARES = 4


class Queue:
    """It only chooses. The limits are kept where each PR is written, by what is open then."""

    def __init__(self, engine: Engine, target: Target, options: Options) -> None:
        self.remarks: list[str] = []
        self._engine = engine
        self._target = target
        self._options = options
        self._watch = target.settings.watch
        self._ledger = engine.observer.ledger(target)
        self._open = engine.observer.pulls.open_on(target.name)
        self._barriers = Barriers(self._ledger, target.settings.paths.barrier)
        self._attempts = FailedAttempts(target)
        self._turned_away = {pull.head for pull in engine.observer.pulls.open_pulls() if pull.base != target.name}

    def choose(self, tried: Set[str], *, with_spares: bool) -> list[Request]:
        """As many as there is room for, were all their tests to pass. `tried` are commits that had their chance.

        A caller that cannot ask again wants spares too, for the places of red picks that become no PR.
        """
        room = Room.beside(self._open, self._watch)
        if self._watch.mode == "merge":
            return self._merge(room)
        # The rest of a series that a person has published half-way is theirs.
        later = {reference for each in self._open if each.marker for reference in each.marker.later}
        entries = [entry for entry in self._watched() if entry.commit.sha not in tried]
        entries = [entry for entry in entries if later.isdisjoint((entry.commit.name, entry.commit.sha[:12]))]
        if self._watch.bundle:
            coming = {entry.commit.sha for entry in entries}
            entries = [entry for entry in entries if not self._barriers.before(entry.commit, coming)]
            return [] if later else self._bundle(entries, room)
        entries = [entry for entry in entries if not self._barriers.before(entry.commit)]
        # What has failed before comes last, so that it cannot keep a clean pick waiting.
        entries.sort(key=lambda entry: entry.commit.sha in self._attempts.by_commit)
        chosen = list(self._singles(entries, room, set()))
        requests, drafts = [request for request, _ in chosen], sum(is_draft for _, is_draft in chosen)
        ready = len(chosen) - drafts
        red_gets_a_pr = self._target.settings.on_test_failure != "stop" and room.drafts - drafts >= ready
        if not with_spares or red_gets_a_pr or not 0 < room.ready <= ready:
            return requests
        seen = {commit.sha for request in requests for commit in request.commits}
        return requests + [request for request, _ in self._singles(entries, Room(max(ready, _FEWEST_SPARES), 0), seen)]

    def _watched(self) -> list[Entry]:
        entries = [entry for entry in self._ledger.entries if entry.state == State.PENDING or entry.may_retry]
        return selected_by(self._watch, self._ledger, entries)

    def _merge(self, room: Room) -> list[Request]:
        """One merge at a time. One that a person closed stays closed until the target has merged further."""
        if not room.has(draft=False) or any(each.kind == BranchKind.MERGE for each in self._open):
            return []
        asked = MergeUpstream(in_steps=True)
        request = self._engine.requests.merge(self._target, asked, self._options, Origin.SCHEDULE)
        plan, _ = self._engine.observer.leased(request)
        if not plan.wanted or closed_merge(self._ledger, plan.steps[0].sha, plan.wanted[0]):
            return []
        attempt, reason = self._attempts.would_repeat(plan.request, plan.steps[0].sha), self._engine.draft_reason(plan)
        if attempt and not attempt.conflicts:
            return []
        has_no_place = not room.has(draft=reason is not None)
        return [] if has_no_place or self._would_be_stopped(reason, is_known=attempt is not None) else [plan.request]

    def _bundle(self, entries: Sequence[Entry], room: Room) -> list[Request]:
        """One ready bundle at a time, since the next builds on it. A resolution would make it all a draft."""
        # One that only records what it left out changes no file, and never merges by itself.
        is_waiting = any(
            each.kind == BranchKind.BUNDLE and each.picks and not each.counts_as_draft for each in self._open
        )
        if is_waiting or not room.has(draft=False):
            return []
        requests, options = self._engine.requests, replace(self._options, resolve=False)
        changes = requests.next_changes(self._target, entries, CatchUp(count=self._watch.bundle_size), options)
        request = requests.new(self._target, Policy.CATCH_UP, changes, options, Origin.SCHEDULE)
        return [request] if changes and not self._attempts.would_repeat(request, changes[0].sha) else []

    def _singles(self, entries: Sequence[Entry], room: Room, seen: set[CommitId]) -> Iterator[tuple[Request, bool]]:
        """Each request, and whether it will be a draft even if its tests pass."""
        # What is open, or will be, is worth waiting for.
        coming = {entry.commit.sha for entry in self._ledger.entries if entry.state == State.OPEN}
        coming |= {entry.commit.sha for entry in self._watched() if entry.state == State.PENDING}
        for entry in entries:
            if not room.has(draft=False) and not room.has(draft=True):
                return
            try:
                choice = None if entry.commit.sha in seen else self._single(entry, room, coming, seen)
            except ReactorError as error:
                if error.code not in ("git", "lfs", "limit", "pr-unsure"):
                    raise
                self.remarks.append(f"Passed over {code(entry.commit.name)}: {code(error.message)}")
                continue
            if choice:
                room = room.less(draft=choice[1])
                yield choice

    def _single(
        self, entry: Entry, room: Room, coming: set[CommitId], seen: set[CommitId]
    ) -> tuple[Request, bool] | None:
        ledger, source = self._ledger, self._ledger.source
        picker = source.picker(ledger.tip)
        # The cheap questions come first: most runs end here for most commits.
        merge = picker.apply(ledger.tree, entry.commit)
        if merge == Merge(ledger.tree):
            coming.discard(entry.commit.sha)
            return None
        if not room.has(draft=bool(merge.conflicts)):
            return None
        if merge.conflicts and (entry.may_retry or builds_on(picker, entry.commit, merge.conflicts) & coming):
            return None
        need_labels = bool(self._target.settings.pull_request.copy_labels)
        change = change_with_commit(source.repo, source.upstream, entry.commit, need_labels=need_labels)
        seen.update(commit.sha for commit in change.commits)
        if branch_name(ledger.target, short_name(change)) in self._turned_away:
            return None
        if any(
            each.state not in (State.PENDING, State.LANDED, State.LEFT_OUT)
            for each in map(ledger.entry, change.commits)
        ):
            return None
        request = self._engine.requests.new(self._target, Policy.WHOLE, [change], self._options, Origin.SCHEDULE)
        plan = self._engine.observer.plan(request)
        if any(commit.sha in coming for commit in plan.needs):
            return None
        reason = self._engine.draft_reason(plan)
        if attempt := self._attempts.would_repeat(request, change.sha):
            reason = DraftReason.CONFLICT if attempt.conflicts else DraftReason.FAILED
        if not room.has(draft=reason is not None) or self._would_be_stopped(reason, is_known=attempt is not None):
            return None
        return request, reason is not None

    def _would_be_stopped(self, reason: DraftReason | None, *, is_known: bool) -> bool:
        """Whether the settings allow no such draft. Until a resolver has been asked, a conflict may yet be settled."""
        settings = self._target.settings
        if reason == DraftReason.CONFLICT:
            has_resolver = self._options.resolve and bool(settings.resolver.command or settings.resolver.model)
            return settings.on_conflict == "stop" and (is_known or not has_resolver)
        return reason == DraftReason.FAILED and settings.on_test_failure == "stop"
