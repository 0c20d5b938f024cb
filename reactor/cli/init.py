"""`reactor init`."""

from typing import Annotated

from typer import Option

from reactor.cli import options as o
from reactor.cli.terminal import session


def init(
    action: Annotated[str | None, Option(metavar="OWNER/REPO@REF", help="Where the workflow finds Reactor.")] = None,
    target: o.Targets = None,
    repo: o.Repo = ".",
    upstream: o.Upstream = None,
    upstream_branch: o.UpstreamBranch = None,
    remote: o.Remote = None,
    json: o.Json = False,
) -> None:
    """Write the fork's settings and its workflow."""
    with session(json, "written") as terminal:
        from reactor.backport.plan import fetched_targets
        from reactor.onboarding.init import OWNER_STEPS, initialize
        from reactor.workspace import Workspace, WorkspaceOptions

        workspace = Workspace(WorkspaceOptions(repo, remote, None, upstream, upstream_branch), terminal.progress)
        written = initialize(workspace, fetched_targets(workspace, target or ()), action)
        for path in written.files:
            terminal.say(f"Wrote {path}", "green")
        for path in written.kept:
            terminal.say(f"Kept {path}, which exists")
        for warning in written.warnings:
            terminal.say(f"Warning: {warning}", "yellow")
        terminal.say("\nWhat only the repository's owner can do:", "bold")
        for number, step in enumerate((*OWNER_STEPS, "Run `reactor doctor`."), 1):
            terminal.say(f"  {number}. {step}")
        terminal.document({"written": written.files, "kept": written.kept, "warnings": written.warnings})
