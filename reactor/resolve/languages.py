"""The little that the resolver knows about source text."""

import re
from collections.abc import Iterable

# A string is one word, so that no rule can change the white space inside it or merge into it.
_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_WORD = re.compile(rf"{_STRING}|\d[\w.]*|\w+|\s+|[-+*/%&|^<>=!:]+|.")
_NAME = re.compile(r"[A-Za-z_]\w+")
_IMPORT = re.compile(
    r"""\s*(#\s*include\s*[<"].*|include\s+".*|import\s+[^\s(]+( as \w+)?;?"""
    r"""|from\s+\S+\s+import\s+[^(\\]+|use\s+.*;)\s*"""
)
_TEST_PATH = re.compile(r"(^|/)(tests?|unittests?|testing)/|(^|/)test_[^/]*$|[_.]test\.\w+$|Tests?\.\w+$")
_FREE_FORM = re.compile(r"\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|inc|td|java|rs|json)$")
_COMMENT = re.compile(r"(?://|(?<!\S)#(?![a-z])).*")
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|{_COMMENT.pattern}")
_LIST_ITEM = re.compile(r"""[ \t]+("[\w./:-]+"|'[\w./:-]+'|[A-Za-z_][\w./:-]*),?\s*""")
_STATEMENTS = ("pass", "return", "break", "continue", "raise", "end", "fi", "done", "else", "else:", "try:")
_DEFINITION = re.compile(r"(?:async def|def|class|struct|func|fn|function) +(\w+)")
_PAIRS = ("()", "[]", "{}")


def words(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(_WORD.findall("".join(lines)))


def names(lines: Iterable[str]) -> set[str]:
    return set(_NAME.findall(_COMMENT.sub("", "".join(lines))))


def is_import(line: str) -> bool:
    return _IMPORT.fullmatch(line) is not None


def is_test_file(path: str) -> bool:
    return _TEST_PATH.search(path) is not None


def is_list_item(line: str) -> bool:
    """A lone name, file name or string: one entry of a list of exports, sources or options."""
    return _LIST_ITEM.fullmatch(line) is not None and line.strip() not in _STATEMENTS


def defined_name(line: str) -> str | None:
    """What a line at the left margin defines, in Python, TableGen and their like."""
    found = _DEFINITION.match(line)
    return found[1] if found else None


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def bracket_balance(lines: Iterable[str]) -> tuple[int, ...]:
    code = _STRING_OR_COMMENT.sub("", "".join(lines))
    return tuple(code.count(pair[0]) - code.count(pair[1]) for pair in _PAIRS)


def without_layout(path: str, lines: Iterable[str]) -> list[str]:
    """The same for two texts that differ only in formatting. Where indentation may have meaning, it is kept."""
    is_free = _FREE_FORM.search(path) is not None
    kept: list[str] = []
    depth = 0
    for line in filter(str.strip, lines):
        if not is_free and depth == 0:
            kept.append("\n" + indentation(line))
        for word in words([line]):
            depth = max(0, depth + (word in "([{") - (word in ")]}"))
            if not word.isspace():
                kept.append(word)
        # A comment or a directive ends with its line, so that line break is no mere layout.
        if _COMMENT.search(line) or line.lstrip().startswith("#"):
            kept.append("\n")
    return kept
