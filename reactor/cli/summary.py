"""A run's result, for people."""

from collections import Counter
from collections.abc import Sequence
from typing import NoReturn

import typer

from reactor.cli.terminal import Terminal
from reactor.engine.result import Delivery, Result, results_json
from reactor.errors import worst_exit
from reactor.gate.diagnostics import headline
from reactor.gate.report import Report, Verdict
from reactor.model import Branch, PickOutcome
from reactor.plan.request import Policy
from reactor.plan.series import Action, Pick
from reactor.pulls.text import PullText
from reactor.pulls.write import Reach
from reactor.render.text import one_line, plural, shorten, some

_STYLES = {
    **dict.fromkeys(("clean", "passed", "present"), "green"),
    **dict.fromkeys(("resolved", "not-tested", "pending", "skipped", "blocked", "excluded"), "yellow"),
    **dict.fromkeys(("conflict", "failed", "error"), "red"),
}
_MOST_SHOWN = 10
# In a longer series, only the picks that need attention are listed.
_MOST_PICKS_LISTED = 40


def finish(terminal: Terminal, results: Sequence[Result]) -> NoReturn:
    for result in results:
        show_result(terminal, result)
    terminal.document(results_json(results))
    raise typer.Exit(worst_exit(result.exit for result in results))


def show_result(terminal: Terminal, result: Result) -> None:
    style = "yellow" if result.series and result.series.left_out and result.series.taken else _STYLES[result.outcome]
    terminal.say(_headline(result), f"bold {style}")
    is_long = len(result.picks) > _MOST_PICKS_LISTED
    for pick in result.picks:
        if not (is_long and pick.outcome == PickOutcome.CLEAN and pick.action in (Action.PICK, Action.COME_ALONG)):
            _show_pick(terminal, result, pick)
    if needs := [commit.name for commit in result.unmet_needs]:
        terminal.say(f"  Needs: {some(needs, 40)}. Add --with-deps to take {'them' if needs[1:] else 'it'} too.")
    if result.text:
        show_tests(terminal, result.report)
    show_warnings(terminal, result)
    if result.error:
        terminal.say(f"  error: {result.error.message}", "red")
    show_delivery(terminal, result.delivery, result.branch, result.text)
    if command := result.next_command:
        terminal.say(f"  Next: {command}")


def show_delivery(terminal: Terminal, delivery: Delivery, branch: Branch | None, text: PullText | None) -> None:
    if pull := delivery.pull:
        state = "Opened" if delivery.created else "Open" if pull.is_open else "Closed"
        terminal.say(f"  {'Merged' if pull.merged else state} {'draft PR' if pull.draft else 'PR'}: {pull.url}", "bold")
    elif delivery.reach == Reach.LOCAL_BRANCH:
        terminal.say(f"  Left on the local branch {branch}", "bold")
    elif delivery.reach == Reach.PUSHED and text:
        terminal.say(f"  Pushed {branch}. The text for its pull request:", "bold")
        terminal.say(f"\n{text.title}\n\n{text.body}")
    elif delivery.commit:
        terminal.say(f"  Nothing was published. To see it: git show {delivery.commit[:12]}")


def show_tests(terminal: Terminal, report: Report) -> None:
    verdict = "NOT TESTED" if report.verdict == Verdict.NOT_TESTED else report.verdict
    counts = {
        "passed": sum(check.passed for check in report.checks),
        "failing on the base too": len(report.known_failures),
        "failing for another reason than on the base": len(report.changed_failures),
        "could not run": len(report.not_run),
        "flaky": len(report.flaky),
    }
    tally = "".join(f", {count} {what}" for what, count in counts.items() if count)
    terminal.say(f"  Tests: {verdict} ({one_line(report.reason)}{tally})", _STYLES[report.verdict])
    for failure in (*report.new_failures, *report.changed_failures)[:_MOST_SHOWN]:
        terminal.say(f"    {one_line(failure.name)}", "red")
        if error := headline(failure.excerpt):
            terminal.say(f"      {shorten(one_line(error), 300)}")
    for check in report.checks:
        if check.log and (check.verdict == Verdict.FAILED or check.blocked):
            terminal.say(f"    Log of {one_line(check.name)}: {one_line(check.log)}")


def _headline(result: Result) -> str:
    request, steps, target = result.request, result.steps, result.request.target
    if not steps:
        if request.merge:
            return f"{target}: {'error' if result.error else 'there is nothing to merge'}"
        if request.policy == Policy.REBASE:
            return f"{target}: {'error' if result.error else f'{request.source} has no commit of its own to carry'}"
        return f"{target}: nothing is pending{', but see below' if result.warnings else ''}"
    if request.policy == Policy.BACKOUT:
        return f"Back-out of {some(step.name for step in steps)} → {target}: {result.outcome}"
    if request.policy == Policy.WHOLE and len(steps) == 1:
        return f"{steps[0].name} → {target}: {result.outcome}"
    picks = [pick for pick in result.picks if pick.action != Action.REVERT]
    arrived = len(result.series.brought) if result.series else 0
    counted = f"{arrived} of {plural(sum(len(step.commits) for step in steps), 'commit')} → {target}"
    left_out = Counter(pick.decision or pick.outcome for pick in picks if pick.is_left_out)
    if result.error or not left_out:
        return f"{counted}: {result.outcome}"
    if request.merge:
        return f"{counted}: stopped before {next(pick.name for pick in picks if pick.is_left_out)}"
    return f"{counted}: {left_out.total()} left out ({', '.join(f'{n} {why}' for why, n in left_out.most_common())})"


def _show_pick(terminal: Terminal, result: Result, pick: Pick) -> None:
    alone = len(result.picks) == 1 and not result.request.merge
    subject = shorten(one_line(pick.commit.subject), 90)
    if pick.change.prerequisite:
        subject += " (prerequisite)"
    if pick.action == Action.REVERT:
        subject = f"Revert of {subject}"
    if pick.action == Action.MERGE and result.series and pick not in result.series.brought:
        subject = f"The merge up to {pick.name}"
    terminal.say(
        f"  {subject}" if alone else f"  {pick.decision or pick.outcome:<8} {subject}",
        None if alone else _STYLES[pick.outcome],
    )
    details = [pick.reason] if pick.reason and pick.outcome != PickOutcome.CONFLICT else []
    if pick.outcome == PickOutcome.CONFLICT:
        details += [f"{conflict.path}: {conflict.kind}" for conflict in pick.conflicts] or [pick.reason]
        if pick.needs:
            details.append(f"it needs {some((commit.name for commit in pick.needs), 40)}")
    details += [f"{resolution.path}: {resolution.action}" for resolution in (*pick.resolutions, *pick.fixups)]
    if pick.dropped:
        details.append(f"dropped: {some(pick.dropped)}")
    if result.plan and result.series:
        for verb, later in zip(("reverted", "fixed"), result.plan.lacking_follow_ups(result.series, pick), strict=True):
            details += [f"upstream later {verb} it in {some(commit.name for commit in later)}"] if later else []
    show_lines(terminal, details, " " * (4 if alone else 11))


def show_warnings(terminal: Terminal, result: Result) -> None:
    for warning in result.warnings:
        terminal.say(f"  Warning: {one_line(warning)}", "yellow")


def show_lines(terminal: Terminal, lines: Sequence[str], indent: str) -> None:
    for line in lines[:_MOST_SHOWN]:
        terminal.say(f"{indent}{one_line(line)}")
    if lines[_MOST_SHOWN:]:
        terminal.say(f"{indent}and {len(lines) - _MOST_SHOWN} more")
