"""Which lines differ between two files, as git's own diff has it."""

import hashlib
import os
import re
import tempfile
import zlib
from pathlib import Path

from reactor.git.runner import BatchGit, Git, read_line
from reactor.model import Blob

# From 0, the end excluded.
Lines = tuple[int, int]
# The lines of the old file, and those of the new that replace them.
Hunk = tuple[Lines, Lines]

_HUNK = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
# `diff-tree --stdin` repeats a line that names no object, and no line of a patch looks like this one.
_END = b"the end of the answer\n"


def _span(start: bytes, count: bytes | None) -> Lines:
    length = int(count or 1)
    first = int(start) - 1 if length else int(start)
    return first, first + length


class Differ:
    """One git makes all the diffs. It compares trees only, so each file is put into a tree of its own.

    Those trees go into a temporary object folder: thousands of them in the clone would set off `git gc`.
    """

    def __init__(self, git: Git, algorithm: str) -> None:
        self._trees = tempfile.TemporaryDirectory(prefix="reactor-diff-")
        alternates = [self._trees.name, *filter(None, [os.environ.get("GIT_ALTERNATE_OBJECT_DIRECTORIES")])]
        self._git = BatchGit(
            git,
            *("diff-tree", "--stdin", "-p", "-U0", "--inter-hunk-context=0", "--indent-heuristic"),
            f"--diff-algorithm={algorithm}",
            environment={"GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(alternates)},
        )
        self._known: dict[tuple[str, str], list[Hunk]] = {}

    def hunks(self, old: Blob, new: Blob) -> list[Hunk]:
        """There are none between binary files."""
        if old.oid == new.oid:
            return []
        if (old.oid, new.oid) not in self._known:
            hunks = []
            with self._git.ask(f"{self._tree_with(old)} {self._tree_with(new)}\n".encode() + _END) as answer:
                while (line := read_line(answer)) != _END:
                    if header := _HUNK.match(line):
                        hunks.append((_span(header[1], header[2]), _span(header[3], header[4])))
            self._known[old.oid, new.oid] = hunks
        return self._known[old.oid, new.oid]

    def _tree_with(self, blob: Blob) -> str:
        entry = b"100644 file\0" + bytes.fromhex(blob.oid)
        tree = b"tree %d\0%s" % (len(entry), entry)
        oid = hashlib.sha1(tree, usedforsecurity=False).hexdigest()
        path = Path(self._trees.name, oid[:2], oid[2:])
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(zlib.compress(tree, level=0))
        return oid
