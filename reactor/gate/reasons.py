"""Whether a test fails for the same reason in two sets of runs."""

import re
from collections.abc import Sequence
from itertools import pairwise

from reactor.gate.diagnostics import errors_of_a_lit_test, first_error
from reactor.gate.junit import Case

# Where a failure happened, and what went well around it: a harmless pick changes both.
_BESIDE_THE_POINT = re.compile(
    r"""
    ^[ \t]*at\ .*                                         # a stack frame of JavaScript, Java or Rust
    | ^[ \t]*\.\.\.\ \d+\ more$
    | ^[ \t]*File\ ".*",\ line\ \d+.*(?:\n\ {4}.*)*       # a Python frame, with its source
    | ^[ \t>]*\d*\ \|.*                                   # a compiler's or Jest's excerpt of the source
    | ^\[(?:\ +(?:RUN|OK|PASSED)\ +|-+|=+)\].*            # GoogleTest's progress
    | <<<<<<$[\s\S]*?(?:>>>>>>|\Z)                        # FileCheck's copy of its input
    | ^goroutine\ \d+[\s\S]*
    """,
    re.MULTILINE | re.VERBOSE,
)
_NOISE = re.compile(
    r"""
    \b0x[0-9a-f]{9,}\b | @[0-9a-f]{6,8}\b                 # an address
    | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b     # a UUID
    | /tmp/[^\s'":,)]*                                    # a temporary file
    | \b\d{4}-\d\d-\d\d[T\ ][\d:.,]+ | \b\d\d:\d\d:\d\d[\d.,]*
    | \b\d{1,9}(?:\.\d+)?\ ?(?:[nuµm]?s|secs?|seconds)\b
    | (?:\.[a-z]{1,5}|>):\d+(?::\d+)?\b | \bline\ \d+ | \bat\ \d+:\d+
    | \b(?:pid|port|localhost|127\.0\.0\.1)[\ =:]+\d+
    """,
    re.IGNORECASE | re.VERBOSE,
)


def same_reason(base: Sequence[Case], pick: Sequence[Case]) -> bool:
    """What differs between two runs of one tree is noise, so only what all runs of a side say counts."""
    if any(old.message == new.message and old.text == new.text for old in base for new in pick):
        return True
    before, after = [_phrases(case) for case in base], [_phrases(case) for case in pick]
    if any(phrases in before for phrases in after):
        return True
    return set.intersection(*before) <= set.union(*after) and set.intersection(*after) <= set.union(*before)


def failure_excerpt(case: Case, characters: int) -> str:
    """A compiler's first error stands at the start of the output, and a traceback's at its end."""
    message, text = case.message[:300], (first_error(case.text) or "")[:characters] or case.text[-characters:]
    return text if message in text else f"{message}\n{text}".strip()


def _phrases(case: Case) -> set[tuple[str, str]]:
    reason = f"{case.message}\n{_essence(case.text)}"
    # The test's own name may hold a number that moves.
    own_name = re.escape(case.name.rpartition("::")[2])
    reason = re.sub(rf"(?<!\w){own_name}(?!\w)", " ", reason) if re.search(r"\d", own_name) else reason
    words = re.findall(r"\w+|[^\w\s]", _NOISE.sub(" ", reason))
    return set(pairwise(["", *words, ""]))


def _essence(text: str) -> str:
    if (of_lit := errors_of_a_lit_test(text)) is not None:
        return _BESIDE_THE_POINT.sub("", of_lit)
    # pytest quotes whole functions. It marks the error with E, and the test's failing statement with >.
    if errors := re.findall(r"^E {3}.*", text, re.MULTILINE):
        return "\n".join([*re.findall(r"^> {3}.*", text, re.MULTILINE)[:1], *errors])
    return _BESIDE_THE_POINT.sub("", text)
