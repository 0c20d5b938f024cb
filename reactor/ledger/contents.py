"""Reads what commits really changed, under the fork's path rules, and caches what the ledger concludes from it."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from reactor.git.diffs import Edit, FilePair, Hunk
from reactor.git.history import changed_files, patch_ids
from reactor.git.repo import Repo
from reactor.git.runner import GitError
from reactor.model import Blob, Commit, CommitId, FileChange
from reactor.pick.pairing import FileLines
from reactor.pick.picker import Picker
from reactor.settings.patterns import matcher
from reactor.settings.schema import Paths
from reactor.storage import digest, load_cached, save

T = TypeVar("T")

#: How often a change adds (above 0) or removes (below 0) each line, by the fork's path and the line's text.
NetLines = Counter[tuple[str, bytes]]

_MOST_KEPT_TEXTS = 300
_MOST_KEPT_FILES = 16


def size(lines: NetLines) -> int:
    return sum(map(abs, lines.values()))


def common(one: NetLines, other: NetLines) -> int:
    """How many lines both changes add, or both remove."""
    return sum(min(abs(count), abs(other[line])) for line, count in one.items() if count * other[line] > 0)


def distinctive_lines(lines: NetLines) -> NetLines:
    """The lines that a change adds, or if there are none, those that it removes.

    Removed lines are weaker evidence, because any other edit of a line removes it too.
    """
    return +lines or lines


def meaningful_lines(text: bytes) -> list[bytes]:
    """The lines of a text without their indentation, less those that are blank or hold only brackets."""
    return [line.strip() for line in text.split(b"\n") if line.strip(b" \t\r(){}[];,")]


class _Cache(msgspec.Struct):
    paths: dict[CommitId, list[str]] = {}
    # For each subject, a digest of the last question about it, and the answer.
    answers: dict[str, tuple[str, Any]] = {}


class Contents:
    """Answers questions about commits' changes, from a cache in the git folder where it can."""

    def __init__(self, repo: Repo, picker: Picker, paths: Paths) -> None:
        self.repo = repo
        self._picker = picker
        self._is_excluded = matcher(paths.exclude) if paths.exclude else None
        self._rules = digest(paths.map, paths.exclude, repo.git_version)
        self._file = repo.state_dir / "cache" / "ledger.json"
        self._cache = load_cached(self._file, _Cache) or _Cache()
        self._is_saved = True
        self._changes: dict[CommitId, list[FileChange]] = {}
        self._taken_paths: dict[CommitId, dict[str, str]] = {}
        self._edits: dict[FilePair, list[Edit]] = {}
        self._taken_changes: dict[CommitId, dict[str, FileChange]] = {}
        self.text = lru_cache(_MOST_KEPT_TEXTS)(self._text)
        #: The lines of `text`, which are counted from 1.
        self.lines = lru_cache(_MOST_KEPT_FILES)(lambda blob: FileLines(self.text(blob)))
        self._lines: dict[FilePair, Counter[bytes]] = {}

    def save(self) -> None:
        if not self._is_saved:
            save(self._file, self._cache)
            self._is_saved = True

    def recall(self, subject: str, question: object, kind: type[T]) -> T | None:
        """What `keep` was given for this question, which must hold all that it depends on but the path rules."""
        asked, answer = self._cache.answers.get(subject, ("", None))
        return msgspec.convert(answer, kind) if asked == digest(self._rules, question) else None

    def keep(self, subject: str, question: object, answer: T) -> T:
        self._cache.answers[subject] = digest(self._rules, question), msgspec.to_builtins(answer)
        self._is_saved = False
        return answer

    def cached(self, subject: str, question: object, kind: type[T], answer: Callable[[], T]) -> T:
        known = self.recall(subject, question, kind)
        return self.keep(subject, question, answer()) if known is None else known

    def load_paths(self, commits: Iterable[Commit]) -> None:
        """Lists the files of many commits with one run of git, where `paths` would start one for each."""
        self.load_changes(commit for commit in commits if commit.sha not in self._cache.paths)

    def load_changes(self, commits: Iterable[Commit]) -> None:
        """As `load_paths`, for `changes`."""
        unknown = {commit.sha: commit for commit in commits if commit.sha not in self._changes}
        for sha, changes in changed_files(self.repo, list(unknown.values())).items():
            self._changes[sha] = changes
            self._is_saved &= sha in self._cache.paths
            self._cache.paths[sha] = [change.path for change in changes]

    def paths(self, commit: Commit) -> list[str]:
        if commit.sha not in self._cache.paths:
            self.load_changes([commit])
        return self._cache.paths[commit.sha]

    def changes(self, commit: Commit) -> Sequence[FileChange]:
        return self._changes[commit.sha] if commit.sha in self._changes else self.repo.changes_of(commit)

    def taken_paths(self, original: Commit) -> dict[str, str]:
        """The files that a pick of an upstream commit changes, as a map from the fork's paths to upstream's."""
        if original.sha not in self._taken_paths:
            names = {self._picker.fork_path(path): path for path in self.paths(original)}
            if excluded := self._is_excluded:
                names = {ours: theirs for ours, theirs in names.items() if not excluded(ours) and not excluded(theirs)}
            self._taken_paths[original.sha] = names
        return self._taken_paths[original.sha]

    def taken_changes(self, original: Commit) -> dict[str, FileChange]:
        """What a pick of an upstream commit changes, by the fork's paths."""
        if original.sha not in self._taken_changes:
            theirs = {change.path: change for change in self.changes(original)}
            self._taken_changes[original.sha] = {
                ours: FileChange(ours, theirs[path].old, theirs[path].new)
                for ours, path in self.taken_paths(original).items()
            }
        return self._taken_changes[original.sha]

    def patch_ids(self, commits: Sequence[Commit]) -> dict[CommitId, str]:
        """Maps commits to their patch ids. A commit whose files the clone lacks has none."""
        known = {commit.sha: self.recall(f"patch {commit.sha}", (), str) for commit in commits}
        for sha, patch_id in patch_ids(self.repo, [commit for commit in commits if not known[commit.sha]]).items():
            known[sha] = self.keep(f"patch {sha}", (), patch_id)
        return {sha: patch_id for sha, patch_id in known.items() if patch_id}

    def load_edits(self, changes: Iterable[FileChange]) -> None:
        """Compares many files in one go, which is quicker than `edits` for each."""
        # git unpacks the versions of one file quicker if it is asked for them together.
        pairs = dict.fromkeys((each.old, each.new) for each in sorted(changes, key=lambda change: change.path))
        unknown = [pair for pair in pairs if pair not in self._edits and _has_lines(pair)]
        if unknown:
            self._edits.update(zip(unknown, self.repo.context_differ.edits(unknown), strict=True))

    def edits(self, old: Blob | None, new: Blob | None) -> list[Edit]:
        if (old, new) not in self._edits:
            self.load_edits([FileChange("", old, new)])
        return self._edits.get((old, new), [])

    def forget_edits(self) -> None:
        """Frees the text of the patches that were read so far."""
        self._edits.clear()

    def hunks(self, old: Blob | None, new: Blob | None) -> list[Hunk]:
        """As `edits`, with only the line numbers."""
        if old and new and self.text(old) and self.text(new):
            return self.repo.differ.hunks(old, new)
        return [(edit.old, edit.new) for edit in self.edits(old, new)]

    def _text(self, blob: Blob | None) -> bytes:
        """A file's lines in the form that `Edit` has, with a last line break. A file that the clone lacks has none."""
        try:
            return b"\n%s\n" % self.repo.content(blob) if blob and blob.is_regular else b""
        except GitError:
            return b""

    def fork_lines(self, commit: Commit, paths: Iterable[str] | None = None) -> NetLines:
        """What a commit of the fork does in these files, or in all."""
        return self._lines_of(self.changes(commit), paths)

    def upstream_lines(self, original: Commit, paths: Iterable[str] | None = None) -> NetLines:
        """What a pick of an upstream commit does in these files of the fork, or in all."""
        return self._lines_of([*self.taken_changes(original).values()], paths)

    def net_lines(self, original: Commit, path: str) -> Counter[bytes]:
        """As `upstream_lines`, for one of the commit's files."""
        change = self.taken_changes(original)[path]
        return self._net_lines(change.old, change.new)

    def _lines_of(self, changes: Sequence[FileChange], paths: Iterable[str] | None) -> NetLines:
        if paths is not None:
            wanted = set(paths)
            changes = [change for change in changes if change.path in wanted]
        self.load_edits(change for change in changes if (change.old, change.new) not in self._lines)
        lines = NetLines()
        for change in changes:
            for line, count in self._net_lines(change.old, change.new).items():
                if count:
                    lines[change.path, line] = count
        return lines

    def _net_lines(self, old: Blob | None, new: Blob | None) -> Counter[bytes]:
        if (old, new) not in self._lines:
            edits = self.edits(old, new)
            counts = self._lines[old, new] = Counter(meaningful_lines(b"".join(edit.added for edit in edits)))
            counts.subtract(meaningful_lines(b"".join(edit.removed for edit in edits)))
        return self._lines[old, new]


def _has_lines(pair: FilePair) -> bool:
    return all(blob is None or blob.is_regular for blob in pair)
