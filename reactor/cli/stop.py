"""A run that has stopped for a person, and how to go on."""

import shlex
from typing import Any

from reactor.cli.summary import show_lines, show_result, show_warnings
from reactor.cli.terminal import Terminal
from reactor.engine.pause import Progressed
from reactor.engine.result import Result, commits_json, results_json
from reactor.engine.stop import Stop
from reactor.render.text import one_line, plural, shorten, some


def show_progressed(terminal: Terminal, progressed: Progressed) -> None:
    result, stop = progressed.result, progressed.stop
    if not (stop and result.stop):
        show_result(terminal, result)
    if stop:
        show_stop(terminal, result, stop)
    if progressed.worktree:
        terminal.say(f"\n  cd {shlex.quote(str(progressed.worktree))}", "bold")
        terminal.say("Edit the files there, then run `reactor continue`. To give up, run `reactor abort`.")
        if result.request.policy.leaves_out:
            decisions = ", `--defer TEXT` or `--wont-port TEXT`" if result.request.policy.is_bundle else ""
            terminal.say(f"To leave this pick out: `continue --skip`{decisions}. To hand over: `continue --publish`.")
    worktree = str(progressed.worktree) if progressed.worktree else None
    terminal.document({**results_json([result]), "worktree": worktree, "stop": _stop_json(stop) if stop else None})


def show_stop(terminal: Terminal, result: Result, stop: Stop) -> None:
    pick, request = stop.pick, result.request
    place = f", commit {stop.position} of {stop.total}" if stop.total > 1 and not request.merge else ""
    terminal.say(f"{pick.name} → {request.target}: stopped{place}", "bold red" if pick.conflicts else "bold")
    terminal.say(f"  {shorten(one_line(pick.commit.subject), 90)}")
    files = [f"{conflict.path}: {conflict.kind}" for conflict in pick.conflicts]
    show_lines(terminal, files + [f"{each.path}: {each.action}" for each in pick.resolutions], "    ")
    causes = [f"The fork's side is from {c.sha[:12]} {shorten(c.subject, 70)}" for c in stop.causes[:3]]
    show_lines(terminal, causes, "  ")
    if stop.missing:
        terminal.say(
            f"  It builds on {some((commit.name for commit in stop.missing), 10)}, which {request.target} lacks."
        )
    reasons = [f"{commit.name} is {why}" for commit in stop.missing if (why := stop.reasons.get(commit.sha))]
    show_lines(terminal, reasons, "    ")
    if stop.waiting:
        names = some(commit.name for commit in stop.waiting)
        terminal.say(f"  Waiting on it: {plural(len(stop.waiting), 'later pick')} ({names})")
    terminal.say(f"  Brief: {stop.brief}")
    if result.stop:
        show_warnings(terminal, result)


def _stop_json(stop: Stop) -> dict[str, Any]:
    return {
        "pr": stop.pick.change.pr,
        "sha": stop.pick.commit.sha,
        "position": stop.position,
        "total": stop.total,
        "conflicts": [conflict.path for conflict in stop.pick.conflicts],
        "causes": [commit.sha for commit in stop.causes],
        "needs": commits_json(stop.missing),
        "reasons": {sha: why for sha, why in stop.reasons.items() if why},
        "waiting": commits_json(stop.waiting),
        "brief": str(stop.brief),
    }
