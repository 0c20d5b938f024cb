"""Tries each waiting pick by itself on the target's tip."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from msgspec import Struct

from reactor.git.runner import GitError
from reactor.model import Commit
from reactor.pick.picker import Picker

_MOST_THREADS = 8


class Forecast(Struct, frozen=True):
    outcome: Literal["clean", "conflict", "empty", "unknown"]
    conflicts: tuple[str, ...] = ()


def forecast(picker: Picker, tree: str, commits: Sequence[Commit]) -> dict[str, Forecast]:
    def attempt(commit: Commit) -> Forecast:
        try:
            merge = picker.apply(tree, commit)
        except GitError:  # A file that the clone lacks must not end the scan.
            return Forecast("unknown")
        if merge.conflicts:
            return Forecast("conflict", tuple(conflict.path for conflict in merge.conflicts))
        return Forecast("empty" if merge.tree == tree else "clean")

    with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as threads:
        return {commit.sha: found for commit, found in zip(commits, threads.map(attempt, commits), strict=True)}
