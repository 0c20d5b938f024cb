"""`reactor status`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from reactor.cli import options as o
from reactor.cli.terminal import Terminal, session
from reactor.errors import UsageError
from reactor.render.text import one_line, plural, shorten

if TYPE_CHECKING:
    from reactor.status.query import Row, Status

_SHOWN_BY_DEFAULT = 20


def status(
    pr: o.Prs = None,
    commit_hash: o.Commits = None,
    state: Annotated[list[str] | None, Option("--state", metavar="S", help="Only these states. Repeats.")] = None,
    path: Annotated[list[str] | None, Option("--path", metavar="GLOB", help="Only commits that touch these.")] = None,
    author: Annotated[list[str] | None, Option("--author", metavar="TEXT", help="Only these authors.")] = None,
    forecast: Annotated[bool, Option("--forecast", help="Try every pending pick in memory.")] = False,
    show_all: Annotated[bool, Option("--all", help="List every commit.")] = False,
    html: Annotated[Path | None, Option("--html", metavar="FILE", help="Write a page, with the forecast.")] = None,
    target: o.Targets = None,
    repo: o.Repo = ".",
    upstream: o.Upstream = None,
    upstream_branch: o.UpstreamBranch = None,
    remote: o.Remote = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Show what became of each upstream commit."""
    with session(json, "targets") as terminal:
        from reactor.backport.plan import fetched_targets
        from reactor.backport.request import pr_numbers
        from reactor.status.query import Query, status_json, status_of
        from reactor.workspace import Workspace, WorkspaceOptions

        if html and (html.is_dir() or not html.parent.is_dir()):
            raise UsageError("bad-path", f"Cannot write {html}. Give --html a file in a folder that exists.")
        workspace = Workspace(WorkspaceOptions(repo, remote, config, upstream, upstream_branch), terminal.progress)
        states = [each for listed in state or () for each in listed.split(",")]
        numbers = pr_numbers(pr or (), workspace.upstream.project)
        query = Query(numbers, commit_hash or (), states, path or (), author or (), forecast or html is not None)
        statuses = status_of(workspace, fetched_targets(workspace, target or ()), query)
        for each in () if json else statuses:
            show_status(terminal, each, whole=show_all or query.is_narrowed)
        if html:
            from reactor.status.page import status_page

            html.write_text(status_page(workspace, statuses), encoding="utf-8", errors="replace")
            terminal.say(f"Wrote {html}")
        terminal.document({"targets": [status_json(each) for each in statuses]})


def show_status(terminal: Terminal, status: "Status", *, whole: bool) -> None:
    from reactor.cli.summary import STYLES

    summary = status.overview
    counts = ", ".join(f"{count} {state}" for state, count in summary.counts.items()) or "up to date"
    terminal.say(f"{status.ledger.target}: {counts}", "bold")
    for name, commit, lag in (
        ("Frontier", summary.frontier, summary.lag_days),
        ("Pin", summary.pin, summary.pin_lag_days),
    ):
        terminal.say(
            f"  {name:<9}{commit.sha[:10]}, {plural(lag, 'day')} behind: {shorten(one_line(commit.subject), 60)}"
        )
    if forecasts := Counter(row.forecast.outcome for row in status.rows if row.forecast):
        terminal.say("  Forecast " + ", ".join(f"{count} {outcome}" for outcome, count in forecasts.most_common()))
    rows = status.rows if whole else [row for row in status.rows if not row.entry.is_settled]
    shown = rows if whole else rows[:_SHOWN_BY_DEFAULT]
    if shown:
        terminal.say()
    for row in shown:
        commit = row.entry.commit
        line = f"  {commit.sha[:10]} {row.entry.state:<10}{shorten(one_line(commit.subject), 72)}{_remark(row)}"
        terminal.say(line, STYLES.get(row.forecast.outcome if row.forecast else row.entry.state))
    if len(rows) > len(shown):
        terminal.say(f"  and {len(rows) - len(shown)} more that have not landed; see --state, --all or --html")


def _remark(row: "Row") -> str:
    remarks: list[str] = [row.forecast.outcome] if row.forecast else []
    if evidence := row.entry.evidence:
        where = f"#{evidence.pull_request}" if evidence.pull_request else (evidence.commit or "")[:10]
        remarks += [f"{evidence.kind} {where}", shorten(one_line(evidence.reason), 80)]
    return f"  [{'; '.join(filter(None, remarks))}]" if remarks else ""
