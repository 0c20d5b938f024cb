"""`reactor defer` and `reactor wont-port`."""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from reactor.cli import options as o
from reactor.cli.summary import show_delivery
from reactor.cli.terminal import Terminal
from reactor.engine.deciding import Decided, DecisionRequest, record_decisions
from reactor.engine.engine import Engine
from reactor.engine.result import delivery_json
from reactor.ledger.decisions import Choice
from reactor.model import Change
from reactor.plan.request import Options
from reactor.render.text import plural, some
from reactor.workspace import Workspace, WorkspaceOptions


def _command(choice: Choice, description: str) -> Callable[..., None]:
    @o.command(*o.PUBLISHING, listing="decisions")
    def command(
        terminal: Terminal,
        place: WorkspaceOptions,
        options: Options,
        pr: o.Prs = None,
        commit_hash: o.Commits = None,
        reason: Annotated[str, Option("--reason", metavar="TEXT", help="Why. Needed, except with --undo.")] = "",
        and_blocked: Annotated[bool, Option("--and-blocked", help="Decide all that it holds up too.")] = False,
        undo: Annotated[bool, Option("--undo", help="Take the decision back.")] = False,
        target: o.Targets = None,
    ) -> None:
        asked = DecisionRequest(
            choice=Choice.NONE if undo else choice,
            reason=reason,
            prs=tuple(pr or ()),
            commits=tuple(commit_hash or ()),
            targets=tuple(target or ()),
            and_blocked=and_blocked,
        )
        workspace = Workspace(place, terminal.progress)
        decisions = record_decisions(Engine(workspace), asked, options)
        for decided in decisions:
            _show(terminal, decided)
        terminal.document({"decisions": [row for decided in decisions for row in _rows(decided)]})

    command.__doc__ = description
    return command


def _show(terminal: Terminal, decided: Decided) -> None:
    what = "no decision" if decided.choice == Choice.NONE else decided.choice
    terminal.say(f"{decided.change.name} on {decided.target}: {what}{'' if decided.text else ', as before'}", "bold")
    if blocked := [commit.name for commit in decided.blocked]:
        terminal.say(f"  The same for {plural(len(blocked), 'commit')} that it holds up: {some(blocked, 20)}")
    for warning in decided.delivery.warnings:
        terminal.say(f"  Warning: {warning}", "yellow")
    show_delivery(terminal, decided.delivery, decided.branch, decided.text)


def _rows(decided: Decided) -> list[dict[str, Any]]:
    return [
        {
            "target": decided.target,
            "pr": subject.pr,
            "sha": subject.sha,
            "decision": decided.choice,
            "branch": decided.branch if decided.text else None,
            "commit": decided.delivery.commit,
            "pull_request": delivery_json(decided.delivery),
        }
        for subject in (decided.change, *map(Change.of, decided.blocked))
    ]


defer = _command(Choice.DEFER, "Record that an upstream change has to wait.")
wont_port = _command(Choice.WONT_PORT, "Record that the fork will never take an upstream change.")
