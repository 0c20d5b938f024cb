"""Finds the missing upstream commits with which a pick applies cleanly, and proves it in memory."""

from collections.abc import Sequence, Set
from contextlib import suppress

from reactor.git.merge import with_upstreams_hunks
from reactor.git.runner import GitError
from reactor.model import Commit
from reactor.pick.origins import builds_on, upstream_changes
from reactor.pick.outlook import Outlook, outlook
from reactor.pick.picker import Picker


def prepare_search(picker: Picker, tree: str, commit: Commit) -> None:
    """If the commit conflicts, git starts on the history that a search needs, while the caller reads the ledger."""
    with suppress(GitError):  # The engine reports it.
        if picker.apply(tree, commit).conflicts:
            picker.read_history_ahead(commit)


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
        self.hit_the_bound = False

    def find(self, tree: str, goal: Sequence[Commit]) -> list[Commit] | None:
        """A set, oldest first, from which no commit can be spared. None if the search found none."""
        if not (stuck := self._first_conflict(tree, goal)):
            return []
        commit, onto = stuck
        chances = outlook(self._picker, onto, commit, self._missing, self._most, self._assume_resolved)
        if chances is not Outlook.WORTH_A_SEARCH:
            self.hit_the_bound = chances is Outlook.TOO_MANY
            return None
        chosen: list[Commit] = []
        skipped = {commit.sha for commit in goal}
        while stuck := self._first_conflict(tree, [*chosen, *goal]):
            commit, onto = stuck
            room = self._most - (len(skipped) - len(goal))
            more = self._next_candidates(commit, onto, skipped)[:room] if room > 0 else []
            if more:
                skipped.update(more)
                chosen += (self._missing[sha] for sha in more)
                chosen.sort(key=lambda commit: self._position[commit.sha])
            elif commit in chosen:
                chosen.remove(commit)  # It cannot be had, but the goal may not need it.
            else:
                self.hit_the_bound = bool(self._untried(commit, onto, skipped))
                return None
        return self._pruned(tree, chosen, goal)

    def _first_conflict(self, tree: str, commits: Sequence[Commit]) -> tuple[Commit, str] | None:
        """The commit that conflicts, and the tree on which it does."""
        for commit in commits:
            is_assumed = commit.sha in self._assume_resolved
            if not is_assumed and self._picker.surely_conflicts(tree, commit):
                return commit, tree
            merge = self._picker.apply(tree, commit)
            if merge.conflicts and not is_assumed:
                return commit, tree
            tree = with_upstreams_hunks(self._picker.repo, merge).tree
        return None

    def _untried(self, commit: Commit, tree: str, tried: Set[str]) -> list[str]:
        """The earlier commits that touch the conflicting files, newest first."""
        conflicts = self._picker.apply(tree, commit).conflicts
        paths = [change.path for change in upstream_changes(self._picker, commit, conflicts)]
        earlier = self._picker.history(commit).touching(commit.parents[0], paths) if commit.parents else []
        return [sha for sha in earlier if sha in self._missing and sha not in tried]

    def _next_candidates(self, commit: Commit, tree: str, tried: Set[str]) -> list[str]:
        """Those that wrote the conflicting lines; failing that, the newest other that touches the files."""
        untried = self._untried(commit, tree, tried)
        conflicts = self._picker.apply(tree, commit).conflicts
        writers = builds_on(self._picker, commit, conflicts, among=set(untried)) if untried else set()
        return [sha for sha in untried if sha in writers] or untried[:1]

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
