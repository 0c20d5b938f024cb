"""Failures that tell of the machine's state rather than of the code."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from reactor import limits
from reactor.gate.cases import read_failures
from reactor.gate.run import Run
from reactor.isolation.process import end_of

_DISK_FULL = re.compile(r"no space left on device|disk quota exceeded|or disk is full|\bENOSPC\b:", re.IGNORECASE)
_OUTAGE = re.compile(
    r"disk (is )?full|cannot allocate memory|out of memory|MemoryError|too many open files"
    r"|file too large|read-only file system"
    r"|input/output error|resource temporarily unavailable|address already in use|connection (refused|reset|timed out)"
    r"|network is unreachable|temporary failure in name resolution|could not resolve host|service unavailable",
    re.IGNORECASE,
)


def ran_out_of_disk(run: Run, folder: Path) -> bool:
    if not run.is_red:
        return False
    return shutil.disk_usage(folder).free < limits.MIB or any(map(_DISK_FULL.search, _complaints(run)))


def shows_an_outage(run: Run) -> bool:
    return run.is_red and any(map(_OUTAGE.search, _complaints(run)))


def _complaints(run: Run) -> Iterator[str]:
    if run.log:
        yield end_of(Path(run.log), limits.LOG_BYTES)
    if run.cases:
        yield from (f"{case.message}\n{case.text}" for case in read_failures(run.cases))
