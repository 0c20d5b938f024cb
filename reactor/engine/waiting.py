"""Finds the later commits of a series that build on one pick, from the lines that upstream's commits write."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from reactor.git.repo import Repo
from reactor.model import Commit

# By commit: the earlier ones whose lines it changes.
Dependencies = dict[str, tuple[str, ...]]

_HEADER = re.compile(
    rb"^(?:([0-9a-f]{40})|(diff --git .*)|(new file mode) .*|@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@.*)$",
    re.MULTILINE,
)


class _Hunk(Struct, frozen=True):
    """It replaces `removed` lines from `start`, counted from 0, with `added` lines."""

    start: int
    removed: int
    added: int


class _FilePatch(Struct):
    commit: str
    file: bytes
    hunks: list[_Hunk]
    is_new: bool = False


def dependencies_of(repo: Repo, commits: Sequence[Commit]) -> Dependencies:
    """For the first-parent commits from the first of these to the last. One git process reads all their patches."""
    span = repo.log("--first-parent", "--reverse", commits[-1].sha, *(f"^{sha}" for sha in commits[0].parents[:1]))
    # By file: who wrote each line, as far as the patches so far tell.
    writers: dict[bytes, list[str | None]] = {}
    creators: dict[bytes, str] = {}
    found: dict[str, set[str]] = {commit.sha: set() for commit in span}
    for patch in _patches(repo, span):
        if patch.is_new:
            creators[patch.file] = patch.commit
        elif patch.file in creators:
            found[patch.commit].add(creators[patch.file])
        lines = writers.setdefault(patch.file, [])
        for hunk in reversed(patch.hunks):
            end = hunk.start + hunk.removed
            lines.extend([None] * (end + 1 - len(lines)))
            # An insertion needs a commit only where it goes between two of that commit's lines.
            is_inside = hunk.start > 0 and lines[hunk.start - 1] == lines[hunk.start]
            needed = lines[hunk.start : end] if hunk.removed else [lines[hunk.start]] if is_inside else []
            found[patch.commit].update(filter(None, needed))
            lines[hunk.start : end] = [patch.commit] * hunk.added
    return {sha: tuple(sorted(needs - {sha})) for sha, needs in found.items()}


def building_on(commit: Commit, later: Sequence[Commit], dependencies: Mapping[str, Sequence[str]]) -> list[Commit]:
    """Those that change the commit's lines, or the lines of another one that does."""
    held = {commit.sha}
    for each in later:
        if not held.isdisjoint(dependencies.get(each.sha, ())):
            held.add(each.sha)
    return [each for each in later if each.sha in held]


def _patches(repo: Repo, commits: Sequence[Commit]) -> list[_FilePatch]:
    pairs = "".join(f"{' '.join((commit.sha, *commit.parents[:1]))}\n" for commit in commits)
    options = ("--stdin", "-r", "-p", "-U0", "--root", "--no-renames", "--no-ext-diff", "--no-textconv")
    # A clone that lacks one of the files still gives the patches before it.
    _, output, _ = repo.git.attempt("diff-tree", *options, stdin=pairs.encode())
    patches: list[_FilePatch] = []
    commit = ""
    for sha, file, is_new, start, removed, added in _HEADER.findall(output):
        if sha:
            commit = sha.decode()
        elif file:
            patches.append(_FilePatch(commit, file, []))
        elif is_new:
            patches[-1].is_new = True
        else:
            count = int(removed or 1)
            patches[-1].hunks.append(_Hunk(int(start) - 1 if count else int(start), count, int(added or 1)))
    return patches
