"""Upstream's commits since the merge base, and the ways in which messages name them."""

import re
from collections.abc import Iterable, Sequence

from reactor.ledger.references import Reference
from reactor.model import Commit, pr_in_subject

_NUMBER = re.compile(r"(?:#|GH-|gh-)\d{1,9}\)")
_MOST_NUMBERS = 5
_MERGE_SUBJECT = "Merge pull request #"
_SHORTEST_HASH = 7


def without_numbers(subject: str) -> str:
    """The subject without the PR numbers that squash merges put after it."""
    for _ in range(_MOST_NUMBERS):
        rest, bracket, last = subject.rpartition(" (")
        if not bracket or not _NUMBER.fullmatch(last):
            break
        subject = rest
    return subject


def title_of(commit: Commit) -> str:
    """Its PR's title, which GitHub writes below the subject of a true merge."""
    if commit.subject.startswith(_MERGE_SUBJECT):
        body = commit.message.strip().partition("\n")[2].strip()
        if body:
            return body.partition("\n")[0].rstrip()
    return without_numbers(commit.subject)


class UpstreamIndex:
    """Finds upstream's commits by hash, PR number and subject, and knows which merge brought which commit."""

    def __init__(
        self,
        commits: Iterable[Commit],
        tip: str | None = None,
        *,
        others: Iterable[Commit] = (),
        project: str | None = None,
    ) -> None:
        """`commits` lead up to `tip`, parents first. `others` lie elsewhere. `project` is upstream's OWNER/NAME."""
        self.project = project
        self.since_base = since_base = {commit.sha: commit for commit in commits}
        #: The first-parent commits, oldest first.
        self.gap = _first_parents(since_base, tip)
        self.by_sha: dict[str, Commit] = {}
        self._position = {sha: position for position, sha in enumerate(since_base)}
        self._merge_of = _merges_of_parts(since_base, self.gap)
        self._parts: dict[str, list[Commit]] = {}
        self._by_start: dict[str, list[str]] = {}
        self._by_pr: dict[int, list[Commit]] = {}
        self._by_subject: dict[str, list[Commit]] = {}
        self.add(since_base.values())
        self.add(others)

    def add(self, commits: Iterable[Commit]) -> None:
        for commit in commits:
            if commit.sha in self.by_sha:
                continue
            self.by_sha[commit.sha] = commit
            subject = commit.subject
            self._by_subject.setdefault(without_numbers(subject), []).append(commit)
            if subject.startswith(_MERGE_SUBJECT) and title_of(commit) != without_numbers(subject):
                self._by_subject.setdefault(title_of(commit), []).append(commit)
            self._by_start.setdefault(commit.sha[:_SHORTEST_HASH], []).append(commit.sha)
            if number := pr_in_subject(subject):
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

    def named_by(self, reference: Reference) -> list[Commit]:
        if reference.sha:
            sha = self.with_sha(reference.sha)
            return [self.by_sha[sha]] if sha else []
        return self.with_pr(reference.pr) if reference.pr else self.with_subject(reference.subject)

    def with_pr(self, number: int) -> list[Commit]:
        return self._by_pr.get(number, [])

    def with_subject(self, subject: str) -> list[Commit]:
        """PR numbers after the subject do not count, and a merge also goes by its PR's title."""
        return self._by_subject.get(without_numbers(subject), [])

    def parts_of(self, commit: Commit) -> Sequence[Commit]:
        """The commits that a first-parent merge brought in, oldest first. Merges among them are left out."""
        return self._parts.get(commit.sha, ())

    def merge_of(self, commit: Commit) -> Commit:
        """The first-parent commit that brought this one in, which may be itself."""
        return self._merge_of.get(commit.sha, commit)

    def position(self, commit: Commit) -> int:
        """Orders commits as upstream made them. -1 for one that does not follow the merge base."""
        return self._position.get(commit.sha, -1)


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
