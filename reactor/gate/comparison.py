"""Compares a check's reports on the pick with those on the base, test by test."""

import re
from collections.abc import Container, Iterator, Sequence
from enum import Enum, auto
from itertools import islice

from reactor.gate.cases import History, eventful, side_by_side
from reactor.gate.changed_tests import ChangedTests, own_name
from reactor.gate.junit import Case, CaseStatus
from reactor.gate.reasons import failure_excerpt, same_reason
from reactor.gate.renumbering import growth_of, moved_cases, table_of
from reactor.gate.report import Failure
from reactor.gate.run import CheckRun

# A report may hold a million tests. The verdict rests on them all, but each list is cut to this.
LISTED_TESTS = 10_000
_LISTED_EXCERPTS = 500
_LARGEST_TABLE = 2000
_MOST_TABLES = 200
_MOST_MOVES = 200
_FAILURE_TO_LOAD = re.compile(r"collection failure|\" hook\b|\.[cm]?[jt]s$|TestMain|initializationError|\(unlisted")


class CaseOutcome(Enum):
    PASSED = auto()
    # It failed and passed on the pick.
    FLAKY = auto()
    NEW_FAILURE = auto()
    KNOWN_FAILURE = auto()
    # It fails on both sides, for different reasons.
    CHANGED_FAILURE = auto()
    # It fails, and the base's run stopped before it.
    UNREACHED_ON_BASE = auto()
    # Skipped, or it cannot run on this machine.
    NOT_RUN = auto()
    VANISHED = auto()
    REMOVED = auto()


_SUSPECT = (CaseOutcome.NEW_FAILURE, CaseOutcome.CHANGED_FAILURE, CaseOutcome.VANISHED)


def _count(cases: Sequence[Case], status: CaseStatus) -> int:
    return [case.status for case in cases].count(status)


