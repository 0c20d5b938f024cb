"""Finds which earlier commit a commit undoes, in the forms of git, GitHub and Phabricator."""

import re
from collections.abc import Sequence

from reactor.model import Commit

_TITLED = re.compile(
    r'(?:\[[^\]]{1,40}\] ?){0,6}(?:(?:Revert|Reapply|Back ?out(?: D\d+)?):? "(.+)"|Revert D\d+: (.+)|Revert D\d+)',
    re.IGNORECASE,
)
_BY_SHA = re.compile(r"^This reverts commit ([0-9a-f]{7,40})\b", re.MULTILINE)
_BY_DIFF = re.compile(r"(?:Revert|Back ?out) (D\d+)")
_BY_PR = re.compile(r"^Reverts ([\w.-]+/[\w.-]+)?#(\d{1,9})\s*$", re.MULTILINE)
_OWN_DIFF = re.compile(r"^Differential Revision:\s+\S*?(D\d+)", re.MULTILINE)
_ORIGINAL_DIFF = re.compile(r"^Original Phabricator Diff: (D\d+)", re.MULTILINE)
_LAST_NUMBER = re.compile(r" \(#\d+\)$")


def looks_like_revert(commit: Commit) -> bool:
    return bool(
        _TITLED.match(commit.subject) or ("This reverts commit" in commit.message and _BY_SHA.search(commit.message))
    )


def reverted_shas(commit: Commit) -> list[str]:
    return _BY_SHA.findall(commit.message)


def reverted_title(commit: Commit) -> str | None:
    titled = _TITLED.match(commit.subject)
    return (titled[1] or titled[2]) if titled else None


class EarlierCommits:
    """Commits seen so far, by everything that a revert may call them."""

    def __init__(self, project: str | None) -> None:
        self._project = (project or "").lower()
        self._by_start: dict[str, Commit] = {}
        self._by_name: dict[str, Commit] = {}

    def add(self, commit: Commit) -> None:
        self._by_start[commit.sha[:7]] = commit
        subject = commit.subject
        diffs = _OWN_DIFF.findall(commit.message) if "Differential Revision" in commit.message else []
        for name in (subject, _LAST_NUMBER.sub("", subject), f"#{commit.pr}", *diffs):
            self._by_name[name] = commit

    def undone_by(self, revert: Commit) -> list[Commit]:
        named = ((sha, self._by_start.get(sha[:7])) for sha in reverted_shas(revert))
        if exact := [commit for sha, commit in named if commit and commit.sha.startswith(sha)]:
            return exact
        title = reverted_title(revert) or ""
        diff = _BY_DIFF.match(revert.subject)
        pulls = [f"#{n}" for project, n in _BY_PR.findall(revert.message) if self._may_be_ours(project)]
        # In a revert of a revert, only the subject names the right diff.
        diffs = [diff[1]] if diff else _ORIGINAL_DIFF.findall(revert.message)
        for names in (diffs, pulls, [title], [_LAST_NUMBER.sub("", title)]):
            if found := [self._by_name[name] for name in names if name and name in self._by_name]:
                return found
        return []

    def _may_be_ours(self, project: str) -> bool:
        return not project or not self._project or project.lower() == self._project


def upstream_reverts(commits: Sequence[Commit], project: str | None) -> dict[str, Commit]:
    """For each of upstream's commits (oldest first) that it reverted and left so, the revert."""
    earlier = EarlierCommits(project)
    reverts: dict[str, Commit] = {}
    for commit in commits:
        if looks_like_revert(commit) or "\nReverts " in commit.message:
            reverts.update({undone.sha: commit for undone in earlier.undone_by(commit)})
        earlier.add(commit)
    standing: dict[str, Commit] = {}
    for commit in reversed(commits):
        if commit.sha in reverts and reverts[commit.sha].sha not in standing:
            standing[commit.sha] = reverts[commit.sha]
    return standing
