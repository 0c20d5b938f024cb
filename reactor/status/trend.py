"""How far a target was behind over time, worked out from the dates in its history and upstream's."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from msgspec import Struct

from reactor.ledger.ledger import Ledger
from reactor.ledger.overview import DAY, is_dealt_with

_STEPS = 240
# Merges further back than this are drawn only if a commit has waited since then.
_MERGES_SHOWN = 365 * DAY


class Moment(Struct, frozen=True):
    time: int
    lag_days: float
    waiting: int


class _Course(Struct, frozen=True, kw_only=True):
    """When each thing happened to one upstream commit. None: not yet."""

    committed: int
    # It landed, or was refused.
    settled: int | None
    # It was settled, deferred or left out.
    dealt_with: int | None
    # In-order work, or a merge, got as far as this commit.
    reached: int | None


def lag_over_time(ledger: Ledger) -> list[Moment]:
    """The frontier's lag and the number of waiting commits, at even steps up to the last change of either."""
    start, merged = _merged_courses(ledger)
    in_gap = _gap_courses(ledger)
    courses = [*merged, *in_gap]
    if not courses:
        return []
    arrivals = sorted(course.committed for course in courses)
    settled = sorted(course.settled for course in courses if course.settled is not None)
    # A merged commit that the fork reverted waits again.
    gap = {commit.sha for commit in ledger.gap}
    outside = (entry for entry in ledger.entries if entry.commit.sha not in gap and not entry.is_settled)
    reverts = sorted(entry.since or entry.commit.committed for entry in outside)
    last = max([arrivals[-1], *reverts, *(course.dealt_with or course.committed for course in courses)])
    first = min([max(arrivals[0], last - _MERGES_SHOWN), *(course.committed for course in in_gap)])
    moments = []
    for step in range(_STEPS + 1):
        time = first + (last - first) * step // _STEPS
        arrived = bisect_right(arrivals, time)
        lag = arrivals[arrived - 1] - _frontier_date(courses, start, time)
        waiting = max(0, arrived - bisect_right(settled, time)) + bisect_right(reverts, time)
        moments.append(Moment(time, lag_days=max(0, lag) / DAY, waiting=waiting))
    return moments


def _frontier_date(courses: Sequence[_Course], start: int, time: int) -> int:
    date, adjoins = start, True
    for course in courses:
        is_reached = course.reached is not None and course.reached <= time
        adjoins = is_reached or (adjoins and course.dealt_with is not None and course.dealt_with <= time)
        if adjoins:
            date = course.committed
    return date


def _gap_courses(ledger: Ledger) -> list[_Course]:
    courses = []
    for commit in ledger.gap:
        entry = ledger.entry(commit)
        since = entry.since or commit.committed
        course = _Course(
            committed=commit.committed,
            settled=since if entry.is_settled else None,
            dealt_with=since if is_dealt_with(entry) else None,
            reached=ledger.reached.get(commit.sha),
        )
        courses.append(course)
    return courses


def _merged_courses(ledger: Ledger) -> tuple[int, list[_Course]]:
    """The date of the commit that the fork started from, and upstream's commits that its merges brought since."""
    repo = ledger.source.repo
    base = repo.commit(ledger.base)
    merges = _merges(ledger)
    if not merges:
        return base.committed, []
    start = merges[0][1]
    listing = repo.git("rev-list", "--first-parent", "--reverse", "--timestamp", f"--max-age={start + 1}", base.sha)
    courses = []
    for line in listing.splitlines():
        committed = int(line.split()[0])
        index = bisect_left(merges, committed, key=lambda merge: merge[1])
        time = merges[min(index, len(merges) - 1)][0]
        courses.append(_Course(committed=committed, settled=time, dealt_with=time, reached=time))
    return start, courses


def _merges(ledger: Ledger) -> list[tuple[int, int]]:
    """How much of upstream the target had when, oldest first.

    Each pair is the date of a commit on its first-parent line, and that of its newest ancestor from upstream.
    """
    listing = ledger.source.repo.git(
        "rev-list", "--topo-order", "--reverse", "--boundary", "--timestamp", "--parents", *ledger.own, "--"
    )
    rows = [line.split() for line in listing.splitlines()]
    # Git marks upstream's commits, where the fork's own history ends, with a minus.
    newest = {sha[1:]: int(date) for date, sha, *_ in rows if sha.startswith("-")}
    own = {sha: (int(date), parents) for date, sha, *parents in rows if not sha.startswith("-")}
    for sha, (_, parents) in own.items():
        newest[sha] = max((newest.get(parent, 0) for parent in parents), default=0)
    line = []
    sha = ledger.tip
    while sha in own and newest[sha]:
        date, parents = own[sha]
        line.append((date, newest[sha]))
        sha = parents[0]
    if line and newest.get(sha):
        # The fork's first commit may itself be a merge.
        line.append((newest[sha], newest[sha]))
    return line[::-1]
