"""Cuts two sides' edits into regions, and merges each region that one of the rules can explain."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from msgspec import Struct

from reactor.resolve.markers import split_lines
from reactor.source.layout import Layout, gist, indentation, value_numbers, without_layout
from reactor.source.lexer import bracket_balance, tokens
from reactor.source.names import bound_names, defined_name, is_import, is_list_item, names_in

Items = tuple[str, ...]

_MOST_COMPARED = 300

# A larger conflict is left to a resolver or a person.
_MOST_LINES = 400
_MOST_LINES_BY_WORD = 12
_VERSION_PART = re.compile(r"(?<![a-z])(?:major|minor|micro|patch|patchlevel|sublevel)\W{1,20}\d", re.IGNORECASE)


class Splice(Struct, frozen=True):
    """Replaces the base's items from `start` up to `end`."""

    start: int
    end: int
    new: Items

    @property
    def is_insertion(self) -> bool:
        return self.start == self.end

    def overlaps(self, other: "Splice") -> bool:
        """Whether both change the same item, or insert at the same place so that their order is unknown."""
        if self.is_insertion and other.is_insertion:
            return self.start == other.start
        return self.start < other.end and other.start < self.end


class Region(Struct, frozen=True):
    """A run of edits that overlap or touch, each side's in order."""

    whole_base: Items
    start: int
    end: int
    our_edits: tuple[Splice, ...]
    their_edits: tuple[Splice, ...]

    @property
    def base(self) -> Items:
        return self.whole_base[self.start : self.end]

    @property
    def ours(self) -> Items:
        return self.applying(self.our_edits)

    @property
    def theirs(self) -> Items:
        return self.applying(self.their_edits)

    def applying(self, edits: Sequence[Splice]) -> Items:
        return apply(self.whole_base, edits, self.start, self.end)


def apply(base: Items, edits: Sequence[Splice], start: int, end: int) -> Items:
    result: list[str] = []
    for edit in sorted(edits, key=lambda each: (each.start, each.end)):
        result += base[start : edit.start] + edit.new
        start = edit.end
    return (*result, *base[start:end])


def edits_between(base: Items, side: Items) -> list[Splice]:
    """Diffs two sequences. A long stretch that differs is one edit, because difflib takes quadratic time."""
    same_start = _common_length(base, side)
    same_end = _common_length(base[same_start:][::-1], side[same_start:][::-1])
    old, new = base[same_start : len(base) - same_end], side[same_start : len(side) - same_end]
    if max(len(old), len(new)) > _MOST_COMPARED:
        return [Splice(same_start, same_start + len(old), new)]
    return [
        Splice(same_start + start, same_start + end, new[first:last])
        for kind, start, end, first, last in SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        if kind != "equal"
    ]


def _common_length(one: Items, other: Items) -> int:
    differences = (at for at, (mine, theirs) in enumerate(zip(one, other, strict=False)) if mine != theirs)
    return next(differences, min(len(one), len(other)))


def regions(base: Items, ours: Sequence[Splice], theirs: Sequence[Splice]) -> Iterator[Region]:
    """Groups the two sides' edits of one base into regions. It serves lines and words alike."""
    tagged = sorted([*((edit, 0) for edit in ours), *((edit, 1) for edit in theirs)], key=lambda pair: pair[0].start)
    at = 0
    while at < len(tagged):
        start = end = tagged[at][0].start
        sides: tuple[list[Splice], list[Splice]] = ([], [])
        while at < len(tagged) and tagged[at][0].start <= end:
            edit, side = tagged[at]
            sides[side].append(edit)
            end = max(end, edit.end)
            at += 1
        yield Region(base, start, end, tuple(sides[0]), tuple(sides[1]))


class FileKind(Struct, frozen=True, kw_only=True):
    """What the rules know of the file around a region."""

    layout: Layout
    is_test: bool
    # The base's lines that a string of several lines reaches.
    string_lines: frozenset[int]

    def layout_at(self, region: Region) -> Layout:
        return self.layout if self.string_lines.isdisjoint(range(region.start, region.end)) else Layout.LITERAL


