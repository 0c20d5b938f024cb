"""Gives one check its verdict from its runs so far, and says which side has to run again to confirm it."""

import re
from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from reactor.gate.changed_tests import ChangedTests
from reactor.gate.comparison import CaseOutcome, Comparison
from reactor.gate.cut_short import goes_on_after_a_failure
from reactor.gate.diagnostics import headline
from reactor.gate.report import CheckResult, Failure, Verdict
from reactor.gate.run import CheckRun
from reactor.render.text import plural, some
from reactor.settings.schema import Check

_RUNS_TO_CONFIRM = 2
# Where one test is known to be flaky, others are too, and have not been caught at it yet.
_RUNS_BESIDE_FLAKY_TESTS = 3
# For a test that is known to be flaky, and for runs that fail in a different way each time.
_MOST_RUNS = 4
_MAY_HAVE_STOPPED = (
    "its failures are known, but they may have stopped what comes after them; "
    "if a failing test stops nothing, set runs_to_end = true for this check"
)


class Judgement(Struct, frozen=True):
    result: CheckResult
    # How many runs of each side the result has to rest on.
    base_runs: int = 1
    pick_runs: int = 1
    # A red base that is only recalled from the cache may tell of a past outage.
    needs_fresh_base: bool = False


def judge(
    check: Check,
    base: Sequence[CheckRun],
    pick: Sequence[CheckRun],
    *,
    changed: ChangedTests,
    flaked_before: Collection[str],
) -> Judgement:
    """`base` is empty for a test file that the pick adds."""
    has_reports = any(run.cases for run in (*base, *pick))
    sound_base = [run for run in base if not _fault(run, has_reports)]
    sound_pick = [run for run in pick if not _fault(run, has_reports)]
    result = CheckResult(check.name, Verdict.PASSED, log=pick[-1].log)
    if not sound_pick:
        return _judge_fault(
            check, result, base, pick[-1], has_reports=has_reports, has_flaked=check.name in flaked_before
        )
    if len(sound_pick) < len(pick):
        result = replace(result, flaky=(check.name,))
    if not has_reports:
        return Judgement(result)
    if base and not sound_base and all(run.failures for run in sound_pick):
        reason = f"it has failures, and the base gives nothing to compare with: {_fault(base[-1], has_reports)}"
        return Judgement(_untested(result, reason), base_runs=_RUNS_TO_CONFIRM, pick_runs=_RUNS_TO_CONFIRM)
    comparison = Comparison(
        sound_base, sound_pick, changed=changed, cannot_run=check.cannot_run, flaked_before=flaked_before
    )
    result = _with_tests(result, comparison)
    if base and not sound_base:
        result = replace(result, added=(), added_that_ran=0)
    result = _verdict_of_tests(result, comparison, sound_base, sound_pick)
    if (
        result.verdict == Verdict.PASSED
        and all(run.failures for run in sound_pick)
        and not goes_on_after_a_failure(check)
    ):
        # Another run of either side would tell no more.
        return Judgement(_untested(result, _MAY_HAVE_STOPPED), needs_fresh_base=True)
    base_runs = len(base) if sound_base or not base else _RUNS_TO_CONFIRM
    if comparison.leans_on_base and len(sound_base) < _RUNS_TO_CONFIRM:
        if len(base) < _MOST_RUNS:
            base_runs = len(base) + 1
        elif result.verdict == Verdict.PASSED:
            result = _untested(result, "the base's failures could not be confirmed, since its other runs broke down")
    if comparison.leans_on_a_flaky_test:
        base_runs = _MOST_RUNS
    sightings = _RUNS_BESIDE_FLAKY_TESTS if flaked_before or result.flaky else _RUNS_TO_CONFIRM
    pick_runs = _pick_runs(result, comparison, len(pick), len(sound_pick), sightings)
    return Judgement(result, base_runs=base_runs, pick_runs=pick_runs, needs_fresh_base=comparison.mends)


def _fault(run: CheckRun, has_reports: bool) -> str | None:
    """Why a run is red as a whole, with no tests to compare."""
    if run.breakdown:
        return run.breakdown
    if has_reports:
        return None if run.cases else f"it wrote no JUnit report (exit status {run.status})"
    return f"exit status {run.status}" if run.status else None


