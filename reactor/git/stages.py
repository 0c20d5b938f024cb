"""The index entries by which git and merge tools know a file to be conflicted."""

from collections.abc import Iterable

from reactor.git.repo import NO_OBJECT
from reactor.git.runner import Git, encode
from reactor.model import Conflict


def mark_unmerged(git: Git, conflicts: Iterable[Conflict]) -> None:
    rows = []
    for conflict in conflicts:
        stages = enumerate((conflict.base, conflict.ours, conflict.theirs), 1)
        if staged := [f"{blob.mode} {blob.oid} {stage}\t{conflict.path}\0" for stage, blob in stages if blob]:
            rows += [f"0 {NO_OBJECT} 0\t{conflict.path}\0", *staged]
    git("update-index", "-z", "--index-info", stdin=encode("".join(rows)))


def unmerged_paths(git: Git) -> set[str]:
    return {row.partition("\t")[2] for row in git("ls-files", "-uz").split("\0") if row}
