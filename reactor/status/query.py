"""The answer to "do we have this?": the ledger, filtered, with its overview and forecasts."""

import time
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from reactor.errors import UsageError
from reactor.forge.protocol import PullRequest
from reactor.ledger.entry import Entry, Evidence
from reactor.ledger.ledger import Ledger
from reactor.ledger.overview import DAY, Overview, overview
from reactor.model import Change, Commit, Progress, State
from reactor.plan.watching import selected_by
from reactor.remotes.landing import find_changes
from reactor.render.text import plural
from reactor.settings.patterns import matcher
from reactor.settings.schema import Watch
from reactor.status.advice import Advice
from reactor.status.blockers import Blocker, TrialCatchUp, blockers_in, broke_the_gate, try_catch_up
from reactor.status.carried import Carried, carried_by
from reactor.status.forecast import Causes, Forecast, forecast, with_missing_names
from reactor.workspace import Target


class Query(Struct, frozen=True):
    prs: Sequence[int] = ()
    commits: Sequence[str] = ()
    states: Sequence[str] = ()
    paths: Sequence[str] = ()
    authors: Sequence[str] = ()
    # Only what has landed and lacks a follow-up.
    follow_ups: bool = False
    forecast: bool = False
    blockers: bool = False
    # Also check each clean forecast for names that the target lacks, which takes a search of history.
    missing_names: bool = False
    # The fork's own commits too. It takes the forecast.
    carried: bool = False
    # In days.
    max_age: int | None = None

    def __post_init__(self) -> None:
        if unknown := [state for state in self.states if state not in list(State)]:
            raise UsageError("bad-state", f"{unknown[0]!r} is no state. The states are: {', '.join(State)}.")

    @property
    def has_filters(self) -> bool:
        return bool(self.prs or self.commits or self.states or self.paths or self.authors)

    @property
    def is_narrowed(self) -> bool:
        return self.has_filters or self.follow_ups


class Superseded(Struct, frozen=True):
    """The last word of upstream's reverts and relands on a commit. Only that is worth picking."""

    by: Commit
    is_reland: bool


class Row(Struct, frozen=True, kw_only=True):
    entry: Entry
    pr: int | None
    forecast: Forecast | None
    follow_ups: tuple[Commit, ...]
    missing_follow_ups: tuple[Commit, ...]
    superseded: Superseded | None

    @property
    def is_ready(self) -> bool:
        """Whether it applies by itself, and neither its names, upstream nor the gate speak against it."""
        is_clean = self.forecast is not None and self.forecast.outcome == "clean" and not self.forecast.lacks
        is_waiting = self.entry.state.is_up_for_picking
        return is_clean and is_waiting and not self.superseded and not broke_the_gate(self.entry)


class Status(Struct, frozen=True, kw_only=True):
    query: Query
    ledger: Ledger
    overview: Overview
    rows: list[Row]
    advice: Advice
    # Both are empty unless the query asks for blockers.
    trial: TrialCatchUp
    blockers: list[Blocker]
    # The listed commits that `[watch]` selects, and that have waited undecided for longer than the query allows.
    overdue: list[Commit]
    carried: Carried | None
    causes: Causes

    @property
    def missing_follow_ups(self) -> list[tuple[Commit, tuple[Commit, ...]]]:
        """Each landed commit that lacks follow-ups, with those. Under filters, it or one of them must be listed."""
        lacking = {entry.commit: self.ledger.missing_follow_ups(entry) for entry in self.ledger.lacking_follow_ups}
        lacking |= {row.entry.commit: row.missing_follow_ups for row in self.rows if row.missing_follow_ups}
        listed = {row.entry.commit for row in self.rows}
        return [
            (commit, fixes)
            for commit, fixes in lacking.items()
            if not self.query.is_narrowed or not listed.isdisjoint((commit, *fixes))
        ]

    @property
    def pulls_to_review(self) -> list[PullRequest]:
        """The open PRs that hold listed commits or decisions about them, oldest first."""
        numbers = {row.entry.evidence.pull_request for row in self.rows if row.entry.evidence}
        pulls = (pull for pull in self.ledger.pulls if pull.is_open and pull.number in numbers)
        return sorted(pulls, key=lambda pull: pull.number)

    @property
    def fixes_to_take(self) -> list[Commit]:
        """The missing follow-ups that no PR holds and nobody has decided on, oldest first."""
        missing = {fix.sha for _, fixes in self.missing_follow_ups for fix in fixes}
        entries = (self.ledger.entry(commit) for commit in self.ledger.gap if commit.sha in missing)
        return [entry.commit for entry in entries if entry.state.is_up_for_picking]


