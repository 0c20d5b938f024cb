"""The tests of a run, kept on disk, and those of several runs side by side."""

import heapq
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, groupby, islice
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from reactor.gate.junit import Case, CaseStatus, ReportReader, report_files
from reactor.gate.run import Cases

# `report` is set only where a name in one file is always one test; SQLite takes each NULL as distinct.
_TABLE = """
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
_BY_NAME = "ORDER BY name, scope, rowid"
_EVENTFUL_NAMES = """
INSERT OR IGNORE INTO names SELECT name FROM other.cases WHERE status != 'passed';
INSERT OR IGNORE INTO names SELECT name FROM other.cases GROUP BY name HAVING count(*) > 1;
INSERT OR IGNORE INTO names SELECT name FROM other.cases WHERE name NOT IN (SELECT name FROM first.cases);
INSERT OR IGNORE INTO names SELECT name FROM first.cases WHERE name NOT IN (SELECT name FROM other.cases);
"""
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
    with _database(file.as_uri()) as database:
        database.executescript(_TABLE)
        database.executemany(_INSERT, rows)
        database.commit()
        totals = Counter(dict(database.execute("SELECT status, count(*) FROM cases GROUP BY status")))
    return Cases(
        file=str(file),
        passed=totals[CaseStatus.PASSED],
        failed=totals[CaseStatus.FAILED],
        skipped=totals[CaseStatus.SKIPPED],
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
    return _select(cases, f"name >= ? AND name < ? {_BY_NAME}", prefix, prefix + _LAST_CHARACTER)


def read_failures(cases: Cases) -> Iterator[Case]:
    return _select(cases, "status = ?", CaseStatus.FAILED.value)


def _select(cases: Cases, condition: str, *values: str, names: Path | None = None) -> Iterator[Case]:
    with _database(_read_only(cases)) as database:
        if names:
            database.execute("ATTACH ? AS chosen", (str(names),))
        for name, scope, status, message, text in database.execute(_SELECT + condition, values):
            yield Case(name, scope, CaseStatus(status), message, text)


def _read_only(cases: Cases) -> str:
    return f"{Path(cases.file).as_uri()}?mode=ro"


@contextmanager
def _database(uri: str) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(uri, uri=True)) as database:
            database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
            yield database
    except sqlite3.Error as error:
        raise OSError(f"the record of a run's tests: {error}") from error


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
    """Every test whose name starts so."""
    return _histories([read_cases(cases, prefix) for cases in (*base, *pick)], len(base))


def eventful(base: Sequence[Cases], pick: Sequence[Cases]) -> Iterator[History]:
    """As `side_by_side`, but without the bulk of a large report: the tests that just pass in every run."""
    if not base:
        yield from side_by_side(base, pick)
        return
    with tempfile.TemporaryDirectory(prefix="reactor-tests-") as folder:
        names = Path(folder, "names")
        with _database(names.as_uri()) as database:
            database.execute("CREATE TABLE names (name PRIMARY KEY) WITHOUT ROWID")
            database.execute("ATTACH ? AS first", (_read_only(base[0]),))
            for cases in (*base, *pick):
                database.execute("ATTACH ? AS other", (_read_only(cases),))
                database.executescript(_EVENTFUL_NAMES)
                database.execute("DETACH other")
        runs = [_select(cases, f"name IN chosen.names {_BY_NAME}", names=names) for cases in (*base, *pick)]
        yield from _histories(runs, len(base))


def _entries(cases: Iterable[Case], run: int) -> Iterator[_Entry]:
    for _, twins in groupby(cases, key=lambda case: (case.name, case.scope)):
        for occurrence, case in enumerate(twins, 1):
            yield _Entry(case.name, case.scope, occurrence, run, case)


def _histories(runs: Sequence[Iterable[Case]], base_runs: int) -> Iterator[History]:
    def history(label: str, occurrence: int, entries: Iterable[_Entry]) -> History:
        found = History(label, occurrence, [], [])
        for entry in entries:
            (found.base if entry.run < base_runs else found.pick).append(entry.case)
        return found

    merged = heapq.merge(*(_entries(cases, run) for run, cases in enumerate(runs)))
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
