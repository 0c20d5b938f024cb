"""Cuts an upstream commit into parts, and tells for each whether a file of the fork has it."""

from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto
from functools import cached_property, lru_cache

from reactor.git.diffs import Edit, Hunk, Lines
from reactor.git.history import renames
from reactor.ledger.contents import Contents, meaningful_lines
from reactor.model import Blob, Commit, CommitId, FileChange

#: Names a part among those of its commit: the fork's path, and the part's number in that file.
PartName = tuple[str, int]


class Sight(Enum):
    """What a file shows at the place of one part."""

    THERE = auto()
    # The part only removes lines, and the file has others in their place.
    REPLACED = auto()
    # The part would apply cleanly.
    MISSING = auto()
    # The lines that the part replaces all still stand, but one next to them differs.
    MISSING_BESIDE_A_CHANGE = auto()
    DIFFERENT = auto()
    NO_FILE = auto()

    @property
    def is_missing(self) -> bool:
        return self in (Sight.MISSING, Sight.MISSING_BESIDE_A_CHANGE)


def is_most(some: int, lines: Collection[bytes]) -> bool:
    return 2 * some > len(lines)


def touches(one: Lines, other: Lines) -> bool:
    """Whether no unchanged line lies between two ranges, which is when git takes them for one place."""
    return one[0] <= other[1] and other[0] <= one[1]


def lines_in(text: bytes, spans: Iterable[Lines]) -> set[bytes]:
    """The meaningful lines in these ranges of a text, as `Contents.text` gives it."""
    lines = _split(text)
    return set(meaningful_lines(b"\n".join(line for first, end in spans for line in lines[first:end])))


# Each part of a file asks about the same few versions of it.
@lru_cache(8)
def _split(text: bytes) -> list[bytes]:
    return text[1:].split(b"\n")


class Part:
    """One edit of an upstream commit. Without `edit`, it is a file's removal, its mode, or content without lines."""

    def __init__(self, contents: Contents, change: FileChange, number: int, edit: Edit | None) -> None:
        self.change = change
        self.edit = edit
        self.name: PartName = change.path, number
        self._contents = contents

    @cached_property
    def added(self) -> set[bytes]:
        return {*meaningful_lines(self.edit.added)} - {*meaningful_lines(self.edit.removed)} if self.edit else set()

    @cached_property
    def removed(self) -> set[bytes]:
        return {*meaningful_lines(self.edit.removed)} - {*meaningful_lines(self.edit.added)} if self.edit else set()

    @property
    def is_blank(self) -> bool:
        """Whether it only adds or removes blank lines."""
        return self.edit is not None and not (self.edit.added.strip() or self.edit.removed.strip())

    def sight_in(self, file: Blob | None) -> Sight:
        old, new = self.change.old, self.change.new
        if file in (old, new):
            return Sight.THERE if file == new else Sight.MISSING
        if file is None:
            return Sight.NO_FILE
        if self.edit is None and old and new and old.mode != new.mode and file.mode in (old.mode, new.mode):
            return Sight.THERE if file.mode == new.mode else Sight.MISSING
        if self.edit is None or not (text := self._contents.text(file)):
            return Sight.DIFFERENT
        return Sight.THERE if self.is_plainly_in(text) and self._has_no_look_alike else self._sight_by_diff(file, text)

    def may_be_missing_from(self, text: bytes) -> bool:
        """A quick test of a file's text. If it is false, `sight_in` would not find the part missing."""
        if (edit := self.edit) is None:
            return True
        if self.is_plainly_in(text):
            return False
        if self.removed:
            return edit.removed + b"\n" in text
        next_line = b"\n".join(edit.below.split(b"\n")[:2])
        return edit.above[edit.above.rfind(b"\n") :] + edit.removed + next_line + b"\n" in text

    def place_in(self, file: Blob | None) -> list[Hunk]:
        """Where the file differs from upstream's before the commit, at this part's place."""
        differences = self._contents.hunks(self.change.old, file)
        return [each for each in differences if self.edit is None or touches(each[0], self.edit.old)]

    def is_rewritten_by(self, later: Sequence[Commit], file: Blob | None) -> bool:
        """Whether later upstream commits, which all change its file, account for what `file` lacks of it."""
        if not later or not (self.added or self.removed):
            return bool(later)
        lines, text = (
            [self._contents.net_lines(commit, self.change.path) for commit in later],
            self._contents.text(file),
        )
        lacking = {line for line in self.added if line not in text} or self.added or self.removed
        sign = 1 if self.added else -1
        return is_most(sum(any(sign * each[line] < 0 for each in lines) for line in lacking), lacking)

    def is_plainly_in(self, text: bytes) -> bool:
        """Whether the text has the edit's result, and no place that looks like the one before it."""
        if self.edit is None:
            return False
        before, after = self._before_and_after
        return after in text and (before in after or before not in text)

    @property
    def _has_no_look_alike(self) -> bool:
        """Whether only one place of upstream's own file looks like the edit's."""
        (before, after), text = self._before_and_after, self._contents.text(self.change.old)
        return text.count(before) <= 1 and (after in before or after not in text)

    @property
    def _before_and_after(self) -> tuple[bytes, bytes]:
        assert self.edit
        _, _, above, removed, added, below = self.edit
        return above + removed + below + b"\n", above + added + below + b"\n"

    def _sight_by_diff(self, file: Blob, text: bytes) -> Sight:
        assert self.edit
        place = self.place_in(file)
        ours = lines_in(text, (new for _, new in place)) if place else set()
        if self.added and is_most(len(self.added & ours), self.added):
            return Sight.THERE
        if self.added and (place or not self.removed) and self._has_moved_within(file):
            return Sight.THERE
        if not place:
            return Sight.MISSING
        gone = len(self.removed & lines_in(self._contents.text(self.change.old), (old for old, _ in place)))
        if not self.added and is_most(gone, self.removed):
            return Sight.REPLACED if ours else Sight.THERE
        return Sight.MISSING_BESIDE_A_CHANGE if self.removed and not gone else Sight.DIFFERENT

    def _has_moved_within(self, file: Blob) -> bool:
        """Whether the file has gained the new lines elsewhere in the same function, or under the same heading."""
        assert self.edit
        before, text = self._contents.text(self.change.old), self._contents.text(file)
        gained = {line for line in self.added if text.count(line) > before.count(line)}
        if not is_most(len(gained), self.added):
            return False
        theirs, ours = self._contents.lines(self.change.new), self._contents.lines(file)
        line = max(sorted(gained), key=len)
        meant = next(number for number in theirs.numbers[line] if number > self.edit.new[0])
        # A line that replaces another belongs with its neighbours, whereas a new one may stand anywhere in its block.
        return any(
            ours.headings_of(number) == theirs.headings_of(meant)
            and (
                not self.removed
                or any(ours.block(_beside(number, side)) == theirs.block(_beside(meant, side)) for side in (-1, 1))
            )
            for number in ours.numbers.get(line, ())
        )


