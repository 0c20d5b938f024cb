"""Decides what a tested job becomes: a ready PR, a draft, or nothing."""

from contextlib import suppress

from msgspec.structs import replace

from reactor.backport.branches import is_untouched
from reactor.backport.delivery import Delivery, Proposal, deliver
from reactor.backport.job import Job, branch_name, short_name
from reactor.backport.message import write_commits
from reactor.backport.pick import Series, pick_series
from reactor.backport.pull_text import pull_text
from reactor.backport.result import Result
from reactor.backport.review import cautions
from reactor.backport.verify import Verification
from reactor.errors import ReactorError
from reactor.forge.protocol import ForgeError
from reactor.gate.report import Report
from reactor.resolve.resolution import Outside
from reactor.workspace import Workspace


def is_draft(workspace: Workspace, job: Job, series: Series, report: Report | None = None) -> bool:
    """A person's own resolution is no reason for a draft; any other is only a proposal."""
    proposed = any(resolution.by != "hand" for pick in series.taken for resolution in pick.resolutions)
    unfinished = any(pick.conflicts for pick in series.taken)
    is_red = report is not None and _is_red(report) and bool(series.taken)
    return proposed or unfinished or is_red or bool(cautions(workspace, job, series))


def publish(
    workspace: Workspace,
    job: Job,
    outside: Outside,
    verification: Verification,
    *,
    may_open_draft: bool = True,
    own_tip: str | None = None,
) -> Result:
    series = pick_series(workspace, job, outside, verification.failed)
    if series.tree != verification.tree:
        raise ReactorError(
            "tree-mismatch",
            f"The tested tree {verification.tree[:12]} is not the picked tree {series.tree[:12]}, so nothing was "
            "published. Run again; if it recurs, use one version of git in all jobs.",
        )
    report = verification.report
    complaints = (pick.complaint for pick in series.picks if pick.complaint)
    warnings = (*cautions(workspace, job, series), *job.warnings, *complaints, *report.notes)
    result = Result(job, series, report, warnings=warnings)
    if job.covered_by:
        advice = f"The open bundle {job.covered_by.url} holds this already. Use --force for a PR of its own."
        return replace(result, delivery=Delivery(pull=job.covered_by), warnings=(*warnings, advice))
    commits = write_commits(workspace, job, series)
    if not commits:
        return result
    draft = is_draft(workspace, job, series, report)
    text = pull_text(workspace, job, series, report, warnings, draft=draft)
    result = replace(result, text=text)
    if stop := _why_stop(workspace, series, report, no_room=draft and not may_open_draft):
        return replace(result, delivery=Delivery("nowhere", commits[-1]), warnings=(*warnings, stop))
    proposal = Proposal(
        job.target,
        job.base,
        job.branch,
        tuple(commits),
        text,
        draft=draft,
        status=_status(series, report),
        upstream_labels=tuple(label for change in job.asked for label in change.labels),
        may_auto_merge=not draft and series.outcome == "clean" and report.verdict == "passed",
        defers_to_earlier_run=job.options.skip_tests,
        own_tip=own_tip,
    )
    try:
        delivery = deliver(workspace, proposal, job.options)
    except ReactorError as error:
        return replace(result, error=error)
    if delivery.pull and job.is_bundle:
        _close_superseded_drafts(workspace, job, series, delivery.pull.number)
    return replace(result, delivery=delivery, warnings=(*warnings, *delivery.warnings))


def _is_red(report: Report) -> bool:
    return report.verdict == "failed" or report.blocked


def _why_stop(workspace: Workspace, series: Series, report: Report, *, no_room: bool) -> str | None:
    settings = workspace.settings
    if series.outcome == "conflict" and settings.on_conflict == "stop":
        return 'Nothing was pushed, because on_conflict = "stop".'
    if _is_red(report) and settings.on_test_failure == "stop":
        return 'Nothing was pushed, because on_test_failure = "stop".'
    return "Nothing was pushed, because watch.max_drafts drafts are open." if no_room else None


def _status(series: Series, report: Report) -> tuple[str, str] | None:
    """Only a pass is a success. The description is our own wording: it takes no text from a test."""
    if not series.taken:
        return None
    if series.outcome == "conflict":
        return "failure", "Conflicts remain"
    if report.verdict == "failed":
        return "failure", f"New test failures: {len(report.new_failures)}"
    if report.verdict == "passed":
        return "success", "No new test failures"
    if report.blocked:
        return "error", "Not tested: the checks could not run"
    return ("pending", "Not tested: see the pull request") if report.checks else None


def _close_superseded_drafts(workspace: Workspace, job: Job, series: Series, bundle: int) -> None:
    fork = workspace.fork
    assert fork.forge
    names = {branch_name(job.target, short_name(pick.change)) for pick in series.taken}
    for name, tip in fork.tips(names).items():
        with suppress(ForgeError):  # The schedule closes it later, once the change has arrived.
            pull = fork.forge.open_pull_from(name)
            if pull and pull.draft and is_untouched(workspace.repo, tip, job.base):
                fork.forge.add_comment(pull.number, f"Superseded by #{bundle}.")
                fork.forge.edit_pull(pull.number, state="closed")
