"""The ledger in a few numbers: how far the target has caught up, and how much still waits."""

import time
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import takewhile

from msgspec import Struct

from reactor.forge.common import in_utc
from reactor.forge.protocol import Forge, PullRequest
from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.model import Commit, State

DAY = 86400


class Overview(Struct, frozen=True):
    # The newest commit up to which nothing waits.
    pin: Commit
    # The newest commit that a catch-up has reached. Older ones may still wait.
    frontier: Commit
    # From the frontier, and from the pin, to upstream's newest commit.
    lag_days: int
    pin_lag_days: int
    counts: dict[State, int]
    # How many commits of the gap lie at or behind the frontier.
    frontier_position: int
    # What is neither landed nor wont-port, on either side of the frontier.
    waiting: int
    oldest_waiting: Commit | None
    # Its age today.
    oldest_waiting_days: int


def closed_pulls(forge: Forge, entries: Iterable[Entry]) -> list[PullRequest]:
    """The closed PRs that may bear on a commit which the target lacks."""
    waiting = [entry.commit.committed for entry in entries if entry.state != State.LANDED or entry.is_in_doubt]
    # A PR is never older than the commit that it picks.
    return closed_since(forge, min(waiting)) if waiting else []


def closed_since(forge: Forge, seconds: int) -> list[PullRequest]:
    return forge.closed_backports(in_utc(datetime.fromtimestamp(seconds, UTC)))


def overview(ledger: Ledger) -> Overview:
    entries = [ledger.entry(commit) for commit in ledger.gap]
    commits = [ledger.source.repo.commit(ledger.base), *ledger.gap]
    pin = len(list(takewhile(lambda entry: entry.is_settled, entries)))
    frontier = max([pin, *(n for n, entry in enumerate(entries, 1) if entry.commit.sha in ledger.reached)])
    # Work that happens to adjoin the in-order work extends it.
    frontier += len(list(takewhile(is_dealt_with, entries[frontier:])))

    def lag(commit: Commit) -> int:
        return max(0, commits[-1].committed - commit.committed) // DAY

    waiting = [entry.commit for entry in ledger.entries if not entry.is_settled]
    oldest = min(waiting, key=lambda commit: commit.committed, default=None)
    return Overview(
        pin=commits[pin],
        frontier=commits[frontier],
        lag_days=lag(commits[frontier]),
        pin_lag_days=lag(commits[pin]),
        counts=dict(Counter(entry.state for entry in ledger.entries).most_common()),
        frontier_position=frontier,
        waiting=len(waiting),
        oldest_waiting=oldest,
        oldest_waiting_days=max(0, int(time.time()) - oldest.committed) // DAY if oldest else 0,
    )


def is_dealt_with(entry: Entry) -> bool:
    """Whether the target's history, or a closed PR, says what became of the commit."""
    return entry.state not in (State.PENDING, State.OPEN) and not (
        entry.state == State.LEFT_OUT and entry.since is None
    )
