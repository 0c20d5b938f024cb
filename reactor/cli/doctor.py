"""`reactor doctor`."""

import typer
from msgspec import to_builtins

from reactor.cli import options as o
from reactor.cli.terminal import session
from reactor.errors import Exit
from reactor.workspace import WorkspaceOptions

_STYLES = {"ok": "green", "warning": "yellow", "error": "red"}


def doctor(
    target: o.Targets = None,
    repo: o.Repo = ".",
    upstream: o.Upstream = None,
    upstream_branch: o.UpstreamBranch = None,
    remote: o.Remote = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Check the token, the repository, the settings, the gate and the workflow."""
    with session(json, "findings") as terminal:
        # It reads workflows, and PyYAML is slow to import.
        from reactor.onboarding.doctor.examine import SETTINGS, examine
        from reactor.onboarding.doctor.finding import Level

        findings = examine(
            WorkspaceOptions(repo, remote, config, upstream, upstream_branch), terminal.progress, target or ()
        )
        for finding in findings:
            terminal.say(f"{finding.level:<8}{finding.subject}: {finding.message}", _STYLES[finding.level])
            if finding.remedy:
                terminal.say(f"{'':<8}{finding.remedy}")
        terminal.document({"findings": to_builtins(findings)})
        errors = {finding.subject for finding in findings if finding.level is Level.ERROR}
        raise typer.Exit(Exit.BAD_CALL if SETTINGS.name in errors else Exit.FAILED if errors else Exit.DONE)
