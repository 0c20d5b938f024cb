"""Matches each file and hunk of upstream's patch with the place in the target where git applied it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from posixpath import basename

from msgspec import Struct

from reactor import limits
from reactor.git.diffs import Hunk, Lines
from reactor.git.history import renames
from reactor.git.repo import Repo
from reactor.model import Blob, Commit, FileChange, TreeId
from reactor.pick.picker import Picker
from reactor.source.lexer import is_comment_line, without_possible_comments

# git's own threshold for a rename.
SAME_FILE = 0.5
_HEADER_LINES = 60
_LICENCE = re.compile(rb"(?i)copyright|licen[cs]e|spdx-|warrant(y|ies)|rights reserved|permission is hereby")
_FURTHEST_HEADING = 1000
_NO_HEADING = re.compile(rb"[})\]{]+[;,]?$|\)|#|(public|private|protected):|\^|namespace\b")
_SECTION = re.compile(rb"\[+[\w .:/\"-]+\]+$")
_PYTHON_OR_TABLEGEN_DEFINITION = re.compile(rb"\n(?:async def|def|class) +(\w+)")
_IMPORT = re.compile(rb"\n((?:import |from \S+ import [^(\n]|# *include\b|use |using )[^\n]*?)[ \t\r]*(?=\n)")
_MARKED_TITLE = re.compile(rb"(#{1,6}|={1,6}) +\S")
_UNDERLINE = re.compile(rb"([=~^*+-])\1{2,}$")
_LIST_ITEM = re.compile(rb"[-*+] |\d+[.)] ")
_MEANINGFUL = re.compile(rb"\w\w")


class FileLines:
    """A file's lines, without their indentation."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._raw = data.split(b"\n")

    @cached_property
    def lines(self) -> list[bytes]:
        return list(map(bytes.strip, self._raw))

    @cached_property
    def counts(self) -> Counter[bytes]:
        return Counter(self.lines)

    def block(self, span: Lines) -> tuple[bytes, ...]:
        return tuple(filter(None, map(bytes.strip, self._raw[span[0] : span[1]])))

    def code(self, span: Lines) -> list[bytes]:
        """The lines of a span that are neither comments nor lone brackets."""
        return [line for line in self.block(span) if _MEANINGFUL.search(line) and not is_comment_line(line)]

    @cached_property
    def numbers(self) -> dict[bytes, list[int]]:
        numbers = defaultdict(list)
        for number, line in enumerate(self.lines):
            numbers[line].append(number)
        return dict(numbers)

    @cached_property
    def top_level_definitions(self) -> Counter[bytes]:
        return Counter(_PYTHON_OR_TABLEGEN_DEFINITION.findall(b"\n" + self._data))

    @cached_property
    def imports(self) -> Counter[bytes]:
        return Counter(_IMPORT.findall(b"\n" + self._data + b"\n"))

    def sections(self, line: int, *, is_changelog: bool) -> list[bytes]:
        """The titles that a place in a document stands under, from the innermost. A changelog's may have no markup."""
        titles, outermost = [], 10
        for number in range(line - 1, -1, -1):
            text, below = self.lines[number], b"".join(self.lines[number + 1 : number + 2])
            is_flush = bool(text) and self._raw[number].startswith(text) and not _LIST_ITEM.match(text)
            if not is_flush or _UNDERLINE.match(text):
                continue
            marked, underlined = _MARKED_TITLE.match(text), _UNDERLINE.match(below)
            level = len(marked[1]) if marked else b"=-~^*+".index(underlined[1]) + 1 if underlined else 9
            # Forks retitle their documents, so the top title counts only where it may name a release.
            if level < outermost and (is_changelog or (level < 9 and number > 0)):
                titles.append(text)
                outermost = level
        return titles

    def indentation(self, span: Lines) -> int | None:
        """The least indentation among these lines, or None if they are blank."""
        return min(
            (len(line) - len(line.lstrip()) for line in self._raw[span[0] : span[1]] if line.strip()), default=None
        )

    def headings_of(self, line: int) -> list[bytes]:
        return self.headings(line, self.indentation((line, line + 1)) or 0)

    def headings(self, line: int, indentation: int) -> list[bytes]:
        """The lines that open the blocks around a place, from the innermost, going by indentation."""
        headings: list[bytes] = []
        for number in range(line - 1, max(-1, line - _FURTHEST_HEADING), -1):
            raw = self._raw[number]
            text = raw.strip()
            if raw[:1] == b"[" and _SECTION.match(text):
                return [*headings, text]
            depth = len(raw) - len(raw.lstrip())
            if text and depth < indentation and not is_comment_line(text) and not _NO_HEADING.match(text):
                headings.append(text)
                if (indentation := depth) == 0:
                    break
        return headings


