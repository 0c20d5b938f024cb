"""Finds out whether a run stopped before its end, so that its report leaves tests out.

A known failure that stops the run does so on both sides, and the two reports then agree. So the
evidence has to come from elsewhere: the runner's output, its options, and the commands after it.
"""

import glob
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from reactor.gate.cases import read_cases, read_failures
from reactor.gate.later_commands import unreported_work
from reactor.gate.run import Cases
from reactor.gate.script import Command, flattened, read_small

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
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FAILURE_LIMIT = re.compile(
    r"(?<![\w-])(?:--?(?:maxfail|max-fail(?:ures)?|bail|abortx?|exitfirst|stepwise|stop-on-(?:failure|error|defect)"
    r"|fail-?fast|gtest_fail_fast|gtest_break_on_failure)|GTEST_FAIL_FAST|-D\S*skipAfterFailureCount)"
    r"(?:[= ](\d{1,9}|false|all))?(?![\w-])"
)
# Options and defaults that mean "stop at the first failure" only for one runner.
_STOPS_AT_ONCE = re.compile(
    r"(?:py\.?test|addopts|PYTEST_ADDOPTS)\b.*[ =](?:-[qvsl]*x[a-zA-Z]*|--sw)(?!\S)"
    r"|mocha\b.* -b(?!\S)"
    r"|(?:unittest|xmlrunner)\b.* -f(?!\S)"
    r"|(?:cargo test|cargo \S+ test)\b(?!.*--no-fail-fast)"
    r"|(?:^|[ /])gradlew? (?!.*--continue)"
)
_RUNNER_SETTINGS = {
    "mocha": (".mocharc.*", "package.json"),
    "jest": ("jest.config.*", "package.json"),
    "pytest": ("pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini"),
}


def why_cut_short(
    *, commands: Sequence[Command], variables: Mapping[str, str], status: int, cases: Cases, log: Path, report: Path
) -> str | None:
    if notice := _stop_notice(log):
        return f"the runner says: {notice}"
    if cases.is_incomplete:
        return "its report counts tests that did not run"
    if not cases.failed:
        return None
    if option := _reached_limit(flattened(commands), variables, cases.failed):
        return f"`{option}` stops it at a failure"
    if any("\npanic: " in f"\n{case.text}" for case in read_failures(cases)):
        return "a panic ended the tests of a Go package"
    if left_out := _later_test_file(cases, commands):
        return f"it ended at a failure, before {left_out}"
    if command := unreported_work(commands, status, report):
        return f"the failed tests stop `{command.text[:100]}` or hide its result; make it a check of its own"
    return None


def _stop_notice(log: Path) -> str | None:
    progress = None
    with log.open(encoding="utf-8", errors="replace") as lines:
        for coloured in lines:
            line = _COLOUR.sub("", coloured[:1000])
            if notice := _STOP_NOTICE.match(line):
                return notice[0].strip("! ")[:200]
            progress = _CTEST_PROGRESS.match(line) or progress
    if progress and int(progress[1]) < int(progress[2]):
        return f"{progress[1]} of {progress[2]} tests ran"
    return None


def _reached_limit(commands: Sequence[Command], variables: Mapping[str, str], failures: int) -> str | None:
    """The option that makes the runner give up after as many failures as there are."""
    lines = [command.text for command in commands if command.program != "git"]
    lines += [f"{name}={variables[name]}" for name in ("PYTEST_ADDOPTS", "LIT_OPTS", "GOFLAGS") if name in variables]
    for command in commands:
        if not any(_FAILURE_LIMIT.finditer(command.text)):  # The command line overrides the settings.
            lines += _configured_options(command)
    for line in lines:
        if limits := list(_FAILURE_LIMIT.finditer(line)):
            limit = limits[-1][1] or "1"
            if limit.isdecimal() and 0 < int(limit) <= failures:
                return limits[-1][0]
        elif found := _STOPS_AT_ONCE.search(line):
            return found[0].split()[-1] if " -" in found[0] else found[0].strip(" /")
    return None


def _configured_options(command: Command) -> list[str]:
    options = []
    for runner, patterns in _RUNNER_SETTINGS.items():
        if runner in command.text:
            named = [command.folder / word for word in re.findall(r"--config[= ](\S+)", command.text)]
            for file in named or (file for pattern in patterns for file in command.folder.glob(pattern)):
                text = read_small(file)
                for value in re.findall(r"""\bbail["']?\s*:\s*(true|\d+)""", text):
                    options.append("--bail" if value == "true" else f"--bail={value}")
                options += [re.sub(r"""["',\[\]]""", " ", line) for line in re.findall(r"(?m)^addopts\b.*", text)]
    return options


def _later_test_file(cases: Cases, commands: Sequence[Command]) -> str | None:
    """For a runner that loops over `folder/*` and gives no other sign: a file after the one that it ended at."""
    if cases.final_failure is None:
        return None
    last = cases.final_failure.rpartition("::")[2].rpartition("/")[2]
    for loop in (command for command in flattened(commands) if command.program == "for"):
        for pattern in (word for word in loop.arguments[3:] if re.fullmatch(r"[\w./-]*\*[\w.-]*", word)):
            files = sorted(glob.glob(pattern, root_dir=loop.folder))  # noqa: PTH207 - as the shell does, without dotfiles
            if any(last in (Path(file).name, Path(file).stem) for file in files[:-1]):
                listed = {case.name.rpartition("::")[2].rpartition("/")[2] for case in read_cases(cases)}
                if listed.isdisjoint((Path(files[-1]).name, Path(files[-1]).stem)):
                    return files[-1]
    return None
