"""`reactor review`."""

from typing import Annotated, Any

from typer import Argument

from reactor.actions.events import forge_of
from reactor.cli import options as o
from reactor.cli.terminal import Terminal
from reactor.engine.audit import Audit, Audited, audit
from reactor.errors import UsageError
from reactor.plan.request import pr_numbers
from reactor.plan.series import Action
from reactor.render.text import one_line, plural
from reactor.workspace import Workspace, WorkspaceOptions

_STYLES = {"-": "red", "+": "green", "#": "bold", "@": "cyan"}


@o.command(listing="picks")
def review(
    terminal: Terminal,
    place: WorkspaceOptions,
    number: Annotated[str, Argument(metavar="N", help="A PR of the fork: its number or its URL.")],
) -> None:
    """Show how each pick of the fork's PR differs from upstream's patch."""
    workspace = Workspace(place, terminal.progress)
    first, *others = pr_numbers([number], workspace.fork.project)
    if others:
        raise UsageError("one-at-a-time", "One PR is reviewed at a time.")
    found = audit(workspace, forge_of(workspace), first)
    _show(terminal, found)
    left_out = [{"pr": each.commit.pr, "sha": each.commit.sha, "reason": each.reason} for each in found.left_out]
    terminal.document({"picks": list(map(_json, found.commits)), "left_out": left_out, "warnings": found.warnings})


def _show(terminal: Terminal, found: Audit) -> None:
    risky = [each for each in found.commits if not each.is_same or each.resolved_by or each.warnings]
    plain = [each for each in found.commits if each not in risky]
    terminal.say(f"PR {found.pull.number}: {one_line(found.pull.title)}", "bold")
    terminal.say(
        f"{plural(len(found.commits), 'commit')}: {len(risky)} to look at, {len(plain)} the same as upstream's"
    )
    for warning in found.warnings:
        terminal.say(f"Warning: {warning}", "yellow")
    if any(each.differences for each in risky):
        terminal.say("In the first column, - marks a line of upstream's patch only, and + one of the pick only.", "dim")
    for each in risky:
        _show_commit(terminal, each)
    if found.left_out:
        terminal.say("\nLeft out", "bold")
    for omission in found.left_out:
        terminal.say(f"  {one_line(omission.commit.subject)}\n    {omission.verb}: {one_line(omission.reason)}")
    if plain:
        terminal.say("\nThe same as upstream's patch", "bold")
    for each in plain:
        terminal.say(f"  {_headline(each)}")


def _show_commit(terminal: Terminal, audited: Audited) -> None:
    terminal.say(f"\n{_headline(audited)}", "bold yellow")
    if audited.upstream is None:
        terminal.say(f"  It picks no commit of upstream's. Its author is {one_line(audited.commit.author_name)}.")
    if audited.resolved_by:
        people = f" ({one_line(', '.join(audited.people))})" if audited.people else ""
        same = ", with the same lines as upstream's patch" if audited.is_same else ""
        terminal.say(f"  Resolved by {audited.resolved_by}{people}{same}.")
    for warning in audited.warnings:
        terminal.say(f"  Warning: {one_line(warning)}", "yellow")
    for difference in audited.differences:
        for line in (f"## {difference.path}", *difference.lines):
            terminal.say(f"    {one_line(line.expandtabs(4))}", _STYLES.get(line[:1]))


def _headline(audited: Audited) -> str:
    action = "" if audited.action == Action.PICK else f"{audited.action} of "
    return f"{audited.commit.sha[:12]} {action}{one_line((audited.upstream or audited.commit).subject)}"


def _json(audited: Audited) -> dict[str, Any]:
    return {
        "pr": audited.upstream.pr if audited.upstream else None,
        "sha": audited.upstream.sha if audited.upstream else None,
        "commit": audited.commit.sha,
        "same_as_upstream": audited.is_same,
        "resolved_by": audited.resolved_by,
        "diff": "\n".join(map(str, audited.differences)),
        "warnings": audited.warnings,
    }
