"""Checks the set-up, and gives a remedy for each finding. It changes nothing."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from reactor.backport.job import Job, branch_name
from reactor.backport.message import write_commits
from reactor.backport.pick import Pick, Series
from reactor.backport.pull_text import pull_text
from reactor.backport.request import Options
from reactor.errors import ReactorError
from reactor.gate.gate import has_checks
from reactor.gate.report import Report
from reactor.gate.triton import triton_root
from reactor.gate.wheel import choose_wheel
from reactor.ledger.ledger import Ledger
from reactor.model import Change, Progress
from reactor.onboarding.init import WORKFLOW_PATH
from reactor.workspace import Workspace, WorkspaceOptions

_SHELL_WORDS = ("cd", "if", "for", "while", "set", "export", "source", "exec", "exit", "case", "trap", "ulimit")


class Finding(Struct, frozen=True):
    subject: str
    level: Literal["ok", "warning", "error"]
    message: str
    remedy: str | None = None
    code: str | None = None


def examine(place: WorkspaceOptions, progress: Progress, targets: Sequence[str]) -> list[Finding]:
    try:
        workspace = Workspace(place, progress)
    except ReactorError as error:
        return [_failure("settings" if error.code in ("settings", "limit") else "set-up", error)]
    findings = [
        Finding("git", "ok", f"version {'.'.join(map(str, workspace.repo.git_version))}"),
        Finding("settings", "ok", "they are valid"),
    ]
    examinations: dict[str, Callable[[Workspace, Sequence[str]], Iterator[Finding]]] = {
        "token": _token,
        "remotes": _remotes,
        "templates": _templates,
        "gate": _gate,
        "workflow": _workflow,
    }
    for subject, examination in examinations.items():
        try:
            findings.extend(examination(workspace, targets))
        except ReactorError as error:
            findings.append(_failure(subject, error))
    return findings


def _failure(subject: str, error: ReactorError) -> Finding:
    """Every error ends with its next step."""
    *cause, remedy = re.split(r"(?<=[.?])\s+(?=[A-Z`])|\n(?=[A-Z][^\n]*$)", error.message)
    return Finding(subject, "error", " ".join(cause) or remedy, remedy if cause else "Mend that.", error.code)


def _token(workspace: Workspace, targets: Sequence[str]) -> Iterator[Finding]:
    fork = workspace.fork
    if fork.project is None or not fork.project.is_on_our_server:
        remedy = "If it is on GitHub, set GITHUB_SERVER_URL, or `fork` in the settings."
        yield Finding("token", "warning", "The fork is not on GitHub, so PRs are printed, not opened.", remedy)
    elif fork.forge is None:
        yield Finding("token", "error", "There is no token.", "Set GITHUB_TOKEN, or run `gh auth login`.")
    else:
        rights = "Give it write access to contents, pull requests, issues and commit statuses."
        about = fork.forge.about()
        # The tokens of Apps and workflows are told nothing true here.
        if fork.forge.own_login() and not about.get("permissions", {}).get("push"):
            yield Finding("token", "error", f"The token may not push to {fork.forge.slug}.", rights)
        else:
            fork.forge.open_pull_from(branch_name("doctor", "probe"))
            yield Finding("token", "ok", f"it reads {fork.forge.slug} and its PRs")
        if workspace.settings.pull_request.auto_merge != "no" and about.get("allow_auto_merge") is False:
            yield Finding("token", "warning", "Auto-merge is off.", 'Tick "Allow auto-merge" in Settings > General.')


def _remotes(workspace: Workspace, targets: Sequence[str]) -> Iterator[Finding]:
    for target in workspace.targets(targets):
        ledger = Ledger(workspace.fork, workspace.source(), target)
        start = ledger.base[:12]
        yield Finding(
            "remotes", "ok", f"{target} left {workspace.upstream.name} ({workspace.upstream.branch}) at {start}"
        )
    if workspace.fork.transport:
        workspace.fork.transport.push(branch_name(target, "doctor"), ledger.tip, None, rehearse=True)
        yield Finding("remotes", "ok", f"{workspace.fork.remote} accepts a push (tried with --dry-run)")


def _templates(workspace: Workspace, targets: Sequence[str]) -> Iterator[Finding]:
    """Renders and signs a sample commit, which no ref points to."""
    for name in workspace.templates.replacements:
        workspace.templates.check(name)
    target = workspace.targets(targets)[0]
    commit = workspace.repo.commit(workspace.fork.tip(target))
    change = Change((commit,), 1)
    job = Job(target, commit.sha, commit.tree, "", (change,), Options())
    series = Series((Pick(change, commit, "clean", commit.tree, commit.tree, is_taken=True),), commit.tree)
    write_commits(workspace, job, series)
    pull_text(workspace, job, series, Report("skipped"), (), draft=False)
    yield Finding(
        "templates", "ok", f"a sample commit and PR were written ({len(workspace.templates.replacements)} replaced)"
    )


def _gate(workspace: Workspace, targets: Sequence[str]) -> Iterator[Finding]:
    tests = workspace.settings.tests
    for check in tests.checks:
        program = re.match(r"([\w-]+)(?:\s|$)", check.run)
        if program and not tests.install and program[1] not in _SHELL_WORDS and not shutil.which(program[1]):
            remedy = "Install it, or list its package in tests.install."
            yield Finding("gate", "warning", f"The check {check.name} runs {program[1]}, which is not on PATH.", remedy)
        elif check.kind == "test" and "REACTOR_JUNIT" not in check.run:
            remedy = "Have it write JUnit XML to $REACTOR_JUNIT, so that a red base does not hide the pick's result."
            yield Finding("gate", "warning", f"The check {check.name} seems to be judged by its exit status.", remedy)
        else:
            yield Finding("gate", "ok", f"the check {check.name} is set")
    for target in workspace.targets(targets):
        tip = workspace.fork.tip(target)
        if not has_checks(workspace.gate_setup, tip):
            yield Finding(
                "gate", "warning", f"Nothing tests picks for {target}.", "Add [[tests.checks]] to the settings."
            )
        elif (root := triton_root(workspace.gate_setup, tip)) is not None:
            wheel = choose_wheel(workspace.gate_setup, root, tip)
            if not wheel.doubt:
                yield Finding("gate", "ok", f"Python picks for {target} are tested over a matching wheel")
            if not tests.build:
                untested = (
                    f"No wheel is known to match {target}: {wheel.doubt}."
                    if wheel.doubt
                    else "Native picks are not tested."
                )
                yield Finding("gate", "warning", untested, "Set tests.build to the fork's build command.")


def _workflow(workspace: Workspace, targets: Sequence[str]) -> Iterator[Finding]:
    repo = workspace.repo
    workflows = repo.files(workspace.fork.tip(workspace.fork.default_branch), ".github/workflows").values()
    if any(b"reactor" in repo.content(blob).lower() for blob in workflows):
        yield Finding("workflow", "ok", "a workflow on the default branch names Reactor")
    else:
        remedy = f"For schedules and slash commands, run `reactor init`, and push {WORKFLOW_PATH}."
        yield Finding("workflow", "warning", "No workflow on the default branch runs Reactor.", remedy)
