"""Finds the first error in a build's or a test's output. Later ones mostly follow from it."""

import re
from collections.abc import Iterator

_EXCERPT_CHARACTERS = 1500
_LINES_AFTER = 8
_FRAMES = 8
COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[mK]")
_CRASH = r"Assertion .* failed|LLVM ERROR: |UNREACHABLE executed|terminate called |ERROR: \w+Sanitizer|Stack dump"
_ERROR = re.compile(
    r":\d+(?::\d+)?: (?:fatal )?error: "  # gcc, clang, TableGen, MLIR, javac and FileCheck
    r"|\(\d+(?:,\d+)?\): error"  # nvcc and tsc
    r"|^error(?:\[E\d+\])?: (?!command failed|subprocess)|^FileCheck error: |^CMake Error"
    r"|undefined reference to |multiple definition of |\bl?ld(?:\.\w+)?: error: "
    rf"|^ninja: error: |\*\*\* No rule to make |{_CRASH}"
)
# How a compiler says where in the project's own files an error in a header comes from.
_CONTEXT = re.compile(r"In file included from |^ +from \S+:\d+|: In [a-z ]+ |: +required (from|by) ")
_FRAME = re.compile(r" *#?\d+ +(?:0x[0-9a-f]+ (?:in )?|\S+ +0x[0-9a-f]+ ?)(.*)")
_ADDRESSES = re.compile(r"^ *#?\d+ |\+?0x[0-9a-f]+| \+ \d+$")
# The frames of reporting a crash, which lie between the crash and the top of its stack.
_REPORTING = re.compile(
    r"PrintStackTrace|SignalHandler|/libc[.-]|^$|\b(_+\w*)?(raise|abort|pthread_kill\w*|assert_fail\w*)\b"
    r"|report_fatal_error|llvm_unreachable|^_nl_load_domain"
)
# What lit's shells print around a test's own output. The two halves of a pipe print theirs in any order.
_TRACE = re.compile(r"\++ |RUN: at line |# (RUN: at line |executed command|[.`]---)")


def first_error(output: str) -> str | None:
    """The first error with the lines that explain it. For a crash, those are the frames that led to it."""
    lines = _own_lines(output)
    position = next((number for number, line in enumerate(lines) if _ERROR.search(line)), None)
    if position is None:
        return None
    first, later = lines[position], lines[position + 1 :]
    if re.search(_CRASH, first):
        shown = [first, *list(_frames(later))[:_FRAMES]]
    else:
        ends = (number for number, line in enumerate(later[:_LINES_AFTER]) if _ERROR.search(line) or not line)
        causes = [line for line in lines[max(0, position - _LINES_AFTER) : position] if _CONTEXT.search(line)]
        shown = [first, *later[: next(ends, _LINES_AFTER)], *causes]
    return "\n".join(line[:400] for line in shown)[:_EXCERPT_CHARACTERS]


def headline(excerpt: str) -> str | None:
    """The one line that names an excerpt's error. A crash that gives no reason is named by its place."""
    error = first_error(excerpt)
    if error is None:
        return None
    first, _, rest = error.partition("\n")
    if first.startswith("CMake Error") and first.endswith(":"):
        # CMake gives the place on one line, and what is wrong on the next.
        return " ".join(line.strip() for line in error.split("\n")[:2])
    place = next(_frames(rest.split("\n")), None)
    return f"a crash, at {place.strip()}" if place and "Stack dump" in first else first.strip()


def errors_of_a_lit_test(output: str) -> str | None:
    """What is wrong, without what lit, FileCheck and LLVM print around it. None for any other output."""
    if "Exit Code: " not in output:
        return None
    lines, errors = _own_lines(output), []
    for number, line in enumerate(lines):
        if re.search(_CRASH, line):
            errors += [line, *(_ADDRESSES.sub("", frame) for frame in list(_frames(lines[number:]))[:1])]
        elif _ERROR.search(line):
            # FileCheck quotes the line that it did not find.
            errors += lines[number : number + 1 + ("CHECK" in line)]
    return "\n".join(errors or lines)


def _own_lines(output: str) -> list[str]:
    lines = (line[:2000].removeprefix("# | ") for line in COLOUR_CODE.sub("", output).split("\n"))
    return [line.rstrip() for line in lines if not _TRACE.match(line)]


def _frames(lines: list[str]) -> Iterator[str]:
    return (line for line in lines if (frame := _FRAME.fullmatch(line)) and not _REPORTING.search(frame[1]))
