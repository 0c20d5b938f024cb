"""`reactor defer` and `reactor wont-port`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from reactor.cli import options as o
from reactor.cli.terminal import Terminal, session

if TYPE_CHECKING:
    from reactor.backport.decide import Decided


def _command(choice: Literal["defer", "wont-port"], description: str) -> Callable[..., None]:
    def command(
        pr: o.Prs = None,
        commit_hash: o.Commits = None,
        reason: Annotated[str, Option("--reason", metavar="TEXT", help="Why. Needed, except with --undo.")] = "",
        undo: Annotated[bool, Option("--undo", help="Take the decision back.")] = False,
        target: o.Targets = None,
        dry_run: o.DryRun = False,
        no_submit: o.NoSubmit = False,
        repo: o.Repo = ".",
        upstream: o.Upstream = None,
        upstream_branch: o.UpstreamBranch = None,
        remote: o.Remote = None,
        config: o.Config = None,
        json: o.Json = False,
    ) -> None:
        with session(json, "decisions") as terminal:
            from reactor.backport.decide import decide
            from reactor.backport.request import Options, Request
            from reactor.workspace import Workspace, WorkspaceOptions

            options = Options(dry_run, no_submit)
            request = Request(tuple(pr or ()), tuple(commit_hash or ()), targets=tuple(target or ()), options=options)
            workspace = Workspace(WorkspaceOptions(repo, remote, config, upstream, upstream_branch), terminal.progress)
            decisions = decide(workspace, request, "none" if undo else choice, reason)
            terminal.document({"decisions": [show_decision(terminal, decided) for decided in decisions]})

    command.__doc__ = description
    return command


def show_decision(terminal: Terminal, decided: "Decided") -> dict[str, Any]:
    """Shows it, and returns its JSON."""
    from reactor.backport.result import delivery_json
    from reactor.cli.summary import show_delivery

    what = "no decision" if decided.choice == "none" else decided.choice
    terminal.say(f"{decided.change.name} on {decided.target}: {what}{'' if decided.text else ', as before'}", "bold")
    for warning in decided.delivery.warnings:
        terminal.say(f"  Warning: {warning}", "yellow")
    show_delivery(terminal, decided.delivery, decided.branch, decided.text)
    return {
        "target": decided.target,
        "pr": decided.change.pr,
        "sha": decided.change.sha,
        "decision": decided.choice,
        "branch": decided.branch if decided.text else None,
        "commit": decided.delivery.commit,
        "pull_request": delivery_json(decided.delivery),
    }


defer = _command("defer", "Record that an upstream change has to wait.")
wont_port = _command("wont-port", "Record that the fork will never take an upstream change.")
