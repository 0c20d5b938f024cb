"""The tests of a run, kept on disk, and those of several runs side by side."""

import heapq
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, groupby, islice
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from reactor.gate.junit import Case, ReportReader, Status, report_files
from reactor.gate.run import Cases

# `report` is set only where a name in one file is always one test; SQLite takes each NULL as distinct.
_TABLE = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE cases (name, scope, report, status, message, text);
CREATE UNIQUE INDEX by_name ON cases (name, scope, report);
"""
# pytest lists a test again for each rerun, and for an error in its teardown.
_INSERT = """
INSERT INTO cases VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (name, scope, report) DO UPDATE SET
    status = CASE status WHEN 'failed' THEN status ELSE excluded.status END,
    message = substr(message || excluded.message, 1, 64000),
    text = substr(text || excluded.text, 1, 64000)
"""
_SELECT = "SELECT name, scope, status, message, text FROM cases WHERE "
_LAST_CHARACTER = "\U0010ffff"


def store_cases(report: Path, worktree: Path, file: Path) -> Cases:
    """Raises UnreadableReportError for a bad report, and OSError if `file` cannot be written."""
    readers = [ReportReader(each, worktree) for each in report_files(report)]
    rows = (
        (case.name, case.scope, number if reader.is_pytest else None, case.status.value, case.message, case.text)
        for number, reader in enumerate(readers)
        for case in reader.cases()
    )
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(file)) as database:
            database.executescript(_TABLE)
            database.executemany(_INSERT, rows)
            database.commit()
            totals = Counter(dict(database.execute("SELECT status, count(*) FROM cases GROUP BY status")))
            last = "SELECT name, status FROM cases WHERE status != 'skipped' ORDER BY rowid DESC LIMIT 1"
            name, status = database.execute(last).fetchone() or (None, None)
    except sqlite3.Error as error:
        raise OSError(f"{file}: {error}") from error
    return Cases(
        file=str(file),
        passed=totals[Status.PASSED],
        failed=totals[Status.FAILED],
        skipped=totals[Status.SKIPPED],
        final_failure=name if status == Status.FAILED else None,
        is_incomplete=any(reader.is_incomplete for reader in readers),
    )


class _Entry(NamedTuple):
    name: str
    scope: str
    # Counts the tests of one name and scope, from 1.
    occurrence: int
    run: int
    case: Case


def read_cases(cases: Cases, prefix: str = "") -> Iterator[Case]:
    """The tests whose names start so, in the order of their names."""
    return _select(cases, "name >= ? AND name < ? ORDER BY name, scope, rowid", prefix, prefix + _LAST_CHARACTER)


def read_failures(cases: Cases) -> Iterator[Case]:
    return _select(cases, "status = ?", Status.FAILED.value)


def _select(cases: Cases, condition: str, *values: str) -> Iterator[Case]:
    try:
        with closing(sqlite3.connect(f"{Path(cases.file).as_uri()}?mode=ro", uri=True)) as database:
            for name, scope, status, message, text in database.execute(_SELECT + condition, values):
                yield Case(name, scope, Status(status), message, text)
    except sqlite3.Error as error:
        raise OSError(f"{cases.file}: {error}; run again with --retest") from error


def _entries(cases: Cases, run: int, prefix: str) -> Iterator[_Entry]:
    for _, twins in groupby(read_cases(cases, prefix), key=lambda case: (case.name, case.scope)):
        for occurrence, case in enumerate(twins, 1):
            yield _Entry(case.name, case.scope, occurrence, run, case)


class History(Struct, frozen=True):
    """One test in the runs of the base and of the pick. A run that lacks the test has no item."""

    # Its name, with as much more as tells it from others of that name.
    label: str
    occurrence: int
    base: list[Case]
    pick: list[Case]

    @property
    def case(self) -> Case:
        return (self.pick or self.base)[-1]


def side_by_side(base: Sequence[Cases], pick: Sequence[Cases], prefix: str = "") -> Iterator[History]:
    runs = [*base, *pick]

    def history(label: str, occurrence: int, entries: Iterable[_Entry]) -> History:
        found = History(label, occurrence, [], [])
        for entry in entries:
            (found.base if entry.run < len(base) else found.pick).append(entry.case)
        return found

    merged = heapq.merge(*(_entries(cases, run, prefix) for run, cases in enumerate(runs)))
    for name, entries in groupby(merged, key=lambda entry: entry.name):
        first = list(islice(entries, len(runs) + 1))
        if len({entry.run for entry in first}) == len(first):
            # Alone with its name, so it is the same test even if its suite was renamed.
            yield history(name, 1, first)
            continue
        every = chain(first, entries)  # noqa: B031 - goes on after `first`
        for (scope, occurrence), same in groupby(every, key=lambda entry: (entry.scope, entry.occurrence)):
            label = f"{scope}::{name}" if scope else name
            yield history(label if occurrence == 1 else f"{label} ({occurrence})", occurrence, same)
