"""Compares one check's run on the pick with its run on the base."""

import re
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from reactor.gate.junit import Case
from reactor.gate.report import CheckResult, Failure, Verdict
from reactor.render.text import plural, some
from reactor.settings.schema import Check

_CANNOT_EXECUTE = (126, 127)
_LOWEST_SIGNAL_STATUS = 129


class Run(Struct, frozen=True):
    """One check on one tree. `cases` is None without a report, and `status` after a time-out."""

    status: int | None
    cases: dict[str, Case] | None = None
    # Why the run says nothing about the tests, if so.
    trouble: str | None = None
    output: str = ""
    log: str | None = None

    @property
    def failed(self) -> list[str]:
        return [name for name, case in (self.cases or {}).items() if case.status == "failed"]

    def outcome_of(self, name: str) -> str | None:
        case = (self.cases or {}).get(name)
        return case.status if case else None

    @property
    def breakdown(self) -> str | None:
        """How the run ended abnormally, if it did."""
        if self.status is None:
            return self.trouble or "it timed out"
        if self.status < 0 or _LOWEST_SIGNAL_STATUS <= self.status < 160:
            return f"it crashed (signal {abs(self.status) % 128})"
        if self.status in _CANNOT_EXECUTE:
            return f"its command could not be run (exit status {self.status})"
        if self.status and self.cases is not None and not self.failed:
            return f"it ended with exit status {self.status}, yet its report shows no failure"
        return self.trouble


def judge(check: Check, base: Run, pick: Run, is_edited: Callable[[str], bool]) -> CheckResult:
    """`is_edited` tells whether the pick visibly removes or rewrites a test."""
    reports = base.cases is not None or pick.cases is not None

    def fault(run: Run) -> str | None:
        if run.breakdown:
            return run.breakdown
        if reports:
            return f"it wrote no JUnit report (exit status {run.status})" if run.cases is None else None
        return f"exit status {run.status}" if run.status else None

    result = CheckResult(check.name, Verdict.PASSED, log=pick.log)
    if pick_fault := fault(pick):
        if base_fault := fault(base):
            return _untested(result, f"{pick_fault}, and it is red on the base too ({base_fault})")
        if base.cases == {} and not pick.cases and _cannot_run(check, pick.output):
            return replace(result, verdict=Verdict.NOT_TESTED, reason="it cannot run on this machine")
        return _failed(result, pick_fault, pick)
    if not reports:
        return result
    if fault(base) and pick.failed:
        return _untested(result, f"it has failures, and the base gives nothing to compare with: {fault(base)}")
    return _test_by_test(check, result, base, pick, is_edited)


def _test_by_test(
    check: Check, result: CheckResult, base: Run, pick: Run, is_edited: Callable[[str], bool]
) -> CheckResult:
    before, after = base.cases or {}, pick.cases or {}
    known = [name for name in pick.failed if base.outcome_of(name) == "failed"]
    unknown = [name for name in pick.failed if base.outcome_of(name) != "failed"]
    # A test that passed on the base ran on this very machine, whatever its message says now.
    unable = {n for n in unknown if base.outcome_of(n) != "passed" and _cannot_run(check, after[n].detail)}
    gone = [name for name in before if name not in after and before[name].status != "skipped"]
    silenced = [name for name in after if after[name].status == "skipped" and base.outcome_of(name) == "passed"]
    result = replace(
        result,
        passed=sum(case.status == "passed" for case in after.values()),
        new_failures=tuple(Failure(name, after[name].detail) for name in unknown if name not in unable),
        known_failures=tuple(known),
        not_run=tuple(name for name, case in after.items() if name in unable or case.status == "skipped"),
        added=tuple(name for name in after if name not in before) if base.cases is not None else (),
        removed=tuple(filter(is_edited, gone)),
    )
    if result.new_failures:
        return replace(result, verdict=Verdict.FAILED, reason=plural(len(result.new_failures), "new failure"))
    if pick.status and base.status and pick.status != base.status:
        return _failed(result, f"it ended with exit status {pick.status}, and with {base.status} on the base", pick)
    # A failed collection is reported as a test of its own, which a mended file no longer has.
    was_collected = any(case.status == "passed" for case in before.values())
    vanished = [name for name in gone + silenced if was_collected and not is_edited(name)]
    if vanished:
        result = replace(result, not_run=tuple(dict.fromkeys((*result.not_run, *vanished))))
        return _untested(result, f"{plural(len(vanished), 'test')} of the base no longer ran: {some(vanished, 3)}")
    if not result.passed:
        # Tests that say themselves why they cannot run here are no fault of the set-up.
        explained = all(case.status == "skipped" or _cannot_run(check, case.detail) for case in after.values())
        reason = "none of its tests can pass here" if after else "its report holds no test"
        return replace(result, verdict=Verdict.NOT_TESTED, reason=reason, blocked=not (after and explained))
    return result


def after_second_try(first: CheckResult, second: CheckResult, run: Run) -> CheckResult:
    """A new failure that passes when it is run again is flaky."""
    if run.cases is None or [failure.name for failure in first.new_failures] == [first.name]:
        return replace(second, flaky=(first.name,)) if second.verdict == Verdict.PASSED else first
    flaky = tuple(failure.name for failure in first.new_failures if run.outcome_of(failure.name) == "passed")
    still = tuple(failure for failure in first.new_failures if failure.name not in flaky)
    if still or run.breakdown:
        still = still or first.new_failures
        return replace(first, new_failures=still, flaky=() if run.breakdown else flaky)
    return replace(second, flaky=flaky)


def _cannot_run(check: Check, detail: str) -> bool:
    return any(re.search(pattern, detail) for pattern in check.cannot_run)


def _failed(result: CheckResult, reason: str, run: Run) -> CheckResult:
    return replace(result, verdict=Verdict.FAILED, reason=reason, new_failures=(Failure(result.name, run.output),))


def _untested(result: CheckResult, reason: str) -> CheckResult:
    return replace(result, verdict=Verdict.NOT_TESTED, reason=reason, blocked=True)
