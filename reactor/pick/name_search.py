"""Finds out whether a tree's code has a name anywhere."""

import re
from collections import defaultdict
from collections.abc import Set

from reactor.git.repo import EMPTY_TREE, Repo
from reactor.git.runner import GitError, decode
from reactor.model import Blob
from reactor.pick.code import Language, known_names, language_of, words

# An index costs about as much as this many runs of `git grep`.
_GREPS_BEFORE_INDEX = 3
_MOST_PATTERNS = 40
_GLOBS = {"GIT_LITERAL_PATHSPECS": "0"}
_GREP_ROW = re.compile(rb"[0-9a-f]{40}:([^\0]+)\0(\w+)\n")


class NameSearch:
    """For one language. The first questions go to `git grep`; a long series gets an index, which all trees share."""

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

    def found(self, tree: str, names: Set[bytes], side: str) -> set[bytes]:
        """Those of the names that the tree's code has. Trees of one `side` are alike, which keeps indexing cheap."""
        candidates = self._candidates(tree, names, side)
        return {name for name in names if any(self._has(tree, path, name) for path in candidates.get(name, ()))}

    def paths_with(self, tree: str, name: bytes, side: str) -> list[str]:
        return [path for path in self._candidates(tree, {name}, side).get(name, ()) if self._has(tree, path, name)]

    def names_in(self, blob: Blob | None) -> Set[bytes]:
        if blob is None or not blob.is_regular:
            return frozenset()
        if blob.oid not in self._code_names:
            self._code_names[blob.oid] = known_names(self._repo.read(blob.oid) or b"", self._language)
        return self._code_names[blob.oid]

    def _has(self, tree: str, path: str, name: bytes) -> bool:
        return name in self.names_in(self._repo.file(tree, path))

    def _candidates(self, tree: str, names: Set[bytes], side: str) -> dict[bytes, list[str]]:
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

    def _grep(self, tree: str, names: Set[bytes]) -> dict[bytes, list[str]]:
        layout = ("-z", "--only-matching", "--no-line-number", "--no-column", "--full-name", "--no-color")
        options = ("--word-regexp", "--text", "--no-textconv", "--no-recurse-submodules")
        listed = sorted(name.decode() for name in names)
        # One pattern is many times faster than several, but git can be built without Perl's patterns.
        for patterns in (
            ["--perl-regexp", f"-e\\b(?:{'|'.join(listed)})\\b"],
            ["--fixed-strings", *(f"-e{each}" for each in listed)],
        ):
            status, output, errors = self._repo.git.attempt(
                "grep", *layout, *options, *patterns, tree, "--", *self._pathspecs, environment=_GLOBS
            )
            if status <= 1:
                break
        if status > 1:
            raise GitError("grep", errors)
        paths: dict[bytes, list[str]] = defaultdict(list)
        for path, name in dict.fromkeys(_GREP_ROW.findall(output)):
            paths[name].append(decode(path))
        return paths

    def _index(self, tree: str, side: str) -> None:
        for change in self._repo.changes(self._indexed_trees.get(side, EMPTY_TREE), tree):
            path, blob = change.path, change.new
            if blob and blob.is_regular and language_of(path) is self._language:
                self._index_file(path, blob)
        self._indexed_trees[side] = tree

    def _index_file(self, path: str, blob: Blob) -> None:
        if (path, blob.oid) in self._indexed_files:
            return
        self._indexed_files.add((path, blob.oid))
        found = words(self._repo.read(blob.oid) or b"")
        self._words[path] = self._words[path] | found if path in self._words else found
