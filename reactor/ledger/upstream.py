"""Upstream's commits since the merge base, and the ways in which messages name them."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from reactor.model import Commit

_TRAILING_NUMBERS = re.compile(r"(?: \(#\d{1,9}\)){1,5}$")
_SHORTEST_HASH = 7


def without_numbers(subject: str) -> str:
    """The subject without the PR numbers that squash merges put after it."""
    return _TRAILING_NUMBERS.sub("", subject)


class UpstreamIndex:
    """Finds upstream's commits by hash, PR number and subject, and knows which merge brought which commit."""

    def __init__(self, commits: Iterable[Commit], tip: str | None = None, others: Iterable[Commit] = ()) -> None:
        """`commits` lead up to `tip`, parents first. `others` are asked about too, wherever they lie."""
        since_base = {commit.sha: commit for commit in commits}
        #: The first-parent commits, oldest first.
        self.gap = _first_parents(since_base, tip)
        self.by_sha = {commit.sha: commit for commit in others if commit.sha not in since_base} | since_base
        self._position = {sha: position for position, sha in enumerate(self.by_sha)}
        self._merge_of = _merges_of_parts(since_base, self.gap)
        self._parts: dict[str, list[Commit]] = {}
        self._by_start: dict[str, list[str]] = {}
        self._by_pr: dict[int, list[Commit]] = {}
        for commit in self.by_sha.values():
            self._by_start.setdefault(commit.sha[:_SHORTEST_HASH], []).append(commit.sha)
            if number := commit.pr:
                self._by_pr.setdefault(number, []).append(commit)
            if commit.sha in self._merge_of and len(commit.parents) == 1:
                self._parts.setdefault(self._merge_of[commit.sha].sha, []).append(commit)

    def with_sha(self, written: str) -> str | None:
        """Takes an abbreviation, and a hash of which only the first 8 digits are right."""
        similar = self._by_start.get(written[:_SHORTEST_HASH], ())
        for start in (written, written[:8]):
            if len(found := [sha for sha in similar if sha.startswith(start)]) == 1:
                return found[0]
        return None

    def with_pr(self, number: int) -> list[Commit]:
        return self._by_pr.get(number, [])

    def with_subject(self, subject: str) -> list[Commit]:
        """PR numbers after the subject do not count."""
        return self._by_subject.get(without_numbers(subject), [])

    def parts_of(self, commit: Commit) -> Sequence[Commit]:
        """The commits that a first-parent merge brought in, oldest first. Merges among them are left out."""
        return self._parts.get(commit.sha, ())

    def merge_of(self, commit: Commit) -> Commit:
        """The first-parent commit that brought this one in, which may be itself."""
        return self._merge_of.get(commit.sha, commit)

    def position(self, commit: Commit) -> int:
        """Orders commits as upstream made them. One from behind the merge base comes first."""
        return self._position.get(commit.sha, -1)

    @cached_property
    def _by_subject(self) -> dict[str, list[Commit]]:
        found: dict[str, list[Commit]] = {}
        for commit in self.by_sha.values():
            found.setdefault(without_numbers(commit.subject), []).append(commit)
        return found


def _first_parents(commits: dict[str, Commit], tip: str | None) -> list[Commit]:
    chain = []
    while tip in commits:
        commit = commits[tip]
        chain.append(commit)
        tip = commit.parents[0] if commit.parents else None
    return chain[::-1]


def _merges_of_parts(commits: dict[str, Commit], gap: Sequence[Commit]) -> dict[str, Commit]:
    merge_of: dict[str, Commit] = {}
    first_parents = {commit.sha for commit in gap}
    for merge in gap:
        waiting = list(merge.parents[1:])
        while waiting:
            sha = waiting.pop()
            if sha in commits and sha not in merge_of and sha not in first_parents:
                merge_of[sha] = merge
                waiting += commits[sha].parents
    return merge_of
