"""`reactor doctor`."""

import typer
from msgspec import to_builtins

from reactor.cli import options as o
from reactor.cli.terminal import Terminal
from reactor.errors import Exit
from reactor.workspace import WorkspaceOptions

_STYLES = {"ok": "green", "warning": "yellow", "error": "red"}


@o.command(listing="findings")
def doctor(
    terminal: Terminal,
    place: WorkspaceOptions,
    target: o.Targets = None,
) -> None:
    """Check the token, the repository, the settings, the gate and the workflow."""
    # It reads workflows, and PyYAML is slow to import.
    from reactor.onboarding.doctor.examine import SETTINGS, examine
    from reactor.onboarding.doctor.finding import Level

    findings = examine(place, terminal.progress, target or ())
    for finding in findings:
        terminal.say(f"{finding.level:<8}{finding.subject}: {finding.message}", _STYLES[finding.level])
        if finding.remedy:
            terminal.say(f"{'':<8}{finding.remedy}")
    terminal.document({"findings": to_builtins(findings)})
    errors = {finding.subject for finding in findings if finding.level is Level.ERROR}
    raise typer.Exit(Exit.BAD_CALL if SETTINGS.name in errors else Exit.FAILED if errors else Exit.DONE)