class MergedRegion(Struct, frozen=True):
    """The lines that a rule proposes for a region, with its action and its reason in words for the commit message."""

    lines: Items
    action: str
    reason: str


def propose(kind: FileKind, region: Region) -> MergedRegion | None:
    """Merges a region by the first rule that applies, if any does."""
    if max(len(region.base), len(region.ours), len(region.theirs)) > _MOST_LINES:
        return None
    if _changes_a_version(region, region.our_edits) and _changes_a_version(region, region.their_edits):
        return already_held(kind, region)
    return next(filter(None, (rule(kind, region) for rule in RULES)), None)


def _changes_a_version(region: Region, edits: Iterable[Splice]) -> bool:
    """Whether the edits change a part of a version number, which is one value even across several lines."""
    return any(_VERSION_PART.search(line) for edit in edits for line in region.whole_base[edit.start : edit.end])


def already_held(kind: FileKind, region: Region) -> MergedRegion | None:
    """Takes the side that contains the other side's change."""
    if _holds(region, region.ours, region.theirs):
        return MergedRegion(region.ours, "Kept the target's lines", "the target already holds upstream's change")
    if _holds(region, region.theirs, region.ours):
        return MergedRegion(region.theirs, "Took upstream's lines", "they include the target's change")
    return None


def _holds(region: Region, larger: Items, smaller: Items) -> bool:
    """Whether `larger` is `smaller` with lines added, none of which `smaller` had removed."""
    base = Counter(line for line in region.base if line.strip())
    removed, added = base - Counter(smaller), Counter(line for line in smaller if line.strip()) - base
    if any(larger.count(line) > smaller.count(line) for line in removed):
        return False
    if not any(character.isalnum() for line in added for character in line):
        return False
    return any(larger[at : at + len(smaller)] == smaller for at in range(len(larger) - len(smaller) + 1))


def only_touching(kind: FileKind, region: Region) -> MergedRegion | None:
    """Applies both sides' edits where they are adjacent but change different lines."""
    ours = region.our_edits
    theirs = [edit for edit in region.their_edits if edit not in ours]
    if any(one.overlaps(other) for one in ours for other in theirs):
        return None
    # What upstream adds beside lines that the fork deleted tends to belong to them, or to need them.
    gaps = {position for edit in ours if not edit.new for position in (edit.start, edit.end)}
    if any(edit.is_insertion and edit.start in gaps for edit in theirs):
        return None
    if kind.layout_at(region) == Layout.FREE:
        indents = _indents(region.base, region.ours)
        theirs = [Splice(edit.start, edit.end, tuple(_indented(line, indents) for line in edit.new)) for edit in theirs]
    edits = _without_shared_additions([*ours, *theirs])
    lines = region.applying(edits)
    if _doubles_a_line(region, lines) or any(_adds_another_form(*pair) for pair in pairwise(edits)):
        return None
    return MergedRegion(lines, "Applied both sides' edits", "they touch, but change different lines")


def _without_shared_additions(edits: Iterable[Splice]) -> list[Splice]:
    """Keeps just one copy of the lines that end one edit and begin the next, since both sides added them."""
    result: list[Splice] = []
    for edit in sorted(edits, key=lambda each: (each.start, each.end)):
        shared = _shared_lines(result[-1], edit) if result and result[-1].end == edit.start else 0
        result.append(Splice(edit.start, edit.end, edit.new[shared:]))
    return result


def _shared_lines(first: Splice, second: Splice) -> int:
    # Two edits that each only replace lines have added nothing, however alike their results.
    added = max(len(edit.new) - (edit.end - edit.start) for edit in (first, second))
    for count in range(min(added, len(first.new), len(second.new)), 0, -1):
        if first.new[-count:] == second.new[:count] and any(map(gist, second.new[:count])):
            return count
    return 0


