"""Sanity checks on a whole file: reasons to leave its conflicts although a rule explains each of them."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence

from msgspec import Struct

from reactor.git.runner import encode
from reactor.python_source import python_faults
from reactor.resolve.languages import bracket_balance, defined_name, gist, is_import, is_test_file, names
from reactor.resolve.regions import Edit, Items

# In lines of the base.
_NEAR = 3


class Texts(Struct, frozen=True, kw_only=True):
    base: Items
    ours: Items
    theirs: Items
    our_edits: Sequence[Edit]
    their_edits: Sequence[Edit]


def is_sane(path: str, texts: Texts, result: Items) -> bool:
    return not any(check(path, texts, result) for check in CHECKS)


def joins_lines(path: str, texts: Texts, result: Items) -> bool:
    """One side's last line has no line end, and the other side adds lines after it."""
    return not all(line.endswith("\n") for line in result[:-1])


def unbalances_brackets(path: str, texts: Texts, result: Items) -> bool:
    """Both sides open, or both close, the same block."""
    return bracket_balance(result) not in (bracket_balance(texts.ours), bracket_balance(texts.theirs))


def breaks_python(path: str, texts: Texts, result: Items) -> bool:
    """The result does not parse, or uses a name that nothing in the fork's file defines."""

    def faults(lines: Items) -> set[str]:
        return set(python_faults(encode("".join(lines))))

    return (
        path.endswith(".py")
        and bool(found := faults(result))
        and not found <= faults(texts.ours) | faults(texts.theirs)
    )


def revives_a_line(path: str, texts: Texts, result: Items) -> bool:
    """Upstream adds one more of a line that the fork has rewritten wherever it stood."""
    base, ours, theirs, merged = (
        Counter(map(str.strip, lines)) for lines in (texts.base, texts.ours, texts.theirs, result)
    )
    return any(
        line in base and line not in ours and line in merged and names([line.lstrip("/# ")]) for line in theirs - base
    )


def uses_removed_name(path: str, texts: Texts, result: Items) -> bool:
    """One side got rid of a name, and the other side's new lines still use it."""
    base, ours, theirs, merged = map(names, (texts.base, texts.ours, texts.theirs, result))
    return bool(merged & ((base - ours) | (base - theirs)))


def repeats_an_addition(path: str, texts: Texts, result: Items) -> bool:
    """Both sides add the same definition or block, and it would now be there twice."""

    def pieces(lines: Items) -> Counter[object]:
        code = [line.strip() for line in lines if len(line.strip()) > 3]
        blocks = zip(code, code[1:], code[2:], strict=False)
        return Counter([*filter(None, map(defined_name, lines)), *(() if is_test_file(path) else blocks)])

    base, ours, theirs, merged = map(pieces, (texts.base, texts.ours, texts.theirs, result))
    return any(merged[piece] > max(ours[piece], theirs[piece]) for piece in ours & theirs if piece not in base)


def doubles_a_line(path: str, texts: Texts, result: Items) -> bool:
    """The target has some of upstream's change already, at a slightly other place, and would now have it twice."""
    base, ours, theirs, merged = (Counter(map(gist, lines)) for lines in (texts.base, texts.ours, texts.theirs, result))
    doubled = {
        line for line in (ours - base) & (theirs - base) if line and merged[line] > max(ours[line], theirs[line])
    }
    if not doubled:
        return False
    for edits, other_edits in ((texts.our_edits, texts.their_edits), (texts.their_edits, texts.our_edits)):
        places = _places_of_additions(other_edits)
        for edit in edits:
            if gist("".join(edit.new)) == gist("".join(texts.base[edit.start : edit.end])):
                continue  # It only breaks lines anew.
            added = [line for line in edit.new if gist(line)]
            twice = [line for line in added if gist(line) in doubled]
            nearby = [line for line in twice if _is_near(edit, places.get(gist(line), ()))]
            # A line that the file had before, such as `return;`, proves something only in company.
            if any(gist(line) not in base for line in nearby) or (nearby and len(nearby) == len(added)):
                return True
            # Far apart, two new functions may share a few lines, and a second import does no harm.
            unusual = [line for line in twice if gist(line) not in base and not is_import(line)]
            if unusual and 2 * len(unusual) >= len(added):
                return True
    return False


def _places_of_additions(edits: Iterable[Edit]) -> dict[str, set[int]]:
    """For each added line, the base's lines at which the edits that add it begin and end."""
    places: dict[str, set[int]] = {}
    for edit in edits:
        for line in edit.new:
            places.setdefault(gist(line), set()).update((edit.start, edit.end))
    return places


def _is_near(edit: Edit, places: Container[int]) -> bool:
    return any(end + offset in places for end in (edit.start, edit.end) for offset in range(-_NEAR, _NEAR + 1))


CHECKS: tuple[Callable[[str, Texts, Items], bool], ...] = (
    joins_lines,
    unbalances_brackets,
    breaks_python,
    uses_removed_name,
    revives_a_line,
    repeats_an_addition,
    doubles_a_line,
)
