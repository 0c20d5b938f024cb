"""A target's status as lines for the terminal, and the phrases that the page shares with it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from reactor.ledger.entry import Entry, Evidence
from reactor.model import Commit, State
from reactor.render.text import one_line, plural, shorten, some
from reactor.status.blockers import Blocker
from reactor.status.carried import Carried
from reactor.status.lag import day, lag_sentence
from reactor.status.needs import needs_of, next_command
from reactor.status.query import Row, Status

_MOST_ROWS = 10
_MOST_BLOCKERS = 10
_STYLES = {
    "clean": "green",
    State.LANDED: "green",
    State.DEFERRED: "yellow",
    State.LEFT_OUT: "yellow",
    "conflict": "red",
    State.REVERTED: "red",
}
_MOST_FILES = 10


class Line(Struct, frozen=True):
    text: str = ""
    style: str | None = None


def listing(status: Status, *, whole: bool) -> Iterator[Line]:
    """The lines that `reactor status` prints. With `whole`, it lists every commit and every blocker."""
    yield from _summary(status)
    if not status.query.is_narrowed:
        yield from _needs(status)
    if status.query.blockers:
        yield Line()
        yield from _blockers(status, whole=whole)
    if status.carried:
        yield Line()
        yield from _carried(status.carried, whole=whole or not status.query.blockers)
    if whole or status.query.is_narrowed or not (status.query.blockers or status.carried):
        yield from _rows(status, whole=whole or status.query.is_narrowed)
    if command := next_command(status):
        yield Line()
        yield Line(f"Next: {command}", "cyan")


def _subject(commit: Commit, most: int = 72) -> str:
    """Shortens a subject but keeps its PR number, which is what people look for."""
    subject = one_line(commit.subject)
    number = f" (#{commit.pr})"
    if not subject.endswith(number):
        return shorten(subject, most)
    return shorten(subject.removesuffix(number), most - len(number)) + number


def _summary(status: Status) -> Iterator[Line]:
    overview = status.overview
    yield Line(lag_sentence(status.ledger.target, overview), "bold")
    if overview.counts:
        yield Line("  " + ", ".join(f"{count} {state}" for state, count in overview.counts.items()))
    if status.overdue:
        names = some(commit.name for commit in status.overdue)
        yield Line(f"  Waiting for more than {plural(status.query.max_age or 0, 'day')}: {names}", "red")
    if forecasts := Counter(row.forecast.outcome for row in status.rows if row.forecast):
        yield Line("  Forecast: " + ", ".join(f"{count} {outcome}" for outcome, count in forecasts.most_common()))


def _carried(carried: Carried, *, whole: bool) -> Iterator[Line]:
    yield Line(f"Carried: {plural(len(carried.commits), 'commit')} that upstream lacks", "bold")
    for commit in carried.commits if whole else ():
        yield Line(f"  {commit.sha[:10]} {_subject(commit)}  {one_line(commit.author_name)}")
    if carried.conflicts:
        yield Line("  Waiting commits that conflict with them, by file:", "yellow")
    for path, count in carried.conflicts[:_MOST_FILES]:
        yield Line(f"  {count:>5}  {one_line(path)}")


def _needs(status: Status) -> Iterator[Line]:
    if needs := list(needs_of(status)):
        yield Line()
        yield Line("Needs a person", "bold")
    for need in needs:
        yield Line(f"  {need.text}", "yellow")
        if need.command:
            yield Line(f"    {need.command}", "cyan")


def _blockers(status: Status, *, whole: bool) -> Iterator[Line]:
    if not status.blockers:
        yield Line("  No blocker fits these filters." if status.query.is_narrowed else "  No commit holds up another.")
        return
    held = {commit.sha for blocker in status.blockers for commit in blocker.blocks}
    yield Line(f"{plural(len(held), 'pick')} held up by {plural(len(status.blockers), 'commit')}:", "bold")
    shown = status.blockers if whole else status.blockers[:_MOST_BLOCKERS]
    for blocker in shown:
        entry, first = status.ledger.entry(blocker.commit), status.ledger.entry(blocker.first_blocked)
        yield Line(f"  {len(blocker.blocks):>4}  {blocker.commit.sha[:10]} {_subject(blocker.commit)}")
        yield Line(f"        {why_it_blocks(blocker, entry)}; the first pick that it holds up is {first.commit.name}")
        yield Line(f"        {status.advice.unblock(blocker, status.ledger)}", "cyan")
    if len(shown) < len(status.blockers):
        yield Line(f"  and {len(status.blockers) - len(shown)} more; see --all or --html")


def _rows(status: Status, *, whole: bool) -> Iterator[Line]:
    rows = status.rows if whole else [row for row in status.rows if not row.entry.is_settled]
    shown = rows[::-1] if whole else rows[::-1][:_MOST_ROWS]
    if shown or status.query.is_narrowed:
        yield Line()
    if shown and not whole:
        yield Line("The newest commits that wait", "bold")
    if not shown and status.query.is_narrowed:
        yield Line("  No commit fits these filters." if status.query.has_filters else "  No follow-up is missing.")
    for row in shown:
        commit = row.entry.commit
        yield Line(
            f"  {commit.sha[:10]} {day(commit.committed)} {row.entry.state:<10}{_subject(commit)}{_remarks(row)}",
            _style(row),
        )
        for note in _notes(row):
            yield Line(f"{'':34}{note}")
    if len(rows) > len(shown):
        yield Line(f"  and {len(rows) - len(shown)} older ones; see --state, --all or --html")


def _style(row: Row) -> str | None:
    if row.entry.markers:
        return "red"
    style = _STYLES.get(row.forecast.outcome if row.forecast else row.entry.state)
    is_reverted = row.superseded is not None and row.entry.state != State.LANDED
    if style == "green" and (row.entry.is_in_doubt or is_reverted or row.missing_follow_ups):
        return "yellow"
    return style


def _remarks(row: Row) -> str:
    remarks: list[str] = [row.forecast.outcome] if row.forecast else []
    if evidence := row.entry.evidence:
        remarks.append(f"{evidence.kind} {evidence_place(evidence)}")
        if evidence.detail:
            remarks.append(evidence.detail)
        if not evidence.sure:
            remarks.append(f"probably {row.entry.state}")
        if evidence.reason and evidence.sure:
            remarks.append(shorten(one_line(evidence.reason), 80))
    return f"  [{'; '.join(remarks)}]" if remarks else ""


def _follow_ups_to_name(row: Row) -> Sequence[Commit]:
    if row.entry.state == State.LANDED:
        return row.missing_follow_ups
    return () if row.entry.state == State.WONT_PORT else row.follow_ups


def _notes(row: Row) -> Iterator[str]:
    for fix in _follow_ups_to_name(row):
        verb = "followed up"
        if row.superseded and fix == row.superseded.by:
            verb = "relanded" if row.superseded.is_reland else "reverted"
        yield f"{verb} upstream by {fix.sha[:10]} {_subject(fix, 60)}"
    if row.entry.evidence and row.entry.is_in_doubt:
        yield f"not sure: {one_line(row.entry.evidence.reason)}"
    if row.entry.waits_for:
        yield f"waits for {some(commit.name for commit in row.entry.waits_for)}"
    for part in row.entry.missing_parts:
        yield f"lacks the merged commit {part.sha[:10]} {_subject(part, 60)}"
    for path in row.entry.markers:
        yield f"left conflict markers in {one_line(path)}"


def evidence_place(evidence: Evidence) -> str:
    """The fork's PR or commit that is the evidence."""
    return f"#{evidence.pull_request}" if evidence.pull_request else (evidence.commit or "")[:10]


def why_it_blocks(blocker: Blocker, entry: Entry) -> str:
    reasons = []
    if blocker.is_barrier:
        reasons.append("a barrier (it changes a file in paths.barrier)")
    if entry.state != State.PENDING:
        reasons.append(entry.state)
    elif blocker.is_passed_over:
        reasons.append("passed over by an earlier catch-up")
    if blocker.conflicts:
        reasons.append(f"conflicts in {plural(len(blocker.conflicts), 'file')}")
    return ", ".join(reasons) or "git could not pick it"