class FileEdit:
    """One side's change to a file."""

    def __init__(self, old: bytes, new: bytes, hunks: Sequence[Hunk]) -> None:
        self.old = FileLines(old)
        self.new = FileLines(new)
        self.hunks = hunks

    @cached_property
    def net_lines(self) -> tuple[Counter[bytes], Counter[bytes]]:
        """The lines added and those removed, leaving out those that only move."""
        added = Counter(line for _, new in self.hunks for line in self.new.block(new))
        removed = Counter(line for old, _ in self.hunks for line in self.old.block(old))
        return added - removed, removed - added

    def content(self, hunk: Hunk) -> tuple[tuple[bytes, ...], tuple[bytes, ...]]:
        """A hunk's old and new lines. They are sorted, because a diff may cut the same insertion at another line."""
        return tuple(sorted(self.old.block(hunk[0]))), tuple(sorted(self.new.block(hunk[1])))

    def headings(self, hunk: Hunk) -> list[bytes]:
        depths = (self.old.indentation(hunk[0]), self.new.indentation(hunk[1]))
        return self.old.headings(hunk[0][0], min((depth for depth in depths if depth is not None), default=0))


def matching_hunks(upstream: FileEdit, picked: FileEdit) -> Iterator[tuple[Hunk, Hunk | None]]:
    """Each of upstream's hunks, with the pick's hunk of the same lines."""
    waiting = defaultdict(list)
    for hunk in reversed(picked.hunks):
        waiting[picked.content(hunk)].append(hunk)
    for hunk in upstream.hunks:
        same = waiting[upstream.content(hunk)]
        yield hunk, same.pop() if same else None


class FilePatch(Struct, frozen=True):
    """A change to one file, which may rename it from `old_path`."""

    old_path: str
    path: str
    old: Blob | None
    new: Blob | None


class Pairing(Struct, frozen=True):
    """Upstream's patch of one file, with the pick's. One is None if only the other side changes the file."""

    upstream: FilePatch | None
    picked: FilePatch | None


def text_of(repo: Repo, blob: Blob | None) -> bytes | None:
    """A file's text: empty if there is no file, and None for a link, a submodule, or a binary or huge file."""
    if blob is None:
        return b""
    if not blob.is_regular or repo.size(blob) > limits.CONFLICTED_FILE_BYTES:
        return None
    data = repo.read(blob.oid)
    return None if data is None or b"\0" in data else data


def edit_of(repo: Repo, patch: FilePatch) -> FileEdit | None:
    old, new = text_of(repo, patch.old), text_of(repo, patch.new)
    if old is None or new is None:
        return None
    if patch.old and patch.new:
        return FileEdit(old, new, repo.differ.hunks(patch.old, patch.new))
    return FileEdit(old, new, [((0, old.count(b"\n") + bool(old)), (0, new.count(b"\n") + bool(new)))])


def line_counts(text: bytes) -> Counter[bytes]:
    """How often each line occurs, blank lines and indentation aside."""
    return Counter(filter(None, map(bytes.strip, text.split(b"\n"))))