def status_of(ledger: Ledger, target: Target, query: Query, progress: Progress) -> Status:
    settings = target.settings
    rows = _rows(ledger, query, progress)
    trial = TrialCatchUp(tried=(), left_out={})
    blockers = []
    if query.blockers and any(row.entry.state != State.LANDED for row in rows):
        progress(f"Trying a catch-up of {ledger.target}")
        trial = try_catch_up(ledger, use_rules=settings.resolver.builtin)
        listed = {row.entry.commit.sha for row in rows}
        for blocker in blockers_in(ledger, trial, settings.paths.barrier):
            if any(commit.sha in listed for commit in (blocker.commit, *blocker.blocks)):
                blockers.append(blocker)
    causes = Causes(ledger)
    conflicts = [(row.entry.commit, each) for row in rows if row.forecast for each in row.forecast.conflicts]
    return Status(
        causes=causes,
        carried=carried_by(ledger, conflicts, causes) if query.carried else None,
        query=query,
        ledger=ledger,
        overview=overview(ledger),
        rows=rows,
        advice=Advice(ledger.target, target.flags),
        trial=trial,
        blockers=blockers,
        overdue=[] if query.max_age is None else _overdue(ledger, rows, settings.watch, query.max_age),
    )


def _overdue(ledger: Ledger, rows: Sequence[Row], watch: Watch, days: int) -> list[Commit]:
    undecided = [row.entry for row in rows if row.entry.state in (State.PENDING, State.LEFT_OUT, State.OPEN)]
    old = [entry for entry in undecided if time.time() - entry.commit.committed > days * DAY]
    return [entry.commit for entry in selected_by(watch, ledger, old)]


def _rows(ledger: Ledger, query: Query, progress: Progress) -> list[Row]:
    numbers: dict[str, int | None] = {}
    if query.prs or query.commits:
        named = _named(ledger, query)
        numbers = {commit.sha: change.pr for change in named for commit in change.commits}
        commits = [commit for change in named for commit in change.commits]
        if not numbers.keys() <= {commit.sha for commit in ledger.gap}:
            # The whole gap too, since the follow-ups of an older commit lie there.
            about = list(dict.fromkeys([*commits, *ledger.gap]))
            ledger = Ledger(ledger.fork, ledger.source, ledger.target, about).with_pulls(ledger.pulls)
        entries = [ledger.entry(commit) for commit in commits]
    else:
        entries = ledger.lacking_follow_ups if query.follow_ups else ledger.entries
    entries = [entry for entry in entries if _fits(ledger, entry, query)]
    if query.paths:
        entries = _touching(ledger, entries, query.paths)
    forecasts = {}
    if query.forecast:
        waiting = [
            entry.commit
            for entry in entries
            if entry.state.is_up_for_picking or (numbers and entry.state != State.LANDED)
        ]
        if waiting:
            progress(f"Trying {plural(len(waiting), 'pick')} on {ledger.target}")
        forecasts = forecast(ledger.source.picker(ledger.tip), ledger.tree, waiting)
        if query.missing_names:
            forecasts |= with_missing_names(ledger, waiting, forecasts)
    return [
        Row(
            entry=entry,
            pr=numbers.get(entry.commit.sha, entry.commit.pr),
            forecast=forecasts.get(entry.commit.sha),
            follow_ups=ledger.follow_ups(entry.commit),
            missing_follow_ups=ledger.missing_follow_ups(entry),
            superseded=superseded(ledger, entry),
        )
        for entry in entries
    ]


def superseded(ledger: Ledger, entry: Entry) -> Superseded | None:
    """A reland takes nothing from a target that has the change already."""
    reland, revert = ledger.relanded_by.get(entry.commit.sha), ledger.reverts.get(entry.commit.sha)
    if reland and (revert or entry.state != State.LANDED):
        return Superseded(reland, is_reland=True)
    return Superseded(revert, is_reland=False) if revert else None


