"""Reads a JUnit XML report."""

from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from reactor import limits

Status = Literal["passed", "skipped", "failed"]
_SEVERITY: tuple[Status, ...] = ("skipped", "passed", "failed")
_KEPT_DETAIL = 1500


class Case(Struct, frozen=True, array_like=True):
    status: Status
    detail: str = ""


class UnreadableReportError(Exception):
    pass


def read_report(path: Path) -> dict[str, Case]:
    from junitparser import JUnitXml

    if not path.is_file():
        raise UnreadableReportError("its JUnit report is not a file")
    if path.stat().st_size > limits.REPORT_BYTES:
        raise UnreadableReportError(f"its JUnit report is over the limit of {limits.REPORT_BYTES // limits.MIB} MiB")
    try:
        tests = [test for suite in JUnitXml.fromfile(str(path)) for test in suite]
    except Exception as error:  # The kind depends on which XML parser is installed.
        raise UnreadableReportError(f"its JUnit report cannot be read ({error})") from error
    cases: dict[str, Case] = {}
    for test in tests:
        name, case = "::".join(filter(None, (test.classname, test.name))), _case(test)
        # Of two tests with one name, a failure must not be hidden by the other.
        cases[name] = max(cases.get(name, case), case, key=lambda each: _SEVERITY.index(each.status))
    return cases


def _case(test: Any) -> Case:
    from junitparser import Skipped

    problems = [result for result in test.result if not isinstance(result, Skipped)]
    if not problems:
        return Case("skipped" if test.result else "passed")
    message, text = (problems[0].message or "")[:300], (problems[0].text or "")[-_KEPT_DETAIL:]
    return Case("failed", text if message in text else f"{message}\n{text}")
