"""Carries commits to a job that has no credentials to fetch them."""

from collections.abc import Iterable
from pathlib import Path

from reactor.git.repo import Repo


def write_pack(repo: Repo, commits: Iterable[str], known: Iterable[str], path: Path) -> None:
    revisions = "".join(f"{line}\n" for line in (*commits, *(f"^{sha}" for sha in known)))
    path.write_bytes(repo.git.raw("pack-objects", "-q", "--revs", "--stdout", stdin=revisions.encode()))


def read_pack(repo: Repo, path: Path) -> None:
    repo.git("index-pack", "--stdin", stdin=path.read_bytes())
