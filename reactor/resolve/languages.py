"""The little that the rules know about source text. Each pattern takes time in proportion to its text."""

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto

# A string is one word, so that no rule can change the white space inside it or merge into it.
_STRING = r"""(?<!\\)(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
_LONG_STRING = re.compile(r'''("""|\'\'\').*?(?:\1|\Z)|\bR"(\w{0,16})\(.*?(?:\)\2"|\Z)''', re.DOTALL)
_WORD = re.compile(rf"{_STRING}|\d[\w.]*|\w+|\s+|[-+*/%&|^<>=!:]+|.")
_NAME = re.compile(r"[A-Za-z_]\w+")
_IMPORT = re.compile(
    r"""#\s*+include\s*+[<"].*|include\s++".*|import\s++[^\s(]++(?: as \w+)?;?"""
    r"""|from\s++\S++\s++import\s[^(\\]++|use\s.*;"""
)
_TEST_PATH = re.compile(
    r"(^|/)(tests?|unittests?|testing|testdata|__tests__|specs?)/"
    r"|(^|/)(test_[^/]*|tests?\.\w+|conftest\.py)$|[_.](test|spec)\.\w+$|Tests?\.\w+$"
)
_FREE_FORM = re.compile(r"\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|inc|td|java|rs|json)$")
_INDENTED = re.compile(r"\.(py|pyi|mlir)$")
_COMMENT = re.compile(r"//.*|#(?<!\S#)(?![a-z]).*")
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|(?P<comment>{_COMMENT.pattern})")
_LIST_ITEM = re.compile(r"""[ \t]++("[\w./:-]+"|'[\w./:-]+'|[A-Za-z_][\w./:-]*+),?\s*""")
_STATEMENTS = ("pass", "return", "break", "continue", "raise", "end", "fi", "done", "else", "else:", "try:")
_DEFINITION = re.compile(r"(?:async def|def|class|struct|func|fn|function) +(\w+)")
_ASSIGNMENT = re.compile(r"(\w++) *+=[^=]")
_DIRECTIVE = re.compile(r"\s*+#\s*+(?:define|include|pragma|error)\b")
_PAIRS = ("()", "[]", "{}")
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


def lines_in_long_strings(lines: Sequence[str]) -> frozenset[int]:
    """The numbers, from 0, of the lines that a string of several lines reaches."""
    text = "".join(lines)
    if not any(opening in text for opening in ('"""', "'''", 'R"')):
        return frozenset()
    numbers: set[int] = set()
    number = position = 0
    for string in _LONG_STRING.finditer(text):
        number += text.count("\n", position, string.start())
        position = string.start()
        if breaks := string[0].count("\n"):
            numbers.update(range(number, number + breaks + 1))
    return frozenset(numbers)


def uses_crlf(data: bytes) -> bool:
    return 0 < data.count(b"\r\n") == data.count(b"\n")


def words(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(_WORD.findall("".join(lines)))


def names(lines: Iterable[str]) -> set[str]:
    return set(_NAME.findall(_COMMENT.sub("", "".join(lines))))


def gist(line: str) -> str:
    """A line's names and numbers, which stay the same under other spacing or quotes. Empty for a lone bracket."""
    return " ".join(re.findall(r"\w+", line))


def value_numbers(text: Sequence[str]) -> list[int | None]:
    """For each word, which value it is a part of, as in `v1.2`, `a + b`, `10 MB` or `(3, 1)`. None between values."""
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


def is_import(line: str) -> bool:
    return _IMPORT.fullmatch(line.strip()) is not None


def is_test_file(path: str) -> bool:
    return _TEST_PATH.search(path) is not None


def is_list_item(line: str) -> bool:
    """A lone name, file name or string: one entry of a list of exports, sources or options."""
    return _LIST_ITEM.fullmatch(line) is not None and line.strip() not in _STATEMENTS


def defined_name(line: str) -> str | None:
    """What a line at the left margin defines, in Python, TableGen and their like."""
    found = _DEFINITION.match(line)
    return found[1] if found else None


def bound_names(lines: Sequence[str]) -> set[str]:
    """The names that the least indented of these lines define, assign or import from a module."""
    outermost = min((indentation(line) for line in lines if line.strip()), key=len, default="")
    bound = set()
    for line in (line.strip() for line in lines if indentation(line) == outermost):
        if found := _DEFINITION.match(line) or _ASSIGNMENT.match(line):
            bound.add(found[1])
        elif line.startswith("from ") and is_import(line):
            bound.update(item.split()[-1] for item in line.partition(" import")[2].split(",") if item.strip())
    return bound


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def bracket_balance(lines: Iterable[str]) -> tuple[int, ...]:
    code = _STRING_OR_COMMENT.sub("", "".join(lines))
    return tuple(code.count(pair[0]) - code.count(pair[1]) for pair in _PAIRS)


def without_layout(layout: Layout, lines: Iterable[str]) -> tuple[str, ...]:
    """The same for two texts that differ only in white space that has no meaning."""
    if layout == Layout.LITERAL:
        return tuple(lines)
    if layout == Layout.SPACED:
        return tuple(indentation(line) + _single_spaced(line.lstrip()) for line in lines)
    kept: list[str] = []
    depth = 0
    for line in filter(str.strip, lines):
        if layout == Layout.INDENTED and depth == 0:
            kept.append("\n" + indentation(line))
        code, rest = _split_off_comment(line)
        for word in words([code]):
            depth = max(0, depth + (word in "([{") - (word in ")]}"))
            if not word.isspace():
                kept.append(word)
        # A comment can hold a command, as lit's do. Like a directive, it ends with its line.
        if rest or line.lstrip().startswith("#"):
            kept.append(_single_spaced(rest.strip()) + "\n")
        if line.endswith("\r\n") or not line.endswith("\n"):
            kept.append("an odd line end")
    return tuple(kept)


def _split_off_comment(line: str) -> tuple[str, str]:
    """A directive counts as a comment here, because `#define F (x)` is not `#define F(x)`."""
    if _DIRECTIVE.match(line):
        return "", line
    start = next((found.start() for found in _STRING_OR_COMMENT.finditer(line) if found["comment"]), len(line))
    return line[:start], line[start:]


def _single_spaced(text: str) -> str:
    return "".join(word if word.strip(" ") else " " for word in words([text]))