def _fits(ledger: Ledger, entry: Entry, query: Query) -> bool:
    if query.states and entry.state not in query.states:
        return False
    if query.authors and not _is_by(entry, query.authors):
        return False
    return not query.follow_ups or bool(ledger.missing_follow_ups(entry))


def _touching(ledger: Ledger, entries: Sequence[Entry], patterns: Sequence[str]) -> list[Entry]:
    paths = ledger.paths_of([entry.commit for entry in entries])
    return [entry for entry in entries if any(map(matcher(tuple(patterns)), paths[entry.commit.sha]))]


def _is_by(entry: Entry, authors: Sequence[str]) -> bool:
    who = f"{entry.commit.author_name} <{entry.commit.author_email}>".casefold()
    return any(author.casefold() in who for author in authors)


def _named(ledger: Ledger, query: Query) -> list[Change]:
    source = ledger.source
    in_gap = [Change.of(commit) for commit in ledger.gap if commit.pr in query.prs]
    others = [number for number in query.prs if all(change.pr != number for change in in_gap)]
    by_hash = [Change.of(source.upstream.commit(sha)) for sha in query.commits]
    return [*in_gap, *find_changes(source.repo, source.upstream, others, need_labels=False), *by_hash]


def status_json(status: Status) -> dict[str, Any]:
    summary = status.overview
    document = {
        "target": status.ledger.target,
        "pin": summary.pin.sha,
        "frontier": summary.frontier.sha,
        "lag_days": summary.lag_days,
        "pin_lag_days": summary.pin_lag_days,
        "waiting": summary.waiting,
        "oldest_waiting": _commit_json(summary.oldest_waiting) if summary.oldest_waiting else None,
        "oldest_waiting_days": summary.oldest_waiting_days,
        "lacking_follow_ups": [_commit_json(entry.commit) for entry in status.ledger.lacking_follow_ups],
        "counts": {State.LANDED: 0, State.PENDING: 0, **summary.counts},
        "entries": [_row_json(row, status.ledger.reverts.get(row.entry.commit.sha)) for row in status.rows],
    }
    if status.query.blockers:
        document["blockers"] = [_blocker_json(blocker) for blocker in status.blockers]
    if status.carried:
        document["carried"] = [
            {"sha": each.sha, "subject": each.subject, "author": each.author_name} for each in status.carried.commits
        ]
        document["carried_conflicts"] = [{"path": path, "count": count} for path, count in status.carried.conflicts]
    if status.query.max_age is not None:
        document["overdue"] = list(map(_commit_json, status.overdue))
    return document


def _commit_json(commit: Commit) -> dict[str, Any]:
    return {"pr": commit.pr, "sha": commit.sha}


def _blocker_json(blocker: Blocker) -> dict[str, Any]:
    return {
        **_commit_json(blocker.commit),
        "blocks": [commit.sha for commit in blocker.blocks],
        "first_blocked": _commit_json(blocker.first_blocked),
        "passed_over": blocker.is_passed_over,
        "barrier": blocker.is_barrier,
        "conflicts": blocker.conflicts,
    }


def _row_json(row: Row, revert: Commit | None) -> dict[str, Any]:
    entry, commit = row.entry, row.entry.commit
    return {
        "sha": commit.sha,
        "pr": row.pr,
        "subject": commit.subject,
        "author": commit.author_name,
        "committed": commit.committed,
        "state": entry.state,
        "evidence": _evidence_json(entry.evidence) if entry.evidence else None,
        "forecast": row.forecast.outcome if row.forecast else None,
        "conflicts": [conflict.path for conflict in row.forecast.conflicts] if row.forecast else [],
        "follow_ups": [_commit_json(fix) for fix in row.follow_ups],
        "missing_follow_ups": [_commit_json(fix) for fix in row.missing_follow_ups],
        "reverted_by": _commit_json(revert) if revert else None,
        "missing_parts": [{"sha": part.sha, "subject": part.subject} for part in entry.missing_parts],
        "waits_for": [_commit_json(needed) for needed in entry.waits_for],
        "markers": entry.markers,
    }


def _evidence_json(evidence: Evidence) -> dict[str, Any]:
    optional = {"pull_request": evidence.pull_request, "reason": evidence.reason, "detail": evidence.detail}
    present = {key: value for key, value in optional.items() if value}
    return {"kind": evidence.kind, "commit": evidence.commit, "sure": evidence.sure, **present}
