"""The conflicts that can be explained. Each rule settles one region, or leaves it."""

from collections import Counter
from collections.abc import Callable

from msgspec import Struct

from reactor.resolve.languages import (
    bracket_balance,
    defined_name,
    indentation,
    is_import,
    is_list_item,
    is_test_file,
    names,
    without_layout,
    words,
)
from reactor.resolve.regions import Edit, Items, Region, apply, edits_between, regions

# difflib is quadratic, and a large tangle is no case for a rule anyway.
_MOST_LINES = 400
_MOST_LINES_BY_WORD = 12


class Settled(Struct, frozen=True):
    lines: Items
    action: str
    reason: str


def settle(path: str, region: Region) -> Settled | None:
    if max(len(region.base), len(region.ours), len(region.theirs)) > _MOST_LINES:
        return None
    return next(filter(None, (rule(path, region) for rule in RULES)), None)


def reformatted(path: str, region: Region) -> Settled | None:
    base, ours, theirs = (without_layout(path, side) for side in (region.base, region.ours, region.theirs))
    if ours == theirs:
        return Settled(region.ours, "Kept the target's lines", "the target has the same change, formatted otherwise")
    if ours == base:
        return Settled(
            _restyled(path, region, region.theirs, region.ours),
            "Took upstream's lines",
            "the target had only reformatted them",
        )
    if theirs == base:
        return Settled(
            _restyled(path, region, region.ours, region.theirs),
            "Kept the target's lines",
            "upstream only reformats them",
        )
    return None


def _restyled(path: str, region: Region, changed: Items, reformatted: Items) -> Items:
    """The changed lines, with the other side's formatting on those that only it touched."""
    styled = {tuple(without_layout(path, [line])): line for line in reformatted}
    return tuple(
        styled.get(tuple(without_layout(path, [line])), line)
        if line in region.base and line not in reformatted
        else line
        for line in changed
    )


def already_held(path: str, region: Region) -> Settled | None:
    if _holds(region, region.ours, region.theirs):
        return Settled(region.ours, "Kept the target's lines", "the target already holds upstream's change")
    if _holds(region, region.theirs, region.ours):
        return Settled(region.theirs, "Took upstream's lines", "they include the target's change")
    return None


def _holds(region: Region, larger: Items, smaller: Items) -> bool:
    """`larger` is `smaller` with lines added, none of which `smaller` had removed."""
    base = Counter(line for line in region.base if line.strip())
    removed, added = base - Counter(smaller), Counter(line for line in smaller if line.strip()) - base
    if any(larger.count(line) > smaller.count(line) for line in removed):
        return False
    if not any(character.isalnum() for line in added for character in line):
        return False
    return any(larger[at : at + len(smaller)] == smaller for at in range(len(larger) - len(smaller) + 1))


def only_touching(path: str, region: Region) -> Settled | None:
    ours = region.our_edits
    theirs = [edit for edit in region.their_edits if edit not in ours]
    if any(one.overlaps(other) for one in ours for other in theirs):
        return None
    # What upstream adds beside lines that the fork deleted tends to belong to them, or to need them.
    gaps = {position for edit in ours if not edit.new for position in (edit.start, edit.end)}
    if any(edit.is_insertion and edit.start in gaps for edit in theirs):
        return None
    return Settled(
        region.applying([*ours, *theirs]), "Applied both sides' edits", "they touch, but change different lines"
    )


def both_add(path: str, region: Region) -> Settled | None:
    ours, theirs = region.ours, region.theirs
    if region.base:
        return None
    if all(is_import(line) or not line.strip() for line in (*ours, *theirs)):
        return Settled(_merged_list(region), "Kept both sides' imports", "both add to one list")
    if (
        all(map(is_list_item, (*ours, *theirs)))
        and len({(indentation(line), "," in line) for line in (*ours, *theirs)}) == 1
    ):
        return Settled(_merged_list(region), "Kept both sides' entries", "both add to one list")
    if _adds_definitions(ours) and _adds_definitions(theirs):
        return Settled(ours + theirs, "Kept both sides' definitions, upstream's last", "each adds its own at one place")
    if is_test_file(path) and not any(bracket_balance(ours) + bracket_balance(theirs)):
        return Settled(ours + theirs, "Kept both sides' additions, upstream's last", "both add to one test file")
    return None


def _merged_list(region: Region) -> Items:
    """In order, where each side kept the list in order; else upstream's entries last."""
    ours, theirs = region.ours, region.theirs
    lines = (*ours, *(line for line in theirs if line not in ours))
    neighbours = (
        region.whole_base[max(0, region.start - 1) : region.start],
        region.whole_base[region.end : region.end + 1],
    )
    before, after = ([line for line in side if is_list_item(line) or is_import(line)] for side in neighbours)
    is_ordered = all([*before, *side, *after] == sorted([*before, *side, *after]) for side in (ours, theirs))
    return tuple(sorted(lines)) if is_ordered and all(map(str.strip, lines)) else lines


def _adds_definitions(lines: Items) -> bool:
    code = [line for line in lines if names([line])]
    starts_at_margin = bool(code) and not indentation(code[0])
    return starts_at_margin and any(map(defined_name, lines)) and not any(bracket_balance(lines))


def separate_words(path: str, region: Region) -> Settled | None:
    if not region.base or max(len(region.base), len(region.ours), len(region.theirs)) > _MOST_LINES_BY_WORD:
        return None
    base = words(region.base)
    edits: list[Edit] = []
    for part in regions(base, *(edits_between(base, words(side)) for side in (region.ours, region.theirs))):
        if part.our_edits and part.their_edits and part.ours != part.theirs:
            return None
        edits += part.our_edits or part.their_edits
    lines = tuple("".join(apply(base, edits, 0, len(base))).splitlines(keepends=True))
    return Settled(lines, "Merged the lines word by word", "the two sides change different words")


RULES: tuple[Callable[[str, Region], Settled | None], ...] = (
    already_held,
    only_touching,
    reformatted,
    both_add,
    separate_words,
)
