"""`reactor event`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reactor.cli import options as o
from reactor.cli.terminal import Terminal, session

if TYPE_CHECKING:
    from reactor.actions.handling import Handled


class Phase(StrEnum):
    all = "all"
    plan = "plan"
    resolve = "resolve"
    test = "test"
    publish = "publish"


def event(
    phase: Annotated[Phase, typer.Option(help="One part of the work, for a workflow of several jobs.")] = Phase.all,
    work: Annotated[Path, typer.Option(metavar="DIR", help="The folder that the phases share.")] = Path("reactor-work"),
    job: Annotated[int, typer.Option(metavar="N", help="Which of the plan's jobs to test.")] = 0,
    plan_digest: Annotated[str | None, typer.Option(metavar="HEX", help="As the plan phase gave it.")] = None,
    resolutions_digest: Annotated[str | None, typer.Option(metavar="HEX", help="As the resolve phase gave it.")] = None,
    skip_resolver_command: Annotated[bool, typer.Option("--skip-resolver-command", help="Do not run it.")] = False,
    target: o.Targets = None,
    dry_run: o.DryRun = False,
    no_submit: o.NoSubmit = False,
    skip_tests: o.SkipTests = False,
    skip_lint: o.SkipLint = False,
    no_resolve: o.NoResolve = False,
    repo: o.Repo = ".",
    upstream: o.Upstream = None,
    upstream_branch: o.UpstreamBranch = None,
    remote: o.Remote = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Handle the event that GITHUB_EVENT_NAME and GITHUB_EVENT_PATH name."""
    with session(json) as terminal:
        from reactor.actions import handling, phases
        from reactor.actions.comments import commands_of
        from reactor.actions.payload import read_event
        from reactor.actions.runner import set_outputs
        from reactor.backport.request import Options, Request
        from reactor.cli.summary import show_tests
        from reactor.workspace import Workspace, WorkspaceOptions

        place, progress = WorkspaceOptions(repo, remote, config, upstream, upstream_branch), terminal.progress
        options = Options(dry_run, no_submit, skip_tests, skip_lint, resolve=not no_resolve)
        asked = Request(targets=tuple(target or ()), options=options)
        folder = phases.Folder(work, plan_digest, resolutions_digest)
        handled, outputs = handling.Handled(), dict[str, object]()
        if phase == Phase.resolve:
            outputs = phases.resolve_phase(place, progress, folder)
        elif phase == Phase.test:
            show_tests(terminal, phases.test_phase(place, progress, folder, job).report)
        elif phase == Phase.publish:
            handled = phases.publish_phase(place, progress, folder, asked)
        elif (happened := read_event()).name == "issue_comment" and not commands_of(happened):
            terminal.say("The comment holds no command.")
        elif phase == Phase.plan:
            handled, outputs = phases.plan_phase(Workspace(place, progress), happened, asked, folder)
        else:
            handled = handling.handle(
                Workspace(place, progress), happened, asked, use_command=not skip_resolver_command
            )
        set_outputs(outputs)
        _show(terminal, handled, outputs)
        raise typer.Exit(handled.exit)


def _show(terminal: Terminal, handled: "Handled", outputs: dict[str, object]) -> None:
    from reactor.actions.runner import add_summary, set_outputs
    from reactor.backport.result import error_json, results_json
    from reactor.cli.summary import show_result

    for result in handled.results:
        show_result(terminal, result)
    for remark in handled.work.remarks:
        terminal.say(remark)
    for error in handled.errors:
        terminal.say(f"error: {error.message}", "red")
    document = results_json(handled.results)
    document["error"] = document["error"] or error_json(next(iter(handled.errors), None))
    pulls = [result.delivery.pull.number for result in handled.results if result.delivery.pull]
    brief = [
        {key: each[key] for key in ("target", "outcome", "branch", "pull_request")} for each in document["results"]
    ]
    set_outputs({"pull-requests": pulls, "results": brief})
    add_summary(handled.text)
    terminal.document({**document, "remarks": handled.work.remarks, "outputs": outputs})