def _adds_another_form(first: Splice, second: Splice) -> bool:
    """Whether one edit inserts lines that the edit beside it adds too, with more words in them."""
    if first.end != second.start:
        return False
    if first.is_insertion and len(second.new) > second.end - second.start:
        return _is_within(first.new, second.new[: len(first.new)])
    if second.is_insertion and len(first.new) > first.end - first.start:
        return _is_within(second.new, first.new[-len(second.new) :])
    return False


def _doubles_a_line(region: Region, result: Items) -> bool:
    """Whether a line that both sides added is in the result more often than in either side."""
    base, ours, theirs, merged = (
        Counter(map(gist, lines)) for lines in (region.base, region.ours, region.theirs, result)
    )
    return any(line and merged[line] > max(ours[line], theirs[line]) for line in (ours - base) & (theirs - base))


def reformatted(kind: FileKind, region: Region) -> MergedRegion | None:
    """Resolves a region in which one side changed only white space, or both made the same change."""
    layout = kind.layout_at(region)
    base, ours, theirs = (without_layout(layout, side) for side in (region.base, region.ours, region.theirs))
    if ours == theirs:
        return MergedRegion(
            region.ours, "Kept the target's lines", "the target has the same change with other formatting"
        )
    if ours == base:
        lines = _restyled(layout, region.base, changed=region.theirs, restyled=region.ours)
        return MergedRegion(lines, "Took upstream's lines", "the target had only reformatted them")
    if theirs == base:
        lines = _restyled(layout, region.base, changed=region.ours, restyled=region.theirs)
        return MergedRegion(lines, "Kept the target's lines", "upstream only reformats them")
    return None


def _restyled(layout: Layout, base: Items, *, changed: Items, restyled: Items) -> Items:
    """The changed lines, in the other side's formatting as far as that shows."""
    styled = {without_layout(layout, [line]): line for line in restyled}
    indents = _indents(base, restyled) if layout == Layout.FREE else {}
    result = []
    for line in changed:
        if line not in base:
            result.append(_indented(line, indents))
        elif line not in restyled:
            result.append(styled.get(without_layout(layout, [line]), line))
        else:
            result.append(line)
    return tuple(result)


def _indented(line: str, indents: dict[str, str]) -> str:
    return indents.get(indentation(line), indentation(line)) + line.lstrip()


def _indents(base: Items, restyled: Items) -> dict[str, str]:
    """What each of the base's indentations became, if the lines were not broken anew."""
    old, new = ([line for line in lines if line.strip()] for lines in (base, restyled))
    if list(map(gist, old)) != list(map(gist, new)):
        return {}
    return {indentation(before): indentation(after) for before, after in zip(old, new, strict=True)}


def both_add(kind: FileKind, region: Region) -> MergedRegion | None:
    """Keeps both sides' insertions at one place, if they are imports, list items, definitions or tests."""
    ours, theirs = region.ours, region.theirs
    if region.base:
        return None
    if _binds_a_name_twice(ours, theirs):
        return None
    if all(is_import(line) or not line.strip() for line in (*ours, *theirs)):
        return MergedRegion(_merged_list(region), "Kept both sides' imports", "both sides add to the same list")
    if (
        all(map(is_list_item, (*ours, *theirs)))
        and len({(indentation(line), "," in line) for line in (*ours, *theirs)}) == 1
    ):
        return MergedRegion(_merged_list(region), "Kept both sides' entries", "both sides add to the same list")
    if _is_within(ours, theirs) or _is_within(theirs, ours):
        return None
    if _adds_definitions(ours) and _adds_definitions(theirs):
        return MergedRegion(
            ours + theirs, "Kept both sides' definitions, upstream's last", "each side adds its own at the same place"
        )
    if kind.is_test and not any(bracket_balance(ours) + bracket_balance(theirs)):
        return MergedRegion(
            ours + theirs, "Kept both sides' additions, upstream's last", "both sides add to the same test file"
        )
    return None


def _binds_a_name_twice(ours: Items, theirs: Items) -> bool:
    """Whether both sides define the same name, so that the later definition would hide the earlier one."""
    only_ours = [line for line in ours if not (is_import(line) and line in theirs)]
    return not bound_names(only_ours).isdisjoint(bound_names(theirs))


