"""Finds out whether a run with failures reached its end, so that its report tells of all that the check does.

A known failure that stops the run does so on both sides, and the two reports then agree. So the evidence has to come
from elsewhere: the runner's output, its options, and the owner's word.
"""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from reactor.gate.cases import read_failures
from reactor.gate.diagnostics import COLOUR_CODE
from reactor.gate.run import Cases
from reactor.settings.schema import Check

# Each of these goes on after a failure, or says that it stopped.
_KNOWN_RUNNER = re.compile(
    r"(?:\w+=\S* )*(?:\S*/)?"
    r"(?:py\.?test|(?:llvm-)?lit|ctest|jest|vitest|gotestsum"
    r"|python[\d.]* (?:-[A-Za-z]+ )*-m pytest|node (?:\S+ )*--test)"
    r"(?: .*)?"
)
_STOP_NOTICE = re.compile(
    r"!+ (?:stopping after \d+ failures|Interrupted: |xdist\S*Interrupted|_pytest\.outcomes\.Exit|KeyboardInterrupt).*"
    r"|INTERNALERROR> .*"
    r"|.{0,80}reached (?:maximum number of test failures|timeout), skipping remaining tests"  # lit
    r"|Test Suites: .*\d+ of \d+ total|\W*Test suite failed to run"  # Jest
    r"|.{0,40}(?:Cancell?ing due to test failure|\d+/\d+ tests? w\w+ not run due to).*"  # nextest
    r"|\[INFO\] .{0,200}\.\.+ SKIPPED"  # Maven's later modules
    r"|Bail out!.*"  # TAP
)
_CTEST_PROGRESS = re.compile(r" *(\d{1,9})/(\d{1,9}) Test +#\d+: ")

_FAILURE_LIMIT = re.compile(
    r"(?<![\w-])(?:--?(?:maxfail|max-fail(?:ures|s)?|bail|abortx?|exitfirst|stepwise|stop-on-(?:failure|error|defect)"
    r"|fail-?fast|gtest_fail_fast|gtest_break_on_failure)|GTEST_FAIL_FAST|-D\S*skipAfterFailureCount)"
    r"(?:[= ](\d{1,9}|false|all))?(?![\w-])"
)
# Options and defaults that mean "stop at the first failure" only for one runner.
_STOPS_AT_ONCE = re.compile(
    r"(?:py\.?test|PYTEST_ADDOPTS)\b.*[ =](?:-[qvsl]*x[a-zA-Z]*|--sw)(?!\S)"
    r"|mocha\b.* -b(?!\S)"
    r"|(?:unittest|xmlrunner)\b.* -f(?!\S)"
    r"|(?:cargo test|cargo \S+ test)\b(?!.*--no-fail-fast)"
    r"|(?:^|[ /])gradlew? (?!.*--continue)"
)


def goes_on_after_a_failure(check: Check) -> bool:
    """Whether a failing test is known to stop nothing: by the owner's word, or as one plain call of a known runner."""
    # Such as `-n $(nproc)`, which only gives an argument.
    line = re.sub(r"\$\([\w ./-]*\)", "0", check.run.strip().replace("\\\n", " "))
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        return check.runs_to_end
    has_more = re.search(r"[\n`]|\$\(", line) or any(re.fullmatch(r"[();<>|&]+", word) for word in words)
    is_plain = not has_more and _KNOWN_RUNNER.fullmatch(" ".join(word.replace(" ", "_") for word in words))
    return check.runs_to_end or bool(is_plain)


def why_cut_short(line: str, variables: Mapping[str, str], cases: Cases, log: Path) -> str | None:
    """What shows that the run of this shell line stopped early, if anything does."""
    if notice := _stop_notice(log):
        return f"the runner says: {notice}"
    if cases.is_incomplete:
        return "its report counts tests that did not run"
    if not cases.failed:
        return None
    if option := _reached_limit(line, variables, cases.failed):
        return f"`{option}` stops it at a failure"
    if any("\npanic: " in f"\n{case.text}" for case in read_failures(cases)):
        return "a panic ended the tests of a Go package"
    return None


def _stop_notice(log: Path) -> str | None:
    progress = None
    with log.open(encoding="utf-8", errors="replace") as lines:
        for coloured in lines:
            line = COLOUR_CODE.sub("", coloured[:1000])
            if notice := _STOP_NOTICE.match(line):
                return notice[0].strip("! ")[:200]
            progress = _CTEST_PROGRESS.match(line) or progress
    if progress and int(progress[1]) < int(progress[2]):
        return f"{progress[1]} of {progress[2]} tests ran"
    return None


def _reached_limit(run: str, variables: Mapping[str, str], failures: int) -> str | None:
    """The option that makes the runner give up after as many failures as there are."""
    passed_on = (f"{name}={variables[name]}" for name in ("PYTEST_ADDOPTS", "LIT_OPTS", "GOFLAGS") if name in variables)
    for line in (run, *passed_on):
        if limits := list(_FAILURE_LIMIT.finditer(line)):
            limit = limits[-1][1] or "1"
            if limit.isdecimal() and 0 < int(limit) <= failures:
                return limits[-1][0]
        elif found := _STOPS_AT_ONCE.search(line):
            return found[0].split()[-1] if " -" in found[0] else found[0].strip(" /")
    return None
