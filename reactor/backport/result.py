"""How one job ended, and its public form in JSON."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from reactor.backport.delivery import Delivery
from reactor.backport.job import Job
from reactor.backport.pick import Pick, Series
from reactor.backport.pull_text import PullText
from reactor.errors import Exit, ReactorError, worst_exit
from reactor.gate.report import Report

_EXIT_OF_PICK = {"conflict": Exit.CONFLICT, "blocked": Exit.CONFLICT, "failed": Exit.TESTS_FAILED, "error": Exit.FAILED}


class Result(Struct, frozen=True):
    job: Job
    series: Series | None = None
    report: Report = Report("skipped")
    delivery: Delivery = Delivery()
    text: PullText | None = None
    warnings: tuple[str, ...] = ()
    error: ReactorError | None = None

    @property
    def outcome(self) -> str:
        return "error" if self.error or self.series is None else self.series.outcome

    @property
    def picks(self) -> tuple[Pick, ...]:
        return self.series.picks if self.series else ()

    @property
    def exit(self) -> Exit:
        statuses = [_EXIT_OF_PICK.get(pick.outcome, Exit.DONE) for pick in self.picks]
        statuses += [Exit.TESTS_FAILED] * (self.report.verdict == "failed")
        return worst_exit([*statuses, self.error.exit if self.error else Exit.DONE])


def error_json(error: ReactorError | None) -> dict[str, str] | None:
    return {"code": error.code, "message": error.message} if error else None


def delivery_json(delivery: Delivery) -> dict[str, Any] | None:
    pull = delivery.pull
    return {"number": pull.number, "url": pull.url, "draft": pull.draft, "created": delivery.created} if pull else None


def results_json(results: Sequence[Result]) -> dict[str, Any]:
    first_error = next((result.error for result in results if result.error), None)
    return {"error": error_json(first_error), "results": [_result_json(each) for each in results]}


def _result_json(result: Result) -> dict[str, Any]:
    report, commit = result.report, result.delivery.commit
    return {
        "target": result.job.target,
        "outcome": result.outcome,
        "branch": result.job.branch if commit or result.error else None,
        "commit": commit,
        "tree": result.series.tree if commit and result.series else None,
        "published": result.delivery.reach,
        "picks": [_pick_json(pick) for pick in result.picks],
        "needs": [{"pr": commit.pr, "sha": commit.sha} for commit in result.job.needs],
        "tests": {
            "verdict": report.verdict,
            "reason": report.reason,
            "new_failures": [failure.name for failure in report.new_failures],
            "known_failures": report.known_failures,
            "not_run": report.not_run,
            "flaky": report.flaky,
            "checks": [
                {
                    "name": c.name,
                    "verdict": c.verdict,
                    "reason": c.reason,
                    "passed": c.passed,
                    "added": c.added,
                    "log": c.log,
                }
                for c in report.checks
            ],
        },
        "pull_request": delivery_json(result.delivery),
        "text": {"title": result.text.title, "body": result.text.body} if result.text else None,
        "warnings": result.warnings,
        "error": error_json(result.error),
    }


def _pick_json(pick: Pick) -> dict[str, Any]:
    return {
        "pr": pick.change.pr,
        "sha": pick.commit.sha,
        "outcome": pick.outcome,
        "reason": pick.reason,
        "prerequisite": pick.change.prerequisite,
        "conflicts": [conflict.path for conflict in pick.conflicts],
        "resolved": [resolution.path for resolution in pick.resolutions],
        "dropped": pick.dropped,
    }
