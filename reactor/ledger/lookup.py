"""Asks git about commits that messages name, and that lie outside the histories which the ledger reads."""

from collections.abc import Collection, Iterable
from functools import cached_property

from reactor.background import in_background
from reactor.git.repo import Repo
from reactor.ledger.references import Reference
from reactor.model import Commit, pr_in_subject

# How far behind the merge base a number or a subject is looked for. A hash is found at any age.
_MOST_SUBJECTS = 20_000


def known_commits(repo: Repo, hashes: Collection[str]) -> dict[str, Commit]:
    """Those that the clone has, each under the hash as it was written."""
    if not hashes:
        return {}
    # With --missing, a partial clone does not try to fetch what it lacks.
    arguments = ("rev-list", "--no-walk=unsorted", "--ignore-missing", "--missing=allow-any", "--stdin")
    found = repo.commits(repo.git(*arguments, stdin=_one_on_each_line(hashes)).split())
    by_start = {commit.sha[:7]: commit for commit in found}
    return {sha: commit for sha in hashes if (commit := by_start.get(sha[:7])) and commit.sha.startswith(sha)}


def among_ancestors(repo: Repo, commits: Collection[Commit], tip: str) -> list[Commit]:
    if not commits:
        return []
    wanted = _one_on_each_line([*(commit.sha for commit in commits), f"^{tip}"])
    outside = set(repo.git("rev-list", "--stdin", stdin=wanted).split())
    return [commit for commit in commits if commit.sha not in outside]


class Past:
    """The ancestors of one commit."""

    def __init__(self, repo: Repo, tip: str) -> None:
        self._repo = repo
        self._tip = tip
        selection = ("--first-parent", f"--max-count={_MOST_SUBJECTS}", "--reverse", tip)
        self._subjects = in_background(repo.git, "rev-list", "--no-commit-header", "--format=%H%s", *selection)

    def named_by(self, references: Collection[Reference]) -> list[Commit]:
        """A number or a subject names only first-parent commits."""
        by_hash = known_commits(self._repo, {reference.sha for reference in references if reference.sha})
        found = among_ancestors(self._repo, list(by_hash.values()), self._tip)
        names = {reference.pr or reference.subject for reference in references if not reference.sha}
        found += self._repo.commits(sorted({self._by_name[name] for name in names if name in self._by_name}))
        return list({commit.sha: commit for commit in found}.values())

    def has_title(self, title: str) -> bool:
        return title in self._by_name

    @cached_property
    def _by_name(self) -> dict[int | str, str]:
        """Of two commits with one name, a message means the newer."""
        by_name: dict[int | str, str] = {}
        for line in self._subjects.result().split("\n"):
            sha, subject = line[:40], line[40:]
            by_name[subject] = sha
            if number := pr_in_subject(subject):
                by_name[number] = by_name[subject.removesuffix(f" (#{number})")] = sha
        return by_name


def _one_on_each_line(revisions: Iterable[str]) -> bytes:
    return "".join(f"{revision}\n" for revision in revisions).encode()
