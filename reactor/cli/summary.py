"""A job's result, for people."""

from collections.abc import Sequence

import typer

from reactor.backport.delivery import Delivery
from reactor.backport.pick import Pick
from reactor.backport.pull_text import PullText
from reactor.backport.result import Result, results_json
from reactor.cli.terminal import Terminal
from reactor.errors import worst_exit
from reactor.gate.report import Report
from reactor.render.text import one_line, plural, shorten, some

STYLES = {
    **dict.fromkeys(("clean", "passed", "present", "landed"), "green"),
    **dict.fromkeys(("resolved", "not-tested", "skipped", "blocked", "excluded", "deferred", "left-out"), "yellow"),
    **dict.fromkeys(("conflict", "failed", "error", "reverted"), "red"),
}
_MOST_SHOWN = 10


def finish(terminal: Terminal, results: Sequence[Result]) -> None:
    for result in results:
        show_result(terminal, result)
    terminal.document(results_json(results))
    raise typer.Exit(worst_exit(result.exit for result in results))


def show_result(terminal: Terminal, result: Result, *, advise: bool = True) -> None:
    job = result.job
    if not job.changes:
        terminal.say(f"{job.target}: nothing is pending", "green")
        return
    taken = f"{sum(pick.is_taken for pick in result.picks)} of {plural(len(job.commits), 'commit')}"
    terminal.say(
        f"{taken if job.is_bundle else job.changes[0].name} → {job.target}: {result.outcome}",
        f"bold {STYLES[result.outcome]}",
    )
    for pick in result.picks:
        _show_pick(terminal, pick, alone=len(result.picks) == 1)
    if needs := [commit.name for commit in job.unmet_needs]:
        terminal.say(f"  Needs: {some(needs, 40)}. Add --with-deps to take {'them' if needs[1:] else 'it'} too.")
    if result.text:
        show_tests(terminal, result.report)
    for warning in result.warnings:
        terminal.say(f"  Warning: {one_line(warning)}", "yellow")
    if result.error:
        terminal.say(f"  error: {result.error.message}", "red")
    show_delivery(terminal, result.delivery, job.branch, result.text)
    stuck = next((pick for pick in result.picks if pick.outcome == "conflict"), None)
    if stuck and advise:
        terminal.say(f"  Next: reactor resolve {stuck.change.selector} --target {job.target}")


def show_delivery(terminal: Terminal, delivery: Delivery, branch: str, text: PullText | None) -> None:
    if delivery.pull:
        kind = "draft PR" if delivery.pull.draft else "PR"
        terminal.say(f"  {f'Opened {kind}' if delivery.created else f'Open {kind}'}: {delivery.pull.url}", "bold")
    elif delivery.reach == "local-branch":
        terminal.say(f"  Left on the local branch {branch}", "bold")
    elif delivery.reach == "pushed" and text:
        terminal.say(f"  Pushed {branch}. The text for its pull request:", "bold")
        terminal.say(f"\n{text.title}\n\n{text.body}")
    elif delivery.commit:
        terminal.say(f"  Nothing was published. To see it: git show {delivery.commit[:12]}")


def _show_pick(terminal: Terminal, pick: Pick, *, alone: bool) -> None:
    subject = shorten(one_line(pick.commit.subject), 90) + " (prerequisite)" * pick.change.prerequisite
    terminal.say(f"  {subject}" if alone else f"  {pick.outcome:<9}{subject}", None if alone else STYLES[pick.outcome])
    details = [pick.reason] if pick.reason and pick.outcome != "conflict" else []
    if pick.outcome == "conflict":
        details += [f"{conflict.path}: {conflict.kind}" for conflict in pick.conflicts]
    details += [f"{resolution.path}: {resolution.action}" for resolution in pick.resolutions]
    details += [f"dropped: {some(pick.dropped)}"] * bool(pick.dropped)
    for detail in details[:_MOST_SHOWN]:
        terminal.say(f"{' ' * (4 if alone else 11)}{one_line(detail)}")
    if details[_MOST_SHOWN:]:
        terminal.say(f"{' ' * (4 if alone else 11)}and {len(details) - _MOST_SHOWN} more")


def show_tests(terminal: Terminal, report: Report) -> None:
    verdict = "NOT TESTED" if report.verdict == "not-tested" else report.verdict
    counts = {
        "passed": sum(check.passed for check in report.checks),
        "failing on the base too": len(report.known_failures),
        "could not run": len(report.not_run),
        "flaky": len(report.flaky),
    }
    tally = "".join(f", {count} {what}" for what, count in counts.items() if count)
    terminal.say(f"  Tests: {verdict} ({one_line(report.reason)}{tally})", STYLES[report.verdict])
    for failure in report.new_failures[:_MOST_SHOWN]:
        terminal.say(f"    {one_line(failure.name)}", "red")
    for check in report.checks:
        if check.log and (check.verdict == "failed" or check.blocked):
            terminal.say(f"    Log of {one_line(check.name)}: {check.log}")
