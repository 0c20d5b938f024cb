"""Tries each waiting pick by itself on the target's tip, and finds the cause of each conflict."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from reactor.git.runner import GitError
from reactor.ledger.ledger import Ledger
from reactor.model import Commit, CommitId, Conflict, State, TreeId
from reactor.pick.names import MissingName, missing_names
from reactor.pick.origins import builds_on
from reactor.pick.picker import Picker

# Nine tenths of this work is git's, which runs in processes of its own.
_THREADS = min(8, os.cpu_count() or 1)


class Forecast(Struct, frozen=True):
    outcome: Literal["clean", "conflict", "empty", "unknown"]
    conflicts: tuple[Conflict, ...] = ()
    # For a clean pick, the names that it uses and that came with commits which the target lacks.
    lacks: tuple[MissingName, ...] = ()


def forecast(picker: Picker, tree: TreeId, commits: Sequence[Commit]) -> dict[CommitId, Forecast]:
    def attempt(commit: Commit) -> Forecast:
        try:
            merge = picker.apply(tree, commit)
        except GitError:  # A file that the clone lacks must not end the scan.
            return Forecast("unknown")
        if merge.conflicts:
            return Forecast("conflict", merge.conflicts)
        return Forecast("empty" if merge.tree == tree else "clean")

    with ThreadPoolExecutor(_THREADS) as threads:
        return {commit.sha: found for commit, found in zip(commits, threads.map(attempt, commits), strict=True)}


def with_missing_names(
    ledger: Ledger, commits: Sequence[Commit], forecasts: Mapping[CommitId, Forecast]
) -> dict[CommitId, Forecast]:
    """The clean forecasts once more, each with the names that it lacks."""
    picker = ledger.source.picker(ledger.tip)
    waiting = {entry.commit.sha for entry in ledger.entries if entry.state != State.LANDED}

    def checked(commit: Commit) -> Forecast:
        try:
            names = missing_names(picker, commit, ledger.tree, picker.apply(ledger.tree, commit).tree)
        except GitError:
            return Forecast("unknown")
        return Forecast("clean", lacks=tuple(name for name in names if name.commit.sha in waiting))

    return {commit.sha: checked(commit) for commit in commits if forecasts[commit.sha].outcome == "clean"}


class Cause(Struct, frozen=True):
    # Upstream's commits that wrote the lines, and that the target lacks. Oldest first.
    needs: tuple[Commit, ...] = ()
    # Where there are none, the fork's commit that wrote its side.
    fork_commit: Commit | None = None


class Causes:
    """Finds the causes of conflicts. Each costs a blame or two, so none is looked for twice."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._known: dict[tuple[CommitId, str], Cause] = {}

    def of(self, conflicts: Sequence[tuple[Commit, Conflict]]) -> dict[tuple[CommitId, str], Cause]:
        """Keyed by the picked commit's id and the path."""
        ledger, known = self._ledger, self._known
        picker = ledger.source.picker(ledger.tip)
        missing = [entry.commit for entry in ledger.entries if entry.state != State.LANDED]
        asked = {(commit.sha, conflict.path): (commit, conflict) for commit, conflict in conflicts}
        unexplained: dict[tuple[CommitId, str], Conflict] = {}
        # Upstream's file history is a cache without a lock, so only the blames of the fork's side run in threads.
        for key, (commit, conflict) in ((key, each) for key, each in asked.items() if key not in known):
            known[key] = Cause()
            with suppress(GitError):  # A file that the clone lacks must not end the scan.
                writers = builds_on(picker, commit, (conflict,))
                known[key] = Cause(needs=tuple(each for each in missing if each.sha in writers))
                unexplained |= {} if known[key].needs else {key: conflict}
        with ThreadPoolExecutor(_THREADS) as threads:
            known.update(zip(unexplained, threads.map(self._in_the_fork, unexplained.values()), strict=True))
        return {key: known[key] for key in asked}

    def _in_the_fork(self, conflict: Conflict) -> Cause:
        with suppress(GitError):
            return Cause(fork_commit=self._ledger.cause_in_the_fork(conflict))
        return Cause()