def likeness(one: Counter[bytes], other: Counter[bytes]) -> float:
    """The share of the larger file's bytes that the other has too."""

    def size(lines: Counter[bytes]) -> int:
        return sum(len(line) * count for line, count in lines.items())

    return size(one & other) / max(size(one), size(other), 1)


def code_likeness(repo: Repo, one: Blob | None, other: Blob | None) -> float:
    """The likeness of two files without their licence headers and comments. Binary files count as alike."""
    texts = text_of(repo, one), text_of(repo, other)
    if texts[0] is None or texts[1] is None:
        return 1
    return likeness(_code_lines(texts[0]), _code_lines(texts[1]))


def _code_lines(text: bytes) -> Counter[bytes]:
    lines = without_possible_comments(text).split(b"\n")
    # A licence that is no comment runs to the last line near the top that sounds like one.
    licensed = [number for number, line in enumerate(lines[:_HEADER_LINES], 1) if _LICENCE.search(line)]
    return line_counts(b"\n".join(lines[max(licensed, default=0) :]))


def pair_files(picker: Picker, commit: Commit, before: TreeId, after: TreeId) -> list[Pairing]:
    """Pairs upstream's changed files with the pick's, except those that both change alike from the same content."""
    repo = picker.repo
    upstream_changes = repo.changes(*picker.as_the_fork_sees(commit))
    picked_changes = repo.changes(before, after)
    same = set(upstream_changes) & set(picked_changes)
    # An added file may be half of a rename whose other half differs.
    if all(change.new or change in same for change in (*upstream_changes, *picked_changes)):
        upstream_changes = tuple(change for change in upstream_changes if change not in same)
        picked_changes = tuple(change for change in picked_changes if change not in same)
    upstream = _with_renames(repo, upstream_changes)
    picked = {patch.path: patch for patch in _with_renames(repo, picked_changes)}
    pairings = [Pairing(patch, picked.pop(patch.path)) for patch in upstream if patch.path in picked]
    paired = {pairing.upstream for pairing in pairings}
    by_name = defaultdict(list)
    for path in picked:
        by_name[basename(path)].append(path)
    for patch in (patch for patch in upstream if patch not in paired):
        moved = None
        if patch.old_path != patch.path or repo.file(before, patch.path) is None:
            namesakes = [picked[path] for path in by_name[basename(patch.path)] if path in picked]
            moved = _moved_to(repo, patch, namesakes) or _moved_to(repo, patch, picked.values())
        pairings.append(Pairing(patch, picked.pop(moved.path) if moved else None))
    pairings += (Pairing(None, patch) for patch in picked.values())
    return [pairing for pairing in pairings if pairing.upstream != pairing.picked]


def _moved_to(repo: Repo, patch: FilePatch, candidates: Iterable[FilePatch]) -> FilePatch | None:
    alike = [each for each in candidates if (bool(each.old), bool(each.new)) == (bool(patch.old), bool(patch.new))]
    identical = [each for each in alike if (each.old, each.new) == (patch.old, patch.new)]
    if identical or not alike:
        return next(iter(identical), None)
    lines = line_counts(text_of(repo, patch.old or patch.new) or b"")
    scores = {each: likeness(lines, line_counts(text_of(repo, each.old or each.new) or b"")) for each in alike}
    best = max(scores, key=scores.__getitem__)
    # git paired them by another measure, so this one has to be lenient.
    return best if not lines or scores[best] >= SAME_FILE / 2 else None


def _with_renames(repo: Repo, changes: Sequence[FileChange]) -> list[FilePatch]:
    sources, old_files = renames(repo, changes), {change.path: change.old for change in changes}
    moved_away = set(sources.values())
    return [
        FilePatch(sources[change.path], change.path, old_files[sources[change.path]], change.new)
        if change.path in sources
        else FilePatch(change.path, change.path, change.old, change.new)
        for change in changes
        if change.path not in moved_away
    ]
