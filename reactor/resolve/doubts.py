"""Reasons to leave a conflict although every part of it had a rule."""

from collections import Counter
from collections.abc import Callable

from msgspec import Struct

from reactor.git.runner import encode
from reactor.python_source import python_faults
from reactor.resolve.languages import bracket_balance, defined_name, is_test_file, names
from reactor.resolve.regions import Items


class Texts(Struct, frozen=True):
    base: Items
    ours: Items
    theirs: Items


def doubt_about(path: str, texts: Texts, result: Items) -> str | None:
    return next((check.__name__ for check in CHECKS if check(path, texts, result)), None)


def joins_lines(path: str, texts: Texts, result: Items) -> bool:
    return not all(line.endswith("\n") for line in result[:-1])


def unbalances_brackets(path: str, texts: Texts, result: Items) -> bool:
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


CHECKS: tuple[Callable[[str, Texts, Items], bool], ...] = (
    joins_lines,
    unbalances_brackets,
    breaks_python,
    uses_removed_name,
    revives_a_line,
    repeats_an_addition,
)
