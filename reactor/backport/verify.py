"""Runs the gate on a job. A red bundle is bisected, and goes on without its culprits."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct, field

from reactor.backport.job import Job
from reactor.backport.pick import Pick, Series, pick_series
from reactor.gate.report import Report
from reactor.render.text import some
from reactor.resolve.resolution import Outside
from reactor.workspace import Workspace

if TYPE_CHECKING:
    from reactor.gate.gate import Gate


class Verification(Struct, frozen=True):
    """All that publishing takes from testing."""

    tree: str
    report: Report
    # The changes that a bisection dropped, each by its first commit, with what they broke.
    failed: dict[str, str] = field(default_factory=dict)


def verify(workspace: Workspace, job: Job, outside: Outside) -> Verification:
    series = pick_series(workspace, job, outside)
    if reason := why_untested(job, series):
        return Verification(series.tree, Report("skipped", reason))
    from reactor.gate.gate import Gate  # Its imports would slow down every run that skips it.

    gate = Gate(
        workspace.gate_setup, job.target, job.base_tree, skip_lint=job.options.skip_lint, retest=job.options.retest
    )
    failed: dict[str, str] = {}
    report = gate.judge(series.tree)
    while report.verdict == "failed" and job.options.bundle and series.taken:
        workspace.progress("The bundle is red; bisecting")
        culprit, broke = _first_red(gate, series.taken, report)
        failed[culprit.change.sha] = f"it breaks {some((failure.name for failure in broke.new_failures), 3)}"
        series = pick_series(workspace, job, outside, failed)
        if series.taken:
            report = gate.judge(series.tree)
    return Verification(series.tree, report, failed)


def why_untested(job: Job, series: Series) -> str | None:
    if job.options.dry_run:
        return "a dry run"
    if job.options.skip_tests:
        return "--skip-tests was given"
    if job.covered_by:
        return "its bundle was tested"
    if not series.taken:
        return "there is nothing to test"
    return "a conflict remains" if series.outcome == "conflict" else None


def _first_red(gate: "Gate", picks: Sequence[Pick], whole: Report) -> tuple[Pick, Report]:
    """Only between changes: the commits of one PR need not pass one by one."""
    ends = list({pick.change.sha: pick for pick in picks}.values())
    reports = {ends[-1].tree: whole}

    def is_red(pick: Pick) -> bool:
        report = reports[pick.tree] = gate.judge(pick.tree, second_try=False)
        return any(failure.name not in whole.flaky for failure in report.new_failures)

    culprit = ends[bisect_left(ends, True, hi=len(ends) - 1, key=is_red)]
    return culprit, reports[culprit.tree]
