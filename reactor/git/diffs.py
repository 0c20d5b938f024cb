"""Which lines differ between two files, as git's own diff has it."""

import re

from reactor.git.objects import EMPTY_TREE, ObjectStore
from reactor.git.runner import BatchGit, read_line
from reactor.model import Blob

# From 0, the end excluded.
Lines = tuple[int, int]
# The lines of the old file, and those of the new that replace them.
Hunk = tuple[Lines, Lines]

_HUNK = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
# `diff-tree --stdin` repeats a line that names no object, and no line of a patch looks like this one.
_END = b"end of the answer\n"


def _span(start: bytes, count: bytes | None) -> Lines:
    length = int(count or 1)
    first = int(start) - 1 if length else int(start)
    return first, first + length


class Differ:
    def __init__(self, objects: ObjectStore) -> None:
        self._objects = objects
        patch = ("diff-tree", "--stdin", "-p", "-U0", "--inter-hunk-context=0", "--indent-heuristic")
        self._git = BatchGit(objects.git, *patch, "--histogram")
        self._known: dict[tuple[str, str], list[Hunk]] = {}

    def hunks(self, old: Blob, new: Blob) -> list[Hunk]:
        """There are none between binary files."""
        if old.oid == new.oid:
            return []
        if (old.oid, new.oid) not in self._known:
            trees = [self._objects.edit_tree(EMPTY_TREE, {"file": Blob("100644", blob.oid)}) for blob in (old, new)]
            hunks = []
            with self._git.ask(" ".join(trees).encode() + b"\n" + _END) as answer:
                while (line := read_line(answer)) != _END:
                    if header := _HUNK.match(line):
                        hunks.append((_span(header[1], header[2]), _span(header[3], header[4])))
            self._known[old.oid, new.oid] = hunks
        return self._known[old.oid, new.oid]
