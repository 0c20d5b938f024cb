"""Tells which white space in code has meaning, and which tokens belong to one value."""

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto

from reactor.source.lexer import split_off_comment, tokens

_FREE_FORM = re.compile(r"\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|inc|td|java|rs|json)$")
_INDENTED = re.compile(r"\.(py|pyi|mlir)$")
_SEPARATORS = frozenset([*",;()[]{}=", "&&", "||"])
_OPERATOR = re.compile(r"[-+*/%&|^<>=!]+")


class Layout(Enum):
    """How much of a text's white space has meaning."""

    # None, as in C.
    FREE = auto()
    # Line breaks and indentation, as in Python.
    INDENTED = auto()
    # Also whether there is a space at all, as in a shell script. Any language that we do not know counts as this.
    SPACED = auto()
    # All of it, as inside a string.
    LITERAL = auto()


def layout_of(path: str) -> Layout:
    if _FREE_FORM.search(path):
        return Layout.FREE
    return Layout.INDENTED if _INDENTED.search(path) else Layout.SPACED


def uses_crlf(data: bytes) -> bool:
    return 0 < data.count(b"\r\n") == data.count(b"\n")


def with_crlf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def gist(line: str) -> str:
    """Reduces a line to its names and numbers, which other spacing or quotes leave alone. A lone bracket gives ""."""
    return " ".join(re.findall(r"\w+", line))


def value_numbers(text: Sequence[str]) -> list[int | None]:
    """Numbers the values among some tokens. `v1.2`, `a + b`, `10 MB` and `(3, 1)` are one value each.

    The result has, for each token, the number of its value, or None if it stands between two values.
    """
    between_numbers = _between_numbers(text)
    padded = ["", "", *text, "", ""]
    numbers: list[int | None] = []
    current = 0
    for at in range(len(text)):
        if at not in between_numbers and _separates_values(*padded[at : at + 5]):
            numbers.append(None)
            current += 1
        else:
            numbers.append(current)
    return numbers


def _between_numbers(text: Sequence[str]) -> set[int]:
    """The positions of the signs and spaces that stand between two numbers of a line, with no name among them."""
    between: set[int] = set()
    last_number = None
    for at, word in enumerate(text):
        if word[0].isdigit():
            between.update(range(at if last_number is None else last_number + 1, at))
            last_number = at
        elif "\n" in word or gist(word):
            last_number = None
    return between


def _separates_values(second_last: str, last: str, word: str, following: str, second_next: str) -> bool:
    def is_binary_operator(text: str, other_side: str) -> bool:
        return text not in _SEPARATORS and _OPERATOR.fullmatch(text) is not None and other_side.isspace()

    if not word.isspace() or "\n" in word:
        return word in _SEPARATORS or "\n" in word
    is_before_a_unit = last[:1].isdigit()
    is_in_formula = is_binary_operator(last, second_last) or is_binary_operator(following, second_next)
    return not (is_before_a_unit or is_in_formula)


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def without_layout(layout: Layout, lines: Iterable[str]) -> tuple[str, ...]:
    """Gives a key that is equal for two texts that differ only in meaningless white space."""
    if layout == Layout.LITERAL:
        return tuple(lines)
    if layout == Layout.SPACED:
        return tuple(indentation(line) + _single_spaced(line.lstrip()) for line in lines)
    kept: list[str] = []
    depth = 0
    for line in filter(str.strip, lines):
        if layout == Layout.INDENTED and depth == 0:
            kept.append("\n" + indentation(line))
        code, rest = split_off_comment(line)
        for word in tokens([code]):
            depth = max(0, depth + (word in "([{") - (word in ")]}"))
            if not word.isspace():
                kept.append(word)
        # A comment can hold a command, as lit's do. Like a directive, it ends with its line.
        if rest or line.lstrip().startswith("#"):
            kept.append(_single_spaced(rest.strip()) + "\n")
        if line.endswith("\r\n") or not line.endswith("\n"):
            kept.append("an odd line end")
    return tuple(kept)


def _single_spaced(text: str) -> str:
    return "".join(word if word.strip(" ") else " " for word in tokens([text]))
