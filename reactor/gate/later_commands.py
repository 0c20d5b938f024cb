"""Finds work in a check's shell line that a failed test keeps from running, or whose own failure it hides."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from reactor.gate.script import Command, flattened

_NAMES_A_REPORT = re.compile(r"[jx]unit|\.xml\b", re.IGNORECASE)
_WELL_KNOWN_RUNNER = re.compile(r"(^|[ /])(py\.?test|ctest|lit|mocha|jest|vitest|mvn|gradlew?|nextest)(?!\S)")
# These test nothing, so nothing is lost when they are left out.
_HOUSEKEEPING = re.compile(
    r"|:|true|echo|printf|cat|cp|mv|rm|mkdir|touch|tee|ls|sed|sleep|head|tail|kill|wait|cd|popd"
    r"|exit|return|set|export|unset|trap|local|for|case|read|break|continue|shift|\d?>.*"
)
_CONDITIONS = ("[", "[[", "test", "grep")


def unreported_work(commands: Sequence[Command], status: int, report: Path) -> Command | None:
    """For a run whose report has a failure: a command whose result is unknown, as `more` in `pytest && more`."""
    runners = [index for index, command in enumerate(commands) if _writes_the_report(command)]
    # The report may be named elsewhere: in the runner's settings, or by a later copy.
    runners = runners or [index for index, command in enumerate(commands) if _may_be_a_runner(command)]
    if not runners:
        return None
    # A runner that left its own file in a folder of reports was reached.
    runner = max((index for index in runners if _left_its_file(commands[index], report)), default=runners[0])
    return (
        _work_after(commands, runner, status)
        or (_work_whose_status_is_added(commands[: runners[0]]) if status else None)
        or unreported_work(commands[runner].inner, status, report)
    )


def _work_after(commands: Sequence[Command], runner: int, status: int) -> Command | None:
    end = runner
    while commands[end].then == "|" and end + 1 < len(commands):
        end += 1
    operator, later = commands[end].then, _same_branch(commands[end + 1 :])
    work = [command for command in later if _is_work(command)]
    gives_up = operator == "||" and any(command.program == "exit" for command in later[:3])
    exits_on_error = operator != "||" and status != 0 and _exits_on_error(commands[:runner])
    if operator == "&&" or commands[runner].words[0] == "if" or gives_up or exits_on_error:
        return next(iter(work), None)
    if status == 0 or _exits_as_the_runner_did(later):
        return None
    return next((command for command in work if not _NAMES_A_REPORT.search(command.text)), None)


def _work_whose_status_is_added(commands: Sequence[Command]) -> Command | None:
    """`lint || status=1` or `lint; status=$?`, before the runner."""
    for command, following in pairwise(commands):
        saves_status = re.fullmatch(r"\w+=.*" if command.then == "||" else r"\w+=\$\?", following.text)
        if saves_status and _is_work(command):
            return command
    return None


def _is_work(command: Command) -> bool:
    tests_a_variable = command.program in _CONDITIONS and re.match(
        r"\S+ \$(\?|\{?\w+\}? )", " ".join(command.arguments)
    )
    return not _HOUSEKEEPING.fullmatch(command.program) and not tests_a_variable


def _candidates(command: Command) -> list[str]:
    return [
        each.text
        for each in flattened([command])
        if _is_work(each) and each.program not in _CONDITIONS and "install" not in each.words
    ]


def _writes_the_report(command: Command) -> bool:
    is_script_that_does = any("REACTOR_JUNIT" in each.text for each in flattened(command.inner))
    return is_script_that_does or any(
        "REACTOR_JUNIT" in text or (_WELL_KNOWN_RUNNER.search(text) and _NAMES_A_REPORT.search(text))
        for text in _candidates(command)
    )


def _may_be_a_runner(command: Command) -> bool:
    return any(_WELL_KNOWN_RUNNER.search(text) or _NAMES_A_REPORT.search(text) for text in _candidates(command))


def _left_its_file(command: Command, report: Path) -> bool:
    named = re.search(r"REACTOR_JUNIT\}?/([\w.-]{1,200})", command.text)
    return named is not None and (report / named[1]).exists()


def _exits_on_error(earlier: Sequence[Command]) -> bool:
    switches = [found[1] for command in earlier if (found := re.match(r"set ([-+])(\w*e|o errexit)", command.text))]
    return switches[-1:] == ["-"]


def _same_branch(commands: Sequence[Command]) -> list[Command]:
    """Without the `else` branches of the `if` that they start in."""
    kept, depth, is_other_branch = [], 0, False
    for command in commands:
        keyword = command.words[0]
        if keyword in ("else", "elif") and depth == 0:
            is_other_branch = True
        elif keyword == "fi":
            is_other_branch &= depth > 0
            depth = max(depth - 1, 0)
        depth += "if" in command.words[:2]
        if not is_other_branch:
            kept.append(command)
    return kept


def _exits_as_the_runner_did(later: Sequence[Command]) -> bool:
    """`runner; status=$?; ...; exit $status`: the owner has chosen not to judge what comes between."""
    saved = re.fullmatch(r"(\w+)=\$\?", later[0].text) if later else None
    if saved is None:
        return False
    uses = [command.text for command in later[1:] if re.search(rf"\b{saved[1]}\b|\bexit\b", command.text)]
    return uses in ([f"exit ${saved[1]}"], [f"exit ${{{saved[1]}}}"])
