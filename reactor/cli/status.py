"""`reactor status`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from reactor.cli import options as o
from reactor.cli.terminal import Terminal
from reactor.engine.observe import Observer
from reactor.errors import Exit, UsageError
from reactor.plan.request import pr_numbers
from reactor.status.listing import listing
from reactor.status.page import status_page
from reactor.status.query import Query, Status, status_json, status_of
from reactor.workspace import Workspace, WorkspaceOptions


@o.command(listing="targets")
def status(
    terminal: Terminal,
    place: WorkspaceOptions,
    pr: o.Prs = None,
    commit_hash: o.Commits = None,
    state: Annotated[list[str] | None, Option("--state", metavar="S", help="Only these states. Repeats.")] = None,
    path: Annotated[list[str] | None, Option("--path", metavar="GLOB", help="Only commits that touch these.")] = None,
    author: Annotated[list[str] | None, Option("--author", metavar="TEXT", help="Only these authors.")] = None,
    forecast: Annotated[bool, Option("--forecast", help="Try every pending pick in memory.")] = False,
    blockers: Annotated[bool, Option("--blockers", help="Find the commits that hold up a catch-up.")] = False,
    follow_ups: Annotated[
        bool, Option("--follow-ups", help="Only what has landed and lacks upstream's later fix or revert.")
    ] = False,
    carried: Annotated[bool, Option("--carried", help="List the fork's own commits that upstream lacks.")] = False,
    show_all: Annotated[bool, Option("--all", help="List every commit.")] = False,
    html: Annotated[Path | None, Option("--html", metavar="FILE", help="Write a page to search and act on.")] = None,
    max_age: Annotated[
        int | None, Option("--max-age", metavar="DAYS", min=0, help="Exit 5 if a watched commit has waited longer.")
    ] = None,
    target: o.Targets = None,
) -> None:
    """Show what became of each upstream commit."""
    if html and (html.is_dir() or not html.parent.is_dir()):
        raise UsageError("bad-path", f"Cannot write {html}. Give --html a file in a folder that exists.")
    workspace = Workspace(place, terminal.progress)
    states = [each for listed in state or () for each in listed.split(",")]
    numbers = pr_numbers(pr or (), workspace.upstream.project)
    query = Query(
        prs=numbers,
        commits=commit_hash or (),
        states=states,
        paths=path or (),
        authors=author or (),
        follow_ups=follow_ups,
        forecast=forecast or carried or html is not None,
        carried=carried or html is not None,
        blockers=blockers or html is not None,
        missing_names=html is not None,
        max_age=max_age,
    )
    observer, targets = Observer(workspace), workspace.fetched_targets(target or ())
    statuses = [status_of(observer.ledger(each), each, query, terminal.progress) for each in targets]
    if not terminal.as_json:
        for each in statuses:
            show_status(terminal, each, whole=show_all)
    if html:
        page = status_page(workspace.templates, statuses, terminal.progress)
        html.write_text(page, encoding="utf-8", errors="replace")
        terminal.say(f"Wrote {html}")
    terminal.document({"targets": [status_json(each) for each in statuses]})
    raise typer.Exit(Exit.OVERDUE if any(each.overdue for each in statuses) else Exit.DONE)


def show_status(terminal: Terminal, status: Status, *, whole: bool) -> None:
    """`whole` lists every commit, and every blocker."""
    for line in listing(status, whole=whole):
        terminal.say(line.text, line.style)
