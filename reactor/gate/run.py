"""How one run of a check ended, and the cache of such runs."""

import time
from pathlib import Path

from msgspec import Struct, field

from reactor.storage import load_cached, save

_CANNOT_EXECUTE = (126, 127)
_SIGNAL_STATUSES = range(129, 160)
_PYTEST_FOUND_NO_TEST = 5
_KEPT_RUNS = 6
# A failure may be the machine's, and the machine may have been mended since.
_FAILURES_EXPIRE_SECONDS = 24 * 3600


class Cases(Struct, frozen=True):
    """One run's report: a file that holds its tests, and their totals."""

    file: str
    passed: int
    failed: int
    skipped: int
    is_incomplete: bool


class CheckRun(Struct, frozen=True):
    """One check on one tree. `cases` is None without a report, and `status` after a time-out."""

    status: int | None
    cases: Cases | None = None
    # Why the run says nothing about the tests, if so.
    trouble: str | None = None
    # Why its report may leave tests out, if so.
    cut_short: str | None = None
    output: str = ""
    log: str | None = None
    # The first error in its log, if it is red.
    error: str | None = None
    # For the pick's sources, tests and submodules: whether this run, or a build that it went on from, opened them.
    # None where the file system does not tell.
    opened: dict[str, bool | None] = field(default_factory=dict)
    # Why the build that it ran on may hold stale outputs.
    doubt: str | None = None
    why_from_scratch: str | None = None
    # It wrote files that a later check may need.
    left_files: bool = False
    # A failure speaks of memory, the network or the like.
    shows_an_outage: bool = False
    ended: float = field(default_factory=time.time)

    @property
    def failures(self) -> int:
        return self.cases.failed if self.cases else 0

    @property
    def is_red(self) -> bool:
        return bool(self.status or self.failures or self.trouble)

    @property
    def excerpt(self) -> str:
        return self.error or self.output

    @property
    def counts_failures(self) -> bool:
        """Its exit status is the number of failed tests, as Mocha's is."""
        return self.failures > 0 and self.status in (min(self.failures, 255), self.failures % 256)

    @property
    def breakdown(self) -> str | None:
        """How the run ended abnormally, if it did."""
        if self.status is None:
            return self.trouble or "it timed out"
        if self.counts_failures:
            return self.trouble
        if self.status < 0 or self.status in _SIGNAL_STATUSES:
            return f"it crashed (signal {abs(self.status) % 128})"
        if self.status in _CANNOT_EXECUTE:
            return f"its command could not be run (exit status {self.status})"
        if self.status and self.cases and not self.failures:
            if self.status == _PYTEST_FOUND_NO_TEST and not self.cases.passed:
                return None
            return f"it ended with exit status {self.status}, yet its report shows no failure"
        return self.trouble


class RunCache:
    """The runs of each check on each tree: those of this process (the fresh ones), and sound earlier ones."""

    def __init__(self, *, retest: bool) -> None:
        self._retest = retest
        self._started = time.time()
        self._fresh: list[CheckRun] = []
        self._runs: dict[Path, list[CheckRun]] = {}

    def runs(self, record: Path) -> list[CheckRun]:
        if record not in self._runs:
            self._runs[record] = [] if self._retest else load_cached(record, list[CheckRun]) or []
        self._runs[record] = [run for run in self._runs[record] if self._is_usable(run)]
        return list(self._runs[record])

    def add(self, record: Path, run: CheckRun) -> None:
        self._fresh.append(run)
        self._runs[record] = runs = [*self.runs(record), run]
        # A crash, a time-out or an outage may be the machine's doing, so it is not kept.
        save(record, [each for each in runs if not (each.breakdown or each.shows_an_outage)][-_KEPT_RUNS:])

    def is_fresh(self, run: CheckRun) -> bool:
        return run in self._fresh

    def _is_usable(self, run: CheckRun) -> bool:
        is_expired = run.is_red and self._started - run.ended > _FAILURES_EXPIRE_SECONDS
        return not is_expired and (run.cases is None or Path(run.cases.file).exists())
