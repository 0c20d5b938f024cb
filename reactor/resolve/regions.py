"""Cuts two sides' edits of one base into regions. It serves lines and words alike."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from msgspec import Struct

Items = tuple[str, ...]

_MOST_COMPARED = 300


class Edit(Struct, frozen=True):
    """Replaces the base's items from `start` up to `end`."""

    start: int
    end: int
    new: Items

    @property
    def is_insertion(self) -> bool:
        return self.start == self.end

    def overlaps(self, other: "Edit") -> bool:
        """They change a common item, or there is no telling which goes first."""
        if self.is_insertion and other.is_insertion:
            return self.start == other.start
        return self.start < other.end and other.start < self.end


class Region(Struct, frozen=True):
    """A run of edits that overlap or touch, each side's in order."""

    whole_base: Items
    start: int
    end: int
    our_edits: tuple[Edit, ...]
    their_edits: tuple[Edit, ...]

    @property
    def base(self) -> Items:
        return self.whole_base[self.start : self.end]

    @property
    def ours(self) -> Items:
        return self.applying(self.our_edits)

    @property
    def theirs(self) -> Items:
        return self.applying(self.their_edits)

    def applying(self, edits: Sequence[Edit]) -> Items:
        return apply(self.whole_base, edits, self.start, self.end)


def apply(base: Items, edits: Sequence[Edit], start: int, end: int) -> Items:
    result: list[str] = []
    for edit in sorted(edits, key=lambda each: (each.start, each.end)):
        result += base[start : edit.start] + edit.new
        start = edit.end
    return (*result, *base[start:end])


def edits_between(base: Items, side: Items) -> list[Edit]:
    """A long stretch that differs is one edit, because difflib's time grows with the square of its length."""
    same_start = _common_length(base, side)
    same_end = _common_length(base[same_start:][::-1], side[same_start:][::-1])
    old, new = base[same_start : len(base) - same_end], side[same_start : len(side) - same_end]
    if max(len(old), len(new)) > _MOST_COMPARED:
        return [Edit(same_start, same_start + len(old), new)]
    return [
        Edit(same_start + start, same_start + end, new[first:last])
        for kind, start, end, first, last in SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        if kind != "equal"
    ]


def _common_length(one: Items, other: Items) -> int:
    differences = (at for at, (mine, theirs) in enumerate(zip(one, other, strict=False)) if mine != theirs)
    return next(differences, min(len(one), len(other)))


def regions(base: Items, ours: Sequence[Edit], theirs: Sequence[Edit]) -> Iterator[Region]:
    tagged = sorted([*((edit, 0) for edit in ours), *((edit, 1) for edit in theirs)], key=lambda pair: pair[0].start)
    at = 0
    while at < len(tagged):
        start = end = tagged[at][0].start
        sides: tuple[list[Edit], list[Edit]] = ([], [])
        while at < len(tagged) and tagged[at][0].start <= end:
            edit, side = tagged[at]
            sides[side].append(edit)
            end = max(end, edit.end)
            at += 1
        yield Region(base, start, end, tuple(sides[0]), tuple(sides[1]))