def _judge_fault(
    check: Check, result: CheckResult, base: Sequence[CheckRun], pick: CheckRun, *, has_reports: bool, has_flaked: bool
) -> Judgement:
    fault = _fault(pick, has_reports) or ""
    if base and all(_fault(run, has_reports) for run in base):
        reason = f"{fault}, and it is red on the base too ({_fault(base[-1], has_reports)})"
        result = _untested(result, f"{reason}{first_error_of(base[-1])}")
        return Judgement(result, base_runs=_RUNS_TO_CONFIRM, needs_fresh_base=True)
    ran_no_test = not (pick.cases and pick.cases.passed + pick.failures)
    if not base and ran_no_test and any(re.search(pattern, pick.output) for pattern in check.cannot_run):
        return Judgement(replace(result, verdict=Verdict.NOT_TESTED, reason="it cannot run on this machine"))
    if pick.cases and base and all(run.cut_short for run in base):
        reason = f"{fault}, and the base's run was cut short: {base[-1].cut_short}"
        return Judgement(_untested(result, reason), base_runs=_RUNS_TO_CONFIRM, pick_runs=_RUNS_TO_CONFIRM)
    is_flaky = has_flaked or any(_fault(run, has_reports) for run in base)
    return Judgement(_failed(result, fault, pick), pick_runs=_MOST_RUNS if is_flaky else _RUNS_TO_CONFIRM)


def _with_tests(result: CheckResult, comparison: Comparison) -> CheckResult:
    return replace(
        result,
        passed=comparison.passed,
        new_failures=comparison.failures(CaseOutcome.NEW_FAILURE),
        known_failures=comparison.names(CaseOutcome.KNOWN_FAILURE),
        changed_failures=comparison.failures(CaseOutcome.CHANGED_FAILURE),
        not_run=comparison.names(CaseOutcome.NOT_RUN) + comparison.names(CaseOutcome.VANISHED),
        flaky=result.flaky + comparison.names(CaseOutcome.FLAKY),
        added=tuple(comparison.added),
        added_that_ran=comparison.added_that_ran,
        removed=comparison.names(CaseOutcome.REMOVED),
    )


def _verdict_of_tests(
    result: CheckResult, comparison: Comparison, base: Sequence[CheckRun], pick: Sequence[CheckRun]
) -> CheckResult:
    if result.new_failures:
        return replace(result, verdict=Verdict.FAILED, reason=plural(len(result.new_failures), "new failure"))
    red_base = [run for run in base if run.failures]
    if red_base and not any(_explains_status(old, new) for old in red_base for new in pick):
        reason = f"it ended with exit status {pick[-1].status}, and with {red_base[-1].status} on the base"
        return _failed(result, reason, pick[-1])
    if all(run.cut_short for run in pick):
        return _untested(result, f"the run was cut short: {pick[-1].cut_short}")
    for outcome, problem in (
        (CaseOutcome.VANISHED, "of the base no longer ran"),
        (CaseOutcome.CHANGED_FAILURE, "failed on the base too, but for another reason"),
        (CaseOutcome.UNREACHED_ON_BASE, "failed that the base's run did not reach"),
    ):
        if names := comparison.names(outcome):
            return _untested(result, f"{plural(len(names), 'test')} {problem}: {some(names, 3)}")
    if not result.passed:
        if not (result.known_failures or result.not_run):
            return _untested(result, "its report holds no test")
        # Tests that say themselves why they cannot run here are no fault of the set-up.
        reason = "none of its tests can pass here"
        return replace(result, verdict=Verdict.NOT_TESTED, reason=reason, blocked=comparison.has_real_failure)
    return result


def _explains_status(base: CheckRun, pick: CheckRun) -> bool:
    """The pick's exit status says no more than that some of its tests failed."""
    return not pick.failures or pick.status in (0, base.status) or (base.counts_failures and pick.counts_failures)


def _pick_runs(result: CheckResult, comparison: Comparison, runs: int, sound_runs: int, sightings: int) -> int:
    """How many runs the pick needs. A new failure has to be seen in `sightings` of them."""
    if result.verdict == Verdict.PASSED or (result.verdict == Verdict.NOT_TESTED and not result.blocked):
        return 1
    if not comparison.names(CaseOutcome.NEW_FAILURE):
        return min(runs + 1, _MOST_RUNS) if sound_runs < _RUNS_TO_CONFIRM else runs
    if comparison.most_sightings < sightings or not comparison.breaks_a_steady_test:
        return min(runs + 1, _MOST_RUNS)
    return runs


def _failed(result: CheckResult, reason: str, run: CheckRun) -> CheckResult:
    return replace(result, verdict=Verdict.FAILED, reason=reason, new_failures=(Failure(result.name, run.excerpt),))


def _untested(result: CheckResult, reason: str) -> CheckResult:
    return replace(result, verdict=Verdict.NOT_TESTED, reason=reason, blocked=True)


def first_error_of(run: CheckRun) -> str:
    """The end of a sentence about a red run."""
    line = headline(run.error or "")
    return f": {line}" if line else ""