class Comparison:
    """Takes only runs that have a report and did not break down."""

    def __init__(
        self,
        base: Sequence[CheckRun],
        pick: Sequence[CheckRun],
        *,
        changed: ChangedTests,
        cannot_run: Sequence[str],
        flaked_before: Container[str],
    ) -> None:
        self.added: list[str] = []
        self.added_that_ran = 0
        # The pick passes a test that failed in every run of the base.
        self.mends = False
        # Some failure of the pick is also one of the base.
        self.leans_on_base = False
        self.leans_on_a_flaky_test = False
        # The most runs in which one new failure was seen, and whether one of them has never been flaky.
        self.most_sightings = 0
        self.breaks_a_steady_test = False
        # Some test fails without saying that it needs another machine.
        self.has_real_failure = False
        self._base = [run.cases for run in base if run.cases]
        self._pick = [run.cases for run in pick if run.cases]
        self.passed = max(cases.passed for cases in self._pick)
        self._whole_base_runs = sum(not run.cut_short for run in base)
        self._changed = changed
        self._flaked_before = flaked_before
        self._cannot_run = cannot_run
        self._tests: dict[CaseOutcome, dict[str, str]] = {outcome: {} for outcome in CaseOutcome}
        self._compare()

    def names(self, outcome: CaseOutcome) -> tuple[str, ...]:
        return tuple(self._tests[outcome])

    def failures(self, outcome: CaseOutcome) -> tuple[Failure, ...]:
        return tuple(Failure(name, text) for name, text in self._tests[outcome].items())

    def _compare(self) -> None:
        suspect_tables: set[str] = set()
        unloaded: list[str] = []
        on_one_side: list[History] = []
        for test in eventful(self._base, self._pick):
            outcome = self._outcome(test)
            if outcome is None:
                continue
            self._tally(test, outcome)
            self._list(test, outcome)
            if outcome in _SUSPECT and len(suspect_tables) < _MOST_TABLES:
                suspect_tables.add(table_of(test.case.name))
            if outcome == CaseOutcome.VANISHED and _is_failure_to_load(test) and len(unloaded) < LISTED_TESTS:
                unloaded.append(test.label)
            is_failure = (
                outcome in (CaseOutcome.NEW_FAILURE, CaseOutcome.REMOVED) and test.case.status == CaseStatus.FAILED
            )
            if is_failure and not (test.base and test.pick) and len(on_one_side) < _MOST_MOVES:
                on_one_side.append(test)
        # A cut list could be emptied here while tests beyond its end are still suspect.
        if all(len(self._tests[outcome]) < LISTED_TESTS for outcome in _SUSPECT):
            for table in suspect_tables:
                self._follow_renumbering(table)
                if self._tests[CaseOutcome.VANISHED]:
                    self._accept_edited_table(table)
            self._follow_moves(on_one_side)
            for label in unloaded:
                self._tests[CaseOutcome.VANISHED].pop(label, None)

    def _outcome(self, test: History) -> CaseOutcome | None:
        if _count(test.pick, CaseStatus.PASSED):
            return CaseOutcome.FLAKY if _count(test.pick, CaseStatus.FAILED) else CaseOutcome.PASSED
        if failures := [case for case in test.pick if case.status == CaseStatus.FAILED]:
            return self._outcome_of_failure(test, failures)
        # A test that the base itself runs only now and then, or names anew each time, cannot be missed.
        ran_on_base = len(test.base) - _count(test.base, CaseStatus.SKIPPED) >= max(self._whole_base_runs, 1)
        if test.pick:
            return CaseOutcome.VANISHED if ran_on_base and _count(test.base, CaseStatus.PASSED) else CaseOutcome.NOT_RUN
        if not ran_on_base:
            return None
        return CaseOutcome.REMOVED if self._changed.removes(test.case) else CaseOutcome.VANISHED

    def _outcome_of_failure(self, test: History, failures: Sequence[Case]) -> CaseOutcome:
        # A test that passed on the base ran on this very machine, whatever its message says now.
        if _count(test.base, CaseStatus.PASSED):
            return CaseOutcome.NEW_FAILURE
        on_base = [case for case in test.base if case.status == CaseStatus.FAILED]
        is_unable = all(map(self._is_unable, failures))
        if self._fails_steadily(test):
            is_same = (is_unable and all(map(self._is_unable, on_base))) or same_reason(on_base, failures)
            return CaseOutcome.KNOWN_FAILURE if is_same else CaseOutcome.CHANGED_FAILURE
        if is_unable:
            return CaseOutcome.NOT_RUN
        if self._whole_base_runs or not self._base or self._changed.edits_file_of(test.case):
            return CaseOutcome.NEW_FAILURE
        return CaseOutcome.UNREACHED_ON_BASE

    def _is_unable(self, case: Case) -> bool:
        return any(re.search(pattern, f"{case.message}\n{case.text}") for pattern in self._cannot_run)

    def _tally(self, test: History, outcome: CaseOutcome) -> None:
        if outcome in (CaseOutcome.PASSED, CaseOutcome.FLAKY):
            self.mends |= 0 < len(test.base) == _count(test.base, CaseStatus.FAILED)
        elif outcome in (CaseOutcome.KNOWN_FAILURE, CaseOutcome.CHANGED_FAILURE):
            self.leans_on_base = True
            self.leans_on_a_flaky_test |= test.label in self._flaked_before
            self.has_real_failure |= not self._is_unable(test.case)
        elif outcome == CaseOutcome.NEW_FAILURE:
            self.most_sightings = max(self.most_sightings, _count(test.pick, CaseStatus.FAILED))
            self.breaks_a_steady_test |= (
                not _count(test.base, CaseStatus.FAILED) and test.label not in self._flaked_before
            )
        if not test.base:
            self.added_that_ran += outcome != CaseOutcome.NOT_RUN
            if len(self.added) < LISTED_TESTS:
                self.added.append(test.label)

    def _list(self, test: History, outcome: CaseOutcome) -> None:
        listed = self._tests[outcome]
        if outcome == CaseOutcome.PASSED or len(listed) >= LISTED_TESTS:
            return
        text = ""
        if outcome in (CaseOutcome.NEW_FAILURE, CaseOutcome.CHANGED_FAILURE) and len(listed) < _LISTED_EXCERPTS:
            text = _last_failure(test.pick)
            if outcome == CaseOutcome.CHANGED_FAILURE:
                text = f"On the base:\n{_last_failure(test.base, 700)}\n\nOn the pick:\n{_last_failure(test.pick, 700)}"
        label = test.label
        while label in listed:  # A test may be named just as another's label.
            label += "'"
        listed[label] = text

    def _table(self, name: str) -> Iterator[History]:
        return (test for test in side_by_side(self._base, self._pick, name) if table_of(test.case.name) == name)

    def _follow_renumbering(self, name: str) -> None:
        table = list(islice(self._table(name), _LARGEST_TABLE))
        if len(table) == _LARGEST_TABLE:
            return
        if growth_of(table) < 0 and not self._changed.edits_file_of(table[0].case):
            return
        for old, new in moved_cases(table):
            self._tests[CaseOutcome.VANISHED].pop(old.label, None)
            if new.case.status == CaseStatus.FAILED and self._fails_steadily(old):
                self._excuse(new)

    def _accept_edited_table(self, name: str) -> None:
        """Cases may go from a table whose file the pick edits, as long as the table itself still runs."""
        if not any(case.status != CaseStatus.SKIPPED for test in self._table(name) for case in test.pick):
            return
        vanished = self._tests[CaseOutcome.VANISHED]
        for test in self._table(name):
            if not test.pick and test.label in vanished and self._changed.edits_table_of(test.case):
                self._tests[CaseOutcome.REMOVED][test.label] = vanished.pop(test.label)

    def _follow_moves(self, failures: Sequence[History]) -> None:
        """A known failure stays known when the pick renames its file or moves it to another."""
        removed = [test for test in failures if not test.pick and self._fails_steadily(test)]
        for new in (test for test in failures if test.pick):
            for old in removed:
                if own_name(old.case) == own_name(new.case) and same_reason(old.base, new.pick):
                    removed.remove(old)
                    self._excuse(new)
                    break

    def _fails_steadily(self, test: History) -> bool:
        """Once is enough here for a base that has run once, since leaning on it asks for a second run."""
        failures = _count(test.base, CaseStatus.FAILED)
        return failures >= (2 if len(self._base) > 1 else 1) and not _count(test.base, CaseStatus.PASSED)

    def _excuse(self, test: History) -> None:
        self._tests[CaseOutcome.NEW_FAILURE].pop(test.label, None)
        self._tests[CaseOutcome.CHANGED_FAILURE].pop(test.label, None)
        self._tests[CaseOutcome.KNOWN_FAILURE][test.label] = ""
        self.leans_on_base = True


def _last_failure(cases: Sequence[Case], characters: int = 1500) -> str:
    return failure_excerpt([case for case in cases if case.status == CaseStatus.FAILED][-1], characters)


def _is_failure_to_load(test: History) -> bool:
    """A file or a hook that fails is listed as a test of its own, which is gone once it is mended."""
    always_failed = len(test.base) == _count(test.base, CaseStatus.FAILED)
    return always_failed and bool(_FAILURE_TO_LOAD.search(f"{test.case.message[:100]} {test.case.name}"))
