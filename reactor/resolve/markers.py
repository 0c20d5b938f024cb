"""Finds conflict markers in a file's text."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from reactor.git.repo import Repo
from reactor.model import Blob
from reactor.pick.pairing import text_of

# The attribute conflict-marker-size makes markers longer.
_MARKER = re.compile(rb"^(?:([<>|])\1{6}(?: .*)?|([<>|])\2{7,} (?:target|base|upstream).*)\r?$", re.MULTILINE)
_DIVIDER = b"======="
_HEADING_OF_SEVEN = re.compile(rb"\w[\w ]{5}\w")
_OPENING = re.compile(r"<{7,} (?:target|[0-9a-f]{40})")
_CLOSING = re.compile(r">{7,} (?:upstream|[0-9a-f]{40})")


def split_lines(text: str) -> list[str]:
    """Splits text into lines with their ends, as git does. `str.splitlines` would also break at a form feed."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def marked_blocks(lines: Sequence[str]) -> list[tuple[int, int]]:
    """The range of each conflict's lines, markers included, counted from 0 and with the end excluded."""
    blocks = []
    start = None
    for number, line in enumerate(lines):
        if _OPENING.match(line):
            start = number
        elif start is not None and _CLOSING.match(line):
            blocks.append((start, number + 1))
            start = None
    return blocks


def sides_of(block: Sequence[str]) -> tuple[Sequence[str], Sequence[str], Sequence[str]]:
    """The target's lines, the base's and upstream's, of one conflict with its markers."""
    width = len(block[0]) - len(block[0].lstrip("<"))
    base_at = next((number for number, line in enumerate(block) if line.startswith("|" * width + " base")), None)
    divider = next(n for n, line in enumerate(block) if n > (base_at or 0) and line.rstrip("\r\n") == "=" * width)
    return block[1 : base_at or divider], block[base_at + 1 : divider] if base_at else (), block[divider + 1 : -1]


def text_has_markers(text: bytes, originals: Sequence[bytes]) -> bool:
    """Whether the text has conflict markers beyond the look-alikes that the originals had."""
    markers = _markers(text)
    for original in originals:
        markers -= _markers(original)
    return bool(markers) or _has_stray_divider(text, originals)


def _markers(text: bytes) -> Counter[bytes]:
    return Counter(short or long for short, long in _MARKER.findall(text))


def _has_stray_divider(text: bytes, originals: Sequence[bytes]) -> bool:
    """Whether seven `=` stand between lines of a conflict's sides. Elsewhere they may underline a heading."""
    if _DIVIDER not in text:
        return False
    old_lines = {b""}
    underlined: set[bytes] = set()
    for original in originals:
        lines = [b"", *original.splitlines()]
        old_lines.update(lines)
        underlined.update(above for above, line in pairwise(lines) if line == _DIVIDER)
    lines = [b"", *text.splitlines(), b""]
    for above, line, below in zip(lines, lines[1:], lines[2:], strict=False):
        if line != _DIVIDER or above in underlined or _HEADING_OF_SEVEN.fullmatch(above):
            continue
        if above in old_lines and below in old_lines:
            return True
    return False


def lines_to_show(repo: Repo, blob: Blob | None) -> list[str]:
    """A file's lines. A link, a submodule, and a binary or huge file have none."""
    return split_lines((text_of(repo, blob) or b"").decode(errors="replace"))
