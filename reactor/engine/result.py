"""How one run ended, and its public form in JSON."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from reactor.engine.run import Run
from reactor.errors import Exit, ReactorError, worst_exit
from reactor.gate.report import Report, Verdict
from reactor.model import Commit, PickOutcome
from reactor.plan.plan import Plan
from reactor.plan.series import Pick, Series
from reactor.publish.delivery import Delivery
from reactor.publish.pull_text import PullText

_EXIT_OF_PICK = {
    PickOutcome.CONFLICT: Exit.CONFLICT,
    PickOutcome.BLOCKED: Exit.CONFLICT,
    PickOutcome.FAILED: Exit.TESTS_FAILED,
    PickOutcome.ERROR: Exit.FAILED,
}


class Result(Struct, frozen=True, kw_only=True):
    # With all that was put in on the way.
    run: Run
    series: Series | None = None
    report: Report = Report(Verdict.SKIPPED)
    # The pick that broke the gate and stays in all the same, because a person resolved it.
    culprit: Pick | None = None
    delivery: Delivery = Delivery()
    text: PullText | None = None
    warnings: tuple[str, ...] = ()
    error: ReactorError | None = None

    @property
    def plan(self) -> Plan:
        return self.run.plan

    @property
    def outcome(self) -> PickOutcome:
        return PickOutcome.ERROR if self.error or self.series is None else self.series.outcome

    @property
    def picks(self) -> tuple[Pick, ...]:
        return self.series.picks if self.series else ()

    @property
    def stop(self) -> Pick | None:
        return self.series.stop if self.series else None

    @property
    def has_merged(self) -> bool:
        return self.delivery.pull is not None and self.delivery.pull.merged

    @property
    def next_command(self) -> str | None:
        """What a person runs to deal with the first conflict that is left."""
        stuck = self.series.first_conflict if self.series else None
        if stuck is None or self.stop:
            return None
        plan = self.plan
        command = plan.resolve_command(stuck, plan.flags)
        return f"{command} --bundle" if plan.leaves_out and self.delivery.pull else command

    @property
    def exit(self) -> Exit:
        if self.stop:
            return Exit.CONFLICT
        statuses = [_EXIT_OF_PICK.get(pick.outcome, Exit.DONE) for pick in self.picks]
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
    plan, commit = result.plan, result.delivery.commit
    return {
        "target": plan.target,
        "outcome": result.outcome,
        "branch": plan.branch if commit or result.error else None,
        "commit": commit,
        "tree": result.series.tree if commit and result.series else None,
        "published": result.delivery.reach,
        "picks": [_pick_json(plan, pick) for pick in result.picks],
        "needs": commits_json(plan.needs),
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


def _pick_json(plan: Plan, pick: Pick) -> dict[str, Any]:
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
        "follow_ups": commits_json(plan.follow_ups.get(pick.commit.sha, ())),
    }


def commits_json(commits: Sequence[Commit]) -> list[dict[str, Any]]:
    return [{"pr": commit.pr, "sha": commit.sha} for commit in commits]
