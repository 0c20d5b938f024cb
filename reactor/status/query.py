"""The answer to "do we have this?": the ledger, filtered, with its overview and forecasts."""

from collections.abc import Sequence
from typing import Any, get_args

from msgspec import Struct

from reactor.errors import UsageError
from reactor.git.history import changed_paths
from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.ledger.overview import Overview, full_ledger, overview
from reactor.model import Change, State
from reactor.remotes.landing import find_changes
from reactor.settings.patterns import matcher
from reactor.status.forecast import Forecast, forecast
from reactor.workspace import Workspace


class Query(Struct, frozen=True):
    prs: Sequence[int] = ()
    commits: Sequence[str] = ()
    states: Sequence[str] = ()
    paths: Sequence[str] = ()
    authors: Sequence[str] = ()
    forecast: bool = False

    @property
    def is_narrowed(self) -> bool:
        return bool(self.prs or self.commits or self.states or self.paths or self.authors)


class Row(Struct, frozen=True):
    entry: Entry
    pr: int | None
    forecast: Forecast | None


class Status(Struct, frozen=True):
    ledger: Ledger
    overview: Overview
    rows: list[Row]


def status_of(workspace: Workspace, targets: Sequence[str], query: Query) -> list[Status]:
    if unknown := [state for state in query.states if state not in get_args(State)]:
        raise UsageError("bad-state", f"{unknown[0]!r} is no state. The states are: {', '.join(get_args(State))}.")
    return [_status(workspace, ledger, query) for ledger in full_ledger(workspace.fork, workspace.source(), targets)]


def _status(workspace: Workspace, ledger: Ledger, query: Query) -> Status:
    numbers: dict[str, int | None] = {}
    entries = ledger.entries
    if query.prs or query.commits:
        named = _named(workspace, ledger, query)
        numbers = {commit.sha: change.pr for change in named for commit in change.commits}
        commits = [commit for change in named for commit in change.commits]
        in_gap = set(numbers) <= {commit.sha for commit in ledger.gap}
        knows = (
            ledger
            if in_gap
            else Ledger(workspace.fork, workspace.source(), ledger.target, commits).with_pulls(ledger.pulls)
        )
        entries = [knows.entry(commit) for commit in commits]
    entries = [entry for entry in entries if not query.states or entry.state in query.states]
    if query.authors:
        entries = [entry for entry in entries if _is_by(entry, query.authors)]
    if query.paths:
        entries = touching(workspace, entries, query.paths)
    forecasts = {}
    if query.forecast:
        waiting = [
            entry.commit
            for entry in entries
            if entry.state in ("pending", "left-out") or (numbers and entry.state != "landed")
        ]
        workspace.progress(f"Trying {len(waiting)} picks on {ledger.target}")
        forecasts = forecast(workspace.picker(ledger.tip), ledger.tree, waiting)
    rows = [Row(e, numbers.get(e.commit.sha, e.commit.pr), forecasts.get(e.commit.sha)) for e in entries]
    return Status(ledger, overview(ledger), rows)


def touching(workspace: Workspace, entries: Sequence[Entry], patterns: Sequence[str]) -> list[Entry]:
    paths = changed_paths(workspace.repo, [entry.commit for entry in entries])
    return [entry for entry in entries if any(map(matcher(tuple(patterns)), paths[entry.commit.sha]))]


def _is_by(entry: Entry, authors: Sequence[str]) -> bool:
    who = f"{entry.commit.author_name} <{entry.commit.author_email}>".casefold()
    return any(author.casefold() in who for author in authors)


def _named(workspace: Workspace, ledger: Ledger, query: Query) -> list[Change]:
    in_gap = [Change.of(commit) for commit in ledger.gap if commit.pr in query.prs]
    others = [number for number in query.prs if all(change.pr != number for change in in_gap)]
    by_hash = [Change.of(workspace.upstream.commit(sha)) for sha in query.commits]
    return [*in_gap, *find_changes(workspace.repo, workspace.upstream, others, need_labels=False), *by_hash]


def status_json(status: Status) -> dict[str, Any]:
    summary = status.overview
    return {
        "target": status.ledger.target,
        "pin": summary.pin.sha,
        "frontier": summary.frontier.sha,
        "lag_days": summary.lag_days,
        "pin_lag_days": summary.pin_lag_days,
        "counts": {"landed": 0, "pending": 0, **summary.counts},
        "entries": [_row_json(row) for row in status.rows],
    }


def _row_json(row: Row) -> dict[str, Any]:
    commit, evidence = row.entry.commit, row.entry.evidence
    return {
        "sha": commit.sha,
        "pr": row.pr,
        "subject": commit.subject,
        "author": commit.author_name,
        "committed": commit.committed,
        "state": row.entry.state,
        "evidence": evidence
        and {
            "kind": evidence.kind,
            "commit": evidence.commit,
            **({"pull_request": evidence.pull_request} if evidence.pull_request else {}),
            **({"reason": evidence.reason} if evidence.reason else {}),
        },
        "forecast": row.forecast.outcome if row.forecast else None,
        "conflicts": row.forecast.conflicts if row.forecast else (),
    }
