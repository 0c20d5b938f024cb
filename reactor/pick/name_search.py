"""Finds out whether a tree's code has a name anywhere."""

import re
from collections import defaultdict
from collections.abc import Set

from reactor.git.repo import EMPTY_TREE, Repo
from reactor.git.runner import GitError, decode
from reactor.model import Blob, TreeId
from reactor.source.lexer import Language
from reactor.source.names import identifiers, known_names

# An index costs about as much as this many runs of `git grep`.
_GREPS_BEFORE_INDEX = 3
_MOST_PATTERNS = 40
_MOST_SINGLE_READS = 100
_GLOBS = {"GIT_LITERAL_PATHSPECS": "0"}
_GREP_ROW = re.compile(rb"[0-9a-f]{40}:([^\0]+)\0(\w+)\n")


class NameSearch:
    """Searches trees for one language's names: with `git grep` at first, then in an index that all trees share."""

    def __init__(self, repo: Repo, language: Language) -> None:
        self._repo = repo
        self._language = language
        self._pathspecs = [f"*{suffix}" for suffix in language.value]
        self._greps = 0
        self._code_names: dict[str, set[bytes]] = {}
        # For each path, the words that any indexed tree has there, perhaps only in a comment.
        self._words: dict[str, set[bytes]] = {}
        self._indexed_files: set[tuple[str, str]] = set()
        self._indexed_trees: dict[str, str] = {}

    def found(self, tree: TreeId, names: Set[bytes], side: str) -> set[bytes]:
        """Those of the names that the tree's code has. Trees of one `side` are alike, which keeps indexing cheap."""
        candidates = self._candidates(tree, names, side)
        return {name for name in names if any(self._has(tree, path, name) for path in candidates.get(name, ()))}

    def paths_with(self, tree: TreeId, name: bytes, side: str) -> list[str]:
        return [path for path in self._candidates(tree, {name}, side).get(name, ()) if self._has(tree, path, name)]

    def names_in(self, blob: Blob | None) -> Set[bytes]:
        if blob is None or not blob.is_regular:
            return frozenset()
        if blob.oid not in self._code_names:
            self._code_names[blob.oid] = known_names(self._repo.read(blob.oid) or b"", self._language)
        return self._code_names[blob.oid]

    def _has(self, tree: TreeId, path: str, name: bytes) -> bool:
        return name in self.names_in(self._repo.file(tree, path))

    def _candidates(self, tree: TreeId, names: Set[bytes], side: str) -> dict[bytes, list[str]]:
        if not names:
            return {}
        if self._greps == 0 and self._repo.is_partial:
            # A diff fetches all that it lacks at once, where grep would make a request for each file.
            self._repo.git.attempt(
                *("diff-tree", "-r", "--shortstat", EMPTY_TREE, tree, "--", *self._pathspecs), environment=_GLOBS
            )
        self._greps += 1
        if self._greps <= _GREPS_BEFORE_INDEX and len(names) <= _MOST_PATTERNS:
            return self._grep(tree, names)
        self._index(tree, side)
        return {name: [path for path, found in self._words.items() if name in found] for name in names}

    def _grep(self, tree: TreeId, names: Set[bytes]) -> dict[bytes, list[str]]:
        layout = ("-z", "--only-matching", "--no-line-number", "--no-column", "--full-name", "--no-color")
        options = ("--word-regexp", "--text", "--no-textconv", "--no-recurse-submodules")
        pattern = "|".join(sorted(name.decode() for name in names))
        status, output, errors = self._repo.git.attempt(
            "grep",
            *layout,
            *options,
            "--extended-regexp",
            "-e",
            pattern,
            tree,
            "--",
            *self._pathspecs,
            environment=_GLOBS,
        )
        if status > 1:
            raise GitError("grep", errors)
        paths: dict[bytes, list[str]] = defaultdict(list)
        for path, name in dict.fromkeys(_GREP_ROW.findall(output)):
            paths[name].append(decode(path))
        return paths

    def _index(self, tree: TreeId, side: str) -> None:
        files = {
            (change.path, change.new.oid): change.old
            for change in self._repo.changes(self._indexed_trees.get(side, EMPTY_TREE), tree)
            if change.new and change.new.is_regular and change.path.endswith(self._language.value)
        }
        files = {file: old for file, old in files.items() if file not in self._indexed_files}
        oids = [oid for _, oid in files]
        texts = self._repo.read_each(oids) if len(oids) > _MOST_SINGLE_READS else map(self._repo.read, oids)
        for ((path, oid), old), text in zip(files.items(), texts, strict=True):
            if text and old and (path, old.oid) in self._indexed_files:
                # A pick changes a few lines of a large file, and lines are quicker to compare than to cut into words.
                text = b"\n".join(set(text.split(b"\n")).difference((self._repo.read(old.oid) or b"").split(b"\n")))
            self._words.setdefault(path, set()).update(identifiers(text or b""))
            self._indexed_files.add((path, oid))
        self._indexed_trees[side] = tree
