"""Options that several commands share."""

from typing import Annotated

from typer import Option

Prs = Annotated[
    list[str] | None, Option("--pr", metavar="N", help="An upstream PR: 10849, #10849, a URL or a comma list. Repeats.")
]
Commits = Annotated[list[str] | None, Option("--commit-hash", metavar="SHA", help="An upstream commit. Repeats.")]
Repo = Annotated[str, Option("--repo", metavar="PATH", help="The fork's clone.")]
Upstream = Annotated[str | None, Option("--upstream", metavar="X", help="OWNER/NAME, a git URL or a path.")]
UpstreamBranch = Annotated[
    str | None, Option("--upstream-branch", metavar="B", help="The branch that changes come from.")
]
Targets = Annotated[list[str] | None, Option("--target", "-t", metavar="B", help="A branch of the fork. Repeats.")]
Remote = Annotated[str | None, Option("--remote", metavar="NAME", help="The fork's remote, if not origin.")]
Config = Annotated[str | None, Option("--config", metavar="FILE", help="Settings, if not .reactor/config.toml.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document, and nothing else, on stdout.")]
DryRun = Annotated[bool, Option("--dry-run", help="Work the result out. Test nothing and publish nothing.")]
NoSubmit = Annotated[bool, Option("--no-submit", help="Leave a local branch. Write nothing to the forge.")]
SkipTests = Annotated[bool, Option("--skip-tests", help="Skip the gate.")]
SkipLint = Annotated[bool, Option("--skip-lint", help="Skip the gate's lint checks.")]
Retest = Annotated[bool, Option("--retest", help="Run the checks even where their results are cached.")]
WithDeps = Annotated[bool, Option("--with-deps", help="Also take the missing prerequisites.")]
Bundle = Annotated[bool, Option("--bundle", help="One PR for all that was asked for.")]
NoResolve = Annotated[bool, Option("--no-resolve", help="No automatic conflict resolution.")]
Force = Annotated[bool, Option("--force", help="Pick even what has landed, or is in an open bundle.")]
Note = Annotated[str | None, Option("--note", metavar="TEXT", help="An extra paragraph for the commit message.")]
Pause = Annotated[bool, Option("--pause", help="Stop at a conflict, for you to resolve and `continue`.")]
