"""Tries each waiting pick by itself on the target's tip."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from msgspec import Struct

from reactor.git.runner import GitError
from reactor.model import Commit, Conflict
from reactor.pick.picker import Picker

THREADS = min(8, os.cpu_count() or 1)


class Forecast(Struct, frozen=True):
    outcome: Literal["clean", "conflict", "empty", "unknown"]
    conflicts: tuple[Conflict, ...] = ()


def forecast(picker: Picker, tree: str, commits: Sequence[Commit]) -> dict[str, Forecast]:
    def attempt(commit: Commit) -> Forecast:
        try:
            merge = picker.apply(tree, commit)
        except GitError:  # A file that the clone lacks must not end the scan.
            return Forecast("unknown")
        if merge.conflicts:
            return Forecast("conflict", merge.conflicts)
        return Forecast("empty" if merge.tree == tree else "clean")

    with ThreadPoolExecutor(THREADS) as threads:
        return {commit.sha: found for commit, found in zip(commits, threads.map(attempt, commits), strict=True)}
