"""`reactor init`."""

from enum import StrEnum
from typing import Annotated

from typer import Option

from reactor.cli import options as o
from reactor.cli.terminal import Terminal
from reactor.workspace import WorkspaceOptions


class ForgeName(StrEnum):
    github = "github"
    gitea = "gitea"
    forgejo = "forgejo"


@o.command(place=("repo", "upstream", "upstream_branch", "remote"), listing="written")
def init(
    terminal: Terminal,
    place: WorkspaceOptions,
    action: Annotated[str | None, Option(metavar="OWNER/REPO@REF", help="Where the workflow finds Reactor.")] = None,
    forge: Annotated[ForgeName | None, Option(help="What the fork is hosted on, if not GitHub.")] = None,
    target: o.Targets = None,
) -> None:
    """Write the fork's settings and its workflow."""
    # It reads workflows, and PyYAML is slow to import.
    from reactor.onboarding.init import initialize, open_workspace

    forge_name = forge.value if forge else None
    workspace = open_workspace(place, terminal.progress, forge_name)
    targets = workspace.target_names(target or ())
    terminal.progress(f"Fetching {', '.join(targets)} and {workspace.upstream.name}")
    written = initialize(workspace, targets, action=action, forge=forge_name)
    for path in written.files:
        terminal.say(f"Wrote {path}", "green")
    for path in written.kept:
        terminal.say(f"Kept {path}, which exists")
    for warning in written.warnings:
        terminal.say(f"Warning: {warning}", "yellow")
    terminal.say("\nWhat only the repository's owner can do:", "bold")
    for number, step in enumerate(written.steps, 1):
        terminal.say(f"  {number}. {step}")
    terminal.document({"written": written.files, "kept": written.kept, "warnings": written.warnings})
