"""Finds the barriers that a target lacks: upstream's changes to `paths.barrier`, which all later commits may need."""

from collections.abc import Sequence, Set
from contextlib import suppress

from reactor.git.runner import GitError
from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.model import Commit, CommitId, Merge, State
from reactor.plan.picking import barrier_files


class Barriers:
    def __init__(self, ledger: Ledger, patterns: tuple[str, ...]) -> None:
        self._ledger = ledger = ledger.widened() if patterns else ledger
        self._position = {commit.sha: number for number, commit in enumerate(ledger.gap if patterns else ())}
        #: Oldest first.
        self.lacking = _lacking(ledger, patterns) if patterns else []

    def before(self, commit: Commit, passed: Set[CommitId] = frozenset()) -> Entry | None:
        """The first barrier that the commit has to wait for, other than the `passed` ones."""
        position = self._position.get(commit.sha, -1)
        for entry in self.lacking:
            if self._position[entry.commit.sha] >= position:
                break
            revert = self._ledger.reverts.get(entry.commit.sha)
            is_lifted = revert is not None and self._position.get(revert.sha, position + 1) <= position
            if not is_lifted and entry.commit.sha not in passed:
                return entry
        return None

    def behind(self, barrier: Commit, commits: Sequence[Commit]) -> list[Commit]:
        """Those of the commits that have to wait for this barrier."""
        others = {entry.commit.sha for entry in self.lacking} - {barrier.sha}
        return [commit for commit in commits if self.before(commit, others)]


def _lacking(ledger: Ledger, patterns: tuple[str, ...]) -> list[Entry]:
    """A barrier is none once it is refused, a later version of its files has landed, or its pick changes nothing."""
    picker, paths = ledger.source.picker(ledger.tip), ledger.paths_of(ledger.gap)
    overtaken: set[str] = set()
    lacking: list[Entry] = []
    for commit in reversed(ledger.gap):
        if files := barrier_files(picker, paths[commit.sha], patterns):
            entry = ledger.entry(commit)
            if entry.state == State.LANDED:
                overtaken |= files
            elif not entry.is_settled and not files <= overtaken and _changes_the_target(ledger, commit):
                lacking.append(entry)
    return lacking[::-1]


def _changes_the_target(ledger: Ledger, commit: Commit) -> bool:
    with suppress(GitError):  # What cannot be tried still counts.
        return ledger.source.picker(ledger.tip).apply(ledger.tree, commit) != Merge(ledger.tree)
    return True