def _is_within(smaller: Items, larger: Items) -> bool:
    """Whether all the words of one addition stand in the other, in order, as in an earlier form of the same code."""
    wanted = gist("".join(smaller)).split()
    remaining = iter(gist("".join(larger)).split())
    return bool(wanted) and all(word in remaining for word in wanted)


def _merged_list(region: Region) -> Items:
    """Both sides' entries. They are sorted if each side kept the list sorted, and else upstream's come last."""
    ours, theirs = region.ours, region.theirs
    lines = list(ours)
    # Backwards, so that an entry which upstream put before one that both have stays before it.
    position = len(lines)
    for line in reversed(theirs):
        if line in ours:
            position = lines.index(line)
        else:
            lines.insert(position, line)
    neighbours = (
        region.whole_base[max(0, region.start - 1) : region.start],
        region.whole_base[region.end : region.end + 1],
    )
    before, after = ([line for line in side if is_list_item(line) or is_import(line)] for side in neighbours)
    is_ordered = all([*before, *side, *after] == sorted([*before, *side, *after]) for side in (ours, theirs))
    return tuple(sorted(lines)) if is_ordered and all(map(str.strip, lines)) else tuple(lines)


def _adds_definitions(lines: Items) -> bool:
    code = [line for line in lines if names_in([line])]
    starts_at_margin = bool(code) and not indentation(code[0])
    return starts_at_margin and any(map(defined_name, lines)) and not any(bracket_balance(lines))


def separate_words(kind: FileKind, region: Region) -> MergedRegion | None:
    """Merges a few lines word by word, if the two sides change different values in them."""
    if not region.base or max(len(region.base), len(region.ours), len(region.theirs)) > _MOST_LINES_BY_WORD:
        return None
    base, ours, theirs = tokens(region.base), tokens(region.ours), tokens(region.theirs)
    our_edits: list[Splice] = []
    their_edits: list[Splice] = []
    shared_edits: list[Splice] = []
    for part in regions(base, edits_between(base, ours), edits_between(base, theirs)):
        if not (part.our_edits and part.their_edits):
            our_edits += part.our_edits
            their_edits += part.their_edits
        elif part.ours == part.theirs:
            shared_edits += part.our_edits
        else:
            return None
    values = value_numbers(base)
    if _values_changed(values, our_edits) & _values_changed(values, their_edits):
        return None
    merged = apply(base, [*our_edits, *their_edits, *shared_edits], 0, len(base))
    lines = tuple(split_lines("".join(merged)))
    if _doubles_a_line(region, lines) or _doubles_a_word(region, lines):
        return None
    return MergedRegion(lines, "Merged the lines word by word", "the two sides change different words")


def _doubles_a_word(region: Region, result: Items) -> bool:
    """Whether both sides add the same argument or option to a line, at different places."""

    def most_in_a_line(lines: Items) -> Counter[str]:
        most: Counter[str] = Counter()
        for line in lines:
            most |= Counter(gist(line).split())
        return most

    base, ours, theirs, merged = map(most_in_a_line, (region.base, region.ours, region.theirs, result))
    return any(merged[word] > max(ours[word], theirs[word]) for word in (ours - base) & (theirs - base))


def _values_changed(values: Sequence[int | None], edits: Iterable[Splice]) -> set[int]:
    changed: set[int | None] = set()
    for edit in edits:
        changed.update(values[edit.start : edit.end])
        before = values[edit.start - 1] if edit.start else None
        after = values[edit.end] if edit.end < len(values) else None
        # New words lengthen the value beside them, unless a separator of their own stands between.
        new = value_numbers((" ", *edit.new, " "))[1:-1]
        joins_two = not new and before is not None and after is not None
        if joins_two or (new and new[0] is not None):
            changed.add(before)
        if joins_two or (new and new[-1] is not None):
            changed.add(after)
    return {value for value in changed if value is not None}


RULES: tuple[Callable[[FileKind, Region], MergedRegion | None], ...] = (
    already_held,
    only_touching,
    reformatted,
    both_add,
    separate_words,
)
