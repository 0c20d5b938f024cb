"""How one run ended, and its public form in JSON."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from reactor.engine.inputs import Inputs
from reactor.engine.run import Run
from reactor.errors import Exit, ReactorError, worst_exit
from reactor.forge.protocol import PullRequest
from reactor.gate.report import Report, Verdict
from reactor.model import Branch, Change, Commit, CommitId, PickOutcome
from reactor.plan.plan import Plan
from reactor.plan.request import Request
from reactor.plan.series import Pick, Series
from reactor.pulls.text import PullText
from reactor.pulls.write import Reach

_EXIT_OF_PICK = {
    PickOutcome.CONFLICT: Exit.CONFLICT,
    PickOutcome.BLOCKED: Exit.CONFLICT,
    PickOutcome.FAILED: Exit.TESTS_FAILED,
    PickOutcome.ERROR: Exit.FAILED,
}


class Delivery(Struct, frozen=True, kw_only=True):
    """Where a result went."""

    reach: Reach = Reach.NOWHERE
    commit: CommitId | None = None
    pull: PullRequest | None = None
    created: bool = False
    # One sentence of Markdown that tells all, where nothing was published.
    remark: str | None = None
    warnings: tuple[str, ...] = ()


class Result(Struct, frozen=True, kw_only=True):
    request: Request
    # None where the request could not even be planned.
    plan: Plan | None = None
    # With all that was put in on the way.
    inputs: Inputs = Inputs()
    series: Series | None = None
    # The pick that waits for a person.
    stop: Pick | None = None
    report: Report = Report(Verdict.SKIPPED)
    # The pick that broke the tests and stays in all the same, because a person resolved it.
    culprit: Pick | None = None
    delivery: Delivery = Delivery()
    text: PullText | None = None
    warnings: tuple[str, ...] = ()
    error: ReactorError | None = None

    @classmethod
    def of(cls, run: Run, series: Series | None, **fields: Any) -> "Result":
        return cls(request=run.plan.request, plan=run.plan, inputs=run.inputs, series=series, **fields)

    @property
    def branch(self) -> Branch | None:
        return self.request.lease.branch if self.request.lease else None

    @property
    def steps(self) -> tuple[Change, ...]:
        return self.plan.steps if self.plan else self.request.changes

    @property
    def unmet_needs(self) -> list[Commit]:
        return self.plan.unmet_needs if self.plan else []

    def follow_ups(self, pick: Pick) -> tuple[Commit, ...]:
        return self.plan.findings.follow_ups.get(pick.commit.sha, ()) if self.plan else ()

    @property
    def outcome(self) -> PickOutcome:
        return PickOutcome.ERROR if self.error or self.series is None else self.series.outcome

    @property
    def picks(self) -> tuple[Pick, ...]:
        return self.series.picks if self.series else ()

    @property
    def has_merged(self) -> bool:
        return self.delivery.pull is not None and self.delivery.pull.merged

    @property
    def next_command(self) -> str | None:
        """What a person runs to deal with the first conflict that is left."""
        stuck = self.series.first_conflict if self.series else None
        if stuck is None or self.stop or self.plan is None or self.error:
            return None
        command = self.plan.resolve_command(stuck, self.request.recorded_flags)
        return f"{command} --bundle" if self.plan.policy.is_bundle and self.delivery.pull else command

    @property
    def exit(self) -> Exit:
        if self.stop:
            return Exit.CONFLICT
        statuses = [_EXIT_OF_PICK.get(pick.outcome, Exit.DONE) for pick in self.picks if not pick.decision]
        if self.report.verdict == Verdict.FAILED:
            statuses.append(Exit.TESTS_FAILED)
        if self.error:
            statuses.append(self.error.exit)
        return worst_exit(statuses)


def error_json(error: ReactorError | None) -> dict[str, str] | None:
    return {"code": error.code, "message": error.message} if error else None


def delivery_json(delivery: Delivery) -> dict[str, Any] | None:
    pull = delivery.pull
    return {"number": pull.number, "url": pull.url, "draft": pull.draft, "created": delivery.created} if pull else None


def results_json(results: Sequence[Result]) -> dict[str, Any]:
    first_error = next((result.error for result in results if result.error), None)
    return {"error": error_json(first_error), "results": [_result_json(each) for each in results]}


def _result_json(result: Result) -> dict[str, Any]:
    commit = result.delivery.commit
    return {
        "target": result.request.target,
        "outcome": result.outcome,
        "branch": result.branch if commit or result.error else None,
        "commit": commit,
        "tree": result.series.tree if commit and result.series else None,
        "published": result.delivery.reach,
        "picks": [_pick_json(result, pick) for pick in result.picks],
        "needs": commits_json(result.plan.needs if result.plan else ()),
        "tests": _tests_json(result.report),
        "pull_request": delivery_json(result.delivery),
        "text": {"title": result.text.title, "body": result.text.body} if result.text else None,
        "warnings": result.warnings,
        "error": error_json(result.error),
    }


def _tests_json(report: Report) -> dict[str, Any]:
    checks = [
        {
            "name": check.name,
            "verdict": check.verdict,
            "reason": check.reason,
            "passed": check.passed,
            "added": check.added,
            "log": check.log,
        }
        for check in report.checks
    ]
    return {
        "verdict": report.verdict,
        "reason": report.reason,
        "new_failures": [failure.name for failure in report.new_failures],
        "known_failures": report.known_failures,
        "changed_failures": [failure.name for failure in report.changed_failures],
        "not_run": report.not_run,
        "flaky": report.flaky,
        "checks": checks,
    }


def _pick_json(result: Result, pick: Pick) -> dict[str, Any]:
    return {
        "pr": pick.change.pr,
        "sha": pick.commit.sha,
        "action": pick.action,
        "outcome": pick.outcome,
        "reason": pick.reason,
        "prerequisite": pick.change.prerequisite,
        "conflicts": [conflict.path for conflict in pick.conflicts],
        "resolved": [resolution.path for resolution in pick.resolutions],
        "resolved_by": pick.resolved_by,
        "fixed_up": [fixup.path for fixup in pick.fixups],
        "dropped": pick.dropped,
        "needs": commits_json(pick.needs),
        "follow_ups": commits_json(result.follow_ups(pick)),
    }


def commits_json(commits: Sequence[Commit]) -> list[dict[str, Any]]:
    return [{"pr": commit.pr, "sha": commit.sha} for commit in commits]
