"""`reactor event` and `reactor poll`."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from typer import Option

from reactor.actions import phases
from reactor.actions.comments import commands_of
from reactor.actions.handling import Handled, handle
from reactor.actions.runner import Event, add_summary, read_event, set_outputs
from reactor.cli import options as o
from reactor.cli.summary import show_result, show_tests
from reactor.cli.terminal import Terminal
from reactor.engine.engine import Engine
from reactor.engine.result import error_json, results_json
from reactor.engine.run import Tools
from reactor.errors import UsageError
from reactor.plan.request import Options
from reactor.render.text import one_line, some
from reactor.resolve.resolution import ResolvedBy
from reactor.status.agenda import Agenda, Mention, agenda_json
from reactor.status.lag import day
from reactor.workspace import Workspace, WorkspaceOptions

SkipCommand = Annotated[bool, Option("--skip-resolver-command", help="Run neither resolver.command nor the fixups.")]
SkipModel = Annotated[bool, Option("--skip-model", help="Do not ask resolver.model.")]
_COMMANDS = frozenset((ResolvedBy.COMMAND, ResolvedBy.FIXUP))
_MODEL = frozenset((ResolvedBy.MODEL,))


class Phase(StrEnum):
    ALL = "all"
    PLAN = "plan"
    RESOLVE = "resolve"
    MODEL = "model"
    TEST = "test"
    PUBLISH = "publish"


@o.command(*o.TESTING, "no_resolve")
def event(
    terminal: Terminal,
    place: WorkspaceOptions,
    options: Options,
    phase: Annotated[Phase, Option(help="One part of the work, for a workflow of several jobs.")] = Phase.ALL,
    work: Annotated[Path, Option(metavar="DIR", help="The folder that the phases share.")] = Path("reactor-work"),
    job: Annotated[int, Option(metavar="N", help="Which of the plan's jobs to test.")] = 0,
    plan_digest: Annotated[str | None, Option(metavar="HEX", help="As the plan phase gave it.")] = None,
    resolutions_digest: Annotated[
        str | None, Option(metavar="HEX", help="As the last resolving phase gave it.")
    ] = None,
    skip_resolver_command: SkipCommand = False,
    skip_model: SkipModel = False,
    target: o.Targets = None,
) -> None:
    """Handle the event that GITHUB_EVENT_NAME and GITHUB_EVENT_PATH name."""
    progress = terminal.progress
    folder = phases.Folder(work, plan_digest, resolutions_digest)
    handled, outputs = Handled(), dict[str, object]()
    if phase in (Phase.RESOLVE, Phase.MODEL):
        outputs = phases.resolve_phase(place, progress, folder, _MODEL if phase == Phase.MODEL else _COMMANDS)
    elif phase == Phase.TEST:
        show_tests(terminal, phases.test_phase(place, progress, folder, job))
    elif phase == Phase.PUBLISH:
        handled = phases.publish_phase(place, progress, folder, options)
    elif (happened := read_event()).name == "issue_comment" and not commands_of(happened):
        terminal.say("The comment holds no command.")
    elif (workspace := Workspace(place, progress)).settings.forge != "github":
        raise UsageError("event", "Events are for a fork on GitHub.", remedy="Run `reactor poll` on a schedule.")
    elif phase == Phase.PLAN:
        handled, outputs = phases.plan_phase(workspace, happened, target or (), options, folder)
    else:
        handled = handle(Engine(workspace, _tools(skip_resolver_command, skip_model)), happened, target or (), options)
    _finish(terminal, handled, outputs)


@o.command(*o.TESTING, "no_resolve")
def poll(
    terminal: Terminal,
    place: WorkspaceOptions,
    options: Options,
    skip_resolver_command: SkipCommand = False,
    skip_model: SkipModel = False,
    target: o.Targets = None,
) -> None:
    """Do what a scheduled run does: read CI's verdicts, look after open PRs, and open the next ones."""
    workspace = Workspace(place, terminal.progress)
    engine = Engine(workspace, _tools(skip_resolver_command, skip_model))
    handled = handle(engine, Event("schedule", {}), target or (), options)
    if not (
        handled.results or handled.work.remarks or handled.errors or any(each.concerns for each in handled.agendas)
    ):
        terminal.say("Nothing to do.")
    _finish(terminal, handled, {})


def _tools(skip_resolver_command: bool, skip_model: bool) -> Tools:
    tools = Tools().here
    if skip_resolver_command:
        tools -= _COMMANDS
    if skip_model:
        tools -= _MODEL
    return Tools(here=tools)


def _finish(terminal: Terminal, handled: Handled, outputs: dict[str, object]) -> NoReturn:
    for result in handled.results:
        show_result(terminal, result)
    for remark in handled.work.remarks:
        terminal.say(remark)
    for error in handled.errors:
        terminal.say(f"error: {error.message}", "red")
    for agenda in handled.agendas:
        _show_agenda(terminal, agenda)
    document = results_json(handled.results)
    document["error"] = document["error"] or error_json(next(iter(handled.errors), None))
    pulls = [result.delivery.pull.number for result in handled.results if result.delivery.pull]
    brief = [
        {key: each[key] for key in ("target", "outcome", "branch", "pull_request")} for each in document["results"]
    ]
    set_outputs({**outputs, "pull-requests": pulls, "results": brief})
    add_summary(handled.text)
    concerns = [concern for agenda in handled.agendas for concern in agenda_json(agenda)]
    terminal.document({**document, "remarks": handled.work.remarks, "needs_a_person": concerns, "outputs": outputs})
    raise typer.Exit(handled.exit)


def _show_agenda(terminal: Terminal, agenda: Agenda) -> None:
    def names(commits: Sequence[Mention]) -> str:
        return ", ".join(commit.name for commit in commits)

    if agenda.concerns:
        terminal.say(f"\nNeeds a person on {agenda.target}. {agenda.lag}".rstrip(), "bold")
    for concern in agenda.concerns:
        subject = concern.commits[0].subject if len(concern.commits) == 1 else ""
        pull = f"(PR {concern.pull_number})" if concern.pull_number else ""
        about = " ".join(filter(None, (names(concern.commits) or concern.pull_title, subject, pull)))
        terminal.say(one_line(f"  {concern.urgency:<9}{day(concern.date)} {about}"), "yellow")
        authors = f" The fork's side is by {one_line(some(concern.authors, 3))}." if concern.authors else ""
        held = f" It holds up {names(concern.holds_up)}." if concern.holds_up else ""
        terminal.say(f"    {concern.what}{authors}{held}")
        terminal.say(f"    {concern.command}", "cyan")
    if agenda.queued and agenda.limits:
        limits = " and ".join(f"watch.{name}" for name in agenda.limits)
        terminal.say(f"Still to come: {names(agenda.queued)}. The limit of {limits} is reached.")
