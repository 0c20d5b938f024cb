"""Finds which earlier commit a commit undoes or brings back, in the forms of git, GitHub and Phabricator."""

import re
from collections.abc import Sequence

from msgspec import Struct

from reactor.ledger.upstream import title_of
from reactor.model import Commit, pr_in_subject

_PREFIX = r"(?:\[[^\]]{1,40}\] ?){0,6}(?:[\w./-]{1,30}: )??"
_REVERT_TITLE = re.compile(
    rf'{_PREFIX}(?:(?:Revert|Back ?out(?: D\d+)?):? "(.+)"|Revert D\d+: (.+)|Revert D\d+)', re.IGNORECASE
)
_REAPPLY_TITLE = re.compile(rf'{_PREFIX}(?:Re-?apply|Re-?land|Restore):? "(.+)"', re.IGNORECASE)
_BY_SHA = re.compile(r"^This reverts commit ([0-9a-f]{7,40})\b", re.MULTILINE)
_BY_DIFF = re.compile(r"(?:Revert|Back ?out) (D\d+)")
_BY_PR = re.compile(r"^Reverts ([\w.-]{1,100}/[\w.-]{1,100})?#(\d{1,9})[ \t\r]*$", re.MULTILINE)
_OWN_DIFF = re.compile(r"^Differential Revision:[ \t]{1,9}\S{0,200}?(D\d+)", re.MULTILINE)
_LAST_NUMBER = re.compile(r" \(#\d{1,9}\)$")
_ORIGINAL_DIFF = re.compile(r"^Original Phabricator Diff: (D\d+)", re.MULTILINE)


def looks_like_revert(commit: Commit) -> bool:
    """Also a commit that reverts a revert."""
    subject, message = commit.subject, commit.message
    has_title = _REVERT_TITLE.match(subject) or _REAPPLY_TITLE.match(subject)
    return bool(has_title or reverted_shas(commit) or ("\nReverts " in message and _BY_PR.search(message)))


def reverted_shas(commit: Commit) -> list[str]:
    return _BY_SHA.findall(commit.message) if "This reverts commit" in commit.message else []


def reverted_title(commit: Commit) -> str | None:
    """None if its subject is not a revert's, and empty if that names no title."""
    titled = _REVERT_TITLE.match(commit.subject)
    return (titled[1] or titled[2] or "") if titled else None


def reapplied_title(commit: Commit) -> str | None:
    titled = _REAPPLY_TITLE.match(commit.subject)
    return titled[1] if titled else None


class Revert(Struct, frozen=True):
    """A commit that takes something back, or brings it back, with the earlier commits that it means."""

    commit: Commit
    # As `reverted_title`, `reapplied_title` and `reverted_shas` give them.
    title: str | None
    reapplied_title: str | None
    hashes: list[str]
    undoes: list[Commit]
    reapplies: list[Commit]


def reverts_among(commits: Sequence[Commit], project: str | None) -> dict[str, Revert]:
    """`commits` are oldest first, and `project` is their OWNER/NAME."""
    earlier = _EarlierCommits(project)
    reverts = {}
    for commit in commits:
        if looks_like_revert(commit):
            reapplied = reapplied_title(commit)
            reverts[commit.sha] = Revert(
                commit,
                title=reverted_title(commit),
                reapplied_title=reapplied,
                hashes=reverted_shas(commit),
                # A reland is a new version. It is a revert of the revert only where it says so by hash.
                undoes=earlier.named_by_hash(commit) if reapplied else earlier.undone_by(commit),
                reapplies=earlier.titled(reapplied or ""),
            )
        earlier.add(commit)
    return reverts


class _EarlierCommits:
    """Commits seen so far, by everything that a revert may call them."""

    def __init__(self, project: str | None) -> None:
        self._project = (project or "").lower()
        self._by_start: dict[str, Commit] = {}
        self._by_name: dict[str, Commit] = {}

    def add(self, commit: Commit) -> None:
        self._by_start[commit.sha[:7]] = commit
        subject = commit.subject
        names = [subject]
        if number := pr_in_subject(subject):
            names += [f"#{number}", subject.removesuffix(f" (#{number})")]
        if len(commit.parents) > 1:
            names.append(title_of(commit))
        if (start := commit.message.rfind("\nDifferential Revision")) >= 0:
            names += _OWN_DIFF.findall(commit.message, start)
        for name in names:
            self._by_name[name] = commit

    def named_by_hash(self, revert: Commit) -> list[Commit]:
        named = ((sha, self._by_start.get(sha[:7])) for sha in reverted_shas(revert))
        return [commit for sha, commit in named if commit and commit.sha.startswith(sha)]

    def titled(self, title: str) -> list[Commit]:
        found = self._by_name.get(title) or self._by_name.get(_LAST_NUMBER.sub("", title))
        return [found] if title and found else []

    def undone_by(self, revert: Commit) -> list[Commit]:
        if exact := self.named_by_hash(revert):
            return exact
        diff = _BY_DIFF.match(revert.subject)
        pulls = [f"#{n}" for project, n in _BY_PR.findall(revert.message) if self._may_be_ours(project)]
        # In a revert of a revert, only the subject names the right diff.
        diffs = [diff[1]] if diff else _ORIGINAL_DIFF.findall(revert.message)
        for names in (diffs, pulls):
            if found := [self._by_name[name] for name in names if name in self._by_name]:
                return found
        return self.titled(reverted_title(revert) or "")

    def _may_be_ours(self, project: str) -> bool:
        return not project or not self._project or project.lower() == self._project


def upstream_reverts(commits: Sequence[Commit], project: str | None) -> dict[str, Commit]:
    """For each of upstream's commits (oldest first) that it reverted and left so, the revert."""
    reverts = {
        undone.sha: revert.commit for revert in reverts_among(commits, project).values() for undone in revert.undoes
    }
    standing: dict[str, Commit] = {}
    for commit in reversed(commits):
        if commit.sha in reverts and reverts[commit.sha].sha not in standing:
            standing[commit.sha] = reverts[commit.sha]
    return standing
