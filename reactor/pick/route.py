"""Merges upstream by way of the commits about which the fork knows more than git's ancestry does.

The result is what merging in several steps would give. The steps are throw-away commits: one merge commit is published.
"""

from collections.abc import Container, Iterable
from contextlib import suppress
from enum import StrEnum

from msgspec import Struct

from reactor.git.runner import GitError
from reactor.model import Commit, CommitId, Merge, TreeId
from reactor.pick.picker import Picker


class Passing(StrEnum):
    """Why a merge makes a step at an upstream commit. Merge commits hold these words, so they never change."""

    # An earlier merge up to it was squashed, so the target has all that it wants of that.
    SQUASHED = "squashed"
    # The target has its change already. Without a step, git would take upstream's later revert for no change at all.
    PICKED = "picked"
    # The fork does not want it, or has picked both it and its undoing.
    WITHOUT = "without"


class Waypoint(Struct, frozen=True):
    passing: Passing
    sha: CommitId


class Leg(Struct, frozen=True):
    """One merge on the way."""

    head: CommitId
    commit: Commit
    tree: TreeId


class Route:
    """A waypoint that cannot be reached without a conflict is passed over."""

    def __init__(self, picker: Picker, base: CommitId, waypoints: Iterable[Waypoint]) -> None:
        """The waypoints are in upstream's order."""
        #: The merges that lead to the waypoints.
        self.legs: list[Leg] = []
        self._picker = picker
        self._base = base
        self._heads: dict[Waypoint, CommitId] = {}
        for waypoint in waypoints:
            with suppress(GitError):
                self._go_to(waypoint)

    def reached(self, beyond: Container[CommitId] = ()) -> tuple[Waypoint, ...]:
        """The waypoints that count for a merge which does not bring the commits `beyond` it."""
        return tuple(waypoint for waypoint in self._heads if waypoint.sha not in beyond)

    def head(self, beyond: Container[CommitId] = ()) -> CommitId:
        reached = self.reached(beyond)
        return self._heads[reached[-1]] if reached else self._base

    def merge(self, commit: Commit, beyond: Container[CommitId] = ()) -> Merge:
        return self._picker.merge_history(commit, self.head(beyond))

    def _go_to(self, waypoint: Waypoint) -> None:
        repo, head = self._picker.repo, self.head()
        tree = repo.tree_of(head)
        if waypoint.passing != Passing.SQUASHED:
            commit = repo.commit(waypoint.sha)
            if waypoint.passing == Passing.WITHOUT:
                commit = repo.commit(commit.parents[0])
            merge = self._picker.merge_history(commit, head)
            if merge.conflicts:
                return
            tree = merge.tree
            self.legs.append(Leg(head, commit, tree))
        self._heads[waypoint] = repo.scratch_commit(tree, head, waypoint.sha)


def after_squashed_merges(picker: Picker, base: CommitId, waypoints: Iterable[Waypoint]) -> CommitId:
    """The base, with the ancestors from upstream that its squashed merges have lost."""
    return Route(picker, base, (each for each in waypoints if each.passing == Passing.SQUASHED)).head()
