"""Finds the missing upstream commits with which a pick applies cleanly, and proves it in memory."""

from collections.abc import Sequence, Set

from reactor.git.merge import with_upstreams_hunks
from reactor.model import Commit, Conflict
from reactor.pick.origins import builds_on, upstream_changes
from reactor.pick.picker import Picker


class PrerequisiteSearch:
    def __init__(
        self, picker: Picker, missing: Sequence[Commit], most_candidates: int, assume_resolved: Set[str] = frozenset()
    ) -> None:
        """`missing` are the upstream commits that the target lacks, oldest first.

        Where a commit in `assume_resolved` conflicts, upstream's side is taken, as someone will have to resolve it.
        """
        self._assume_resolved = assume_resolved
        self._picker = picker
        self._missing = {commit.sha: commit for commit in missing}
        self._position = {sha: position for position, sha in enumerate(self._missing)}
        self._most = most_candidates
        self._ranked: dict[tuple[str, tuple[Conflict, ...]], tuple[list[str], list[str]]] = {}
        self.hit_the_bound = False

    def find(self, tree: str, goal: Sequence[Commit]) -> list[Commit] | None:
        """A set, oldest first, from which no commit can be spared. None if the search found none."""
        chosen: list[Commit] = []
        skipped = {commit.sha for commit in goal}
        while failure := self._first_conflict(tree, [*chosen, *goal]):
            more = self._next_candidates(*failure, skipped)
            room = self._most - (len(skipped) - len(goal))
            if more and room > 0:
                skipped.update(more[:room])
                chosen += (self._missing[sha] for sha in more[:room])
                chosen.sort(key=lambda commit: self._position[commit.sha])
            elif failure[0] in chosen:
                chosen.remove(failure[0])  # It cannot be had, but the goal may not need it.
            else:
                self.hit_the_bound = bool(more)
                return None
        return self._pruned(tree, chosen, goal)

    def _first_conflict(self, tree: str, commits: Sequence[Commit]) -> tuple[Commit, tuple[Conflict, ...]] | None:
        for commit in commits:
            merge = self._picker.apply(tree, commit)
            if merge.conflicts and commit.sha not in self._assume_resolved:
                return commit, merge.conflicts
            tree = with_upstreams_hunks(self._picker.repo, merge).tree
        return None

    def _next_candidates(self, commit: Commit, conflicts: tuple[Conflict, ...], tried: set[str]) -> list[str]:
        """Those that wrote the conflicting lines; failing that, the newest others that touch the files."""
        if (commit.sha, conflicts) not in self._ranked:
            paths = [change.path for change in upstream_changes(self._picker, commit, conflicts)]
            earlier = self._picker.history(commit).touching(commit.parents[0], paths) if commit.parents else []
            touching = [sha for sha in earlier if sha in self._missing]
            writers = builds_on(self._picker, commit, conflicts) if touching else set()
            self._ranked[commit.sha, conflicts] = [sha for sha in touching if sha in writers], touching
        likely, others = ([sha for sha in shas if sha not in tried] for shas in self._ranked[commit.sha, conflicts])
        return likely or others[:1]

    def _pruned(self, tree: str, chosen: list[Commit], goal: Sequence[Commit]) -> list[Commit]:
        size = len(chosen) + 1
        while len(chosen) < size:
            size = len(chosen)
            # Newest first: only once a commit is gone can what it needed go too.
            for commit in reversed(chosen):
                without = [each for each in chosen if each is not commit]
                if not self._first_conflict(tree, [*without, *goal]):
                    chosen = without
        return chosen