def _beside(line: int, side: int) -> Lines:
    return line + side, line + side + 1


def parts_of(contents: Contents, change: FileChange) -> list[Part]:
    old, new = change.old, change.new
    edits: list[Edit | None] = [*contents.edits(old, new)] if new else []
    if not edits or (old and new and old.mode != new.mode):
        edits.append(None)
    return [Part(contents, change, number, edit) for number, edit in enumerate(edits)]


def all_parts(contents: Contents, original: Commit) -> list[Part]:
    """The parts that count in a pick of the commit. Blank lines do only if there is nothing else."""
    changes = contents.taken_changes(original).values()
    contents.load_edits(change for change in changes if change.new)
    parts = [part for change in changes for part in parts_of(contents, change)]
    return [part for part in parts if not part.is_blank] or parts


class ForkFiles:
    """Follows upstream's files through the fork's own commits, which may rename or remove them."""

    def __init__(self, contents: Contents, own: Sequence[Commit]) -> None:
        """`own` are the fork's commits, parents first."""
        self._contents = contents
        self._own = own
        self.position = {commit.sha: position for position, commit in enumerate(own)}

    def writers(self, path: str) -> Sequence[Commit]:
        """The fork's commits that change the file, oldest first."""
        return self._writers.get(path, ())

    def path_in(self, commit: CommitId, change: FileChange) -> str | None:
        """The changed file's name in one of the fork's commits. It is None if the fork had removed the file by then."""
        return self.name_in(commit, change.path) if change.new else change.path

    def name_in(self, commit: CommitId, path: str) -> str | None:
        """As `path_in`, for a file that upstream keeps."""
        repo = self._contents.repo
        earliest, latest = 0, self.position.get(commit, -1)
        while repo.file(commit, path) is None:
            writers = (each for each in reversed(self.writers(path)) if earliest <= self.position[each.sha] <= latest)
            remover = next((each for each in writers if repo.file(each.sha, path) is None), None)
            if remover is None:
                break
            if (renamed := self._renames_by(remover).get(path)) is None:
                return None
            path, earliest = renamed, self.position[remover.sha] + 1
        return path

    @cached_property
    def _writers(self) -> dict[str, list[Commit]]:
        self._contents.load_paths(self._own)
        writers: dict[str, list[Commit]] = {}
        for commit in self._own:
            for path in self._contents.paths(commit):
                writers.setdefault(path, []).append(commit)
        return writers

    def _renames_by(self, commit: Commit) -> dict[str, str]:
        def find() -> dict[str, str]:
            return {old: new for new, old in renames(self._contents.repo, self._contents.changes(commit)).items()}

        return self._contents.cached(f"renames {commit.sha}", (), dict[str, str], find)
