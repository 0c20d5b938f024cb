"""Runs every examination. One that fails does not stop the others."""

from collections.abc import Callable, Iterator, Sequence

from reactor.errors import ReactorError
from reactor.git.repo import Repo
from reactor.ledger.ledger import Ledger
from reactor.model import Progress
from reactor.onboarding.ci_jobs import ForkCi, read_ci
from reactor.onboarding.doctor.finding import Finding, Subject
from reactor.onboarding.doctor.forge import TOKEN, examine_forge
from reactor.onboarding.doctor.gate import CI, GATE, examine_ci, examine_gate
from reactor.onboarding.doctor.workflow import WORKFLOW, examine_workflow
from reactor.publish.sample import render_samples
from reactor.remotes.fork import BRANCH_PREFIX
from reactor.resolve.resolvers import check_model
from reactor.settings.schema import Resolver
from reactor.workspace import Workspace, WorkspaceOptions

GIT = Subject("git")
SET_UP = Subject("set-up")
SETTINGS = Subject("settings")
REMOTES = Subject("remotes")
TEMPLATES = Subject("templates")
MODEL = Subject("model")


def examine(options: WorkspaceOptions, progress: Progress, chosen_targets: Sequence[str]) -> list[Finding]:
    try:
        workspace = Workspace(options, progress)
    except ReactorError as error:
        return [(SETTINGS if error.code in ("settings", "limit") else SET_UP).failure(error)]
    fork, settings = workspace.fork, workspace.settings

    # These can fail, and so are called inside the examinations that need them.
    def targets() -> list[str]:
        return workspace.targets(chosen_targets)

    def ci() -> ForkCi:
        return read_ci(fork, targets() if settings.tests.ci else (), is_github=settings.forge == "github")

    examinations: dict[Subject, Callable[[], Iterator[Finding]]] = {
        TOKEN: lambda: examine_forge(fork, settings, merges_upstream=_merges_upstream(workspace, chosen_targets)),
        REMOTES: lambda: _remotes(workspace, targets()),
        TEMPLATES: lambda: _templates(workspace, targets()[0]),
        GATE: lambda: examine_gate(workspace.gate_setup, settings.tests, fork, targets()),
        CI: lambda: examine_ci(settings.tests, ci(), fork, targets()),
        MODEL: lambda: _model(settings.resolver),
        WORKFLOW: lambda: examine_workflow(fork, settings, ci(), workspace.upstream.address),
    }
    findings = [GIT.ok(f"version {'.'.join(map(str, workspace.repo.git_version))}"), SETTINGS.ok("they are valid")]
    for subject, examination in examinations.items():
        try:
            findings.extend(examination())
        except ReactorError as error:
            # An unreadable fork stops most of them alike.
            if all(finding.message != error.cause for finding in findings):
                findings.append(subject.failure(error))
    return findings


def _merges_upstream(workspace: Workspace, chosen_targets: Sequence[str]) -> bool:
    try:
        tips = [workspace.fork.tip(target) for target in workspace.targets(chosen_targets)]
        return any(_has_merged(workspace.repo, tip, workspace.upstream.tip) for tip in tips)
    except ReactorError:
        return False  # The examination of the remotes reports it.


def _has_merged(repo: Repo, target: str, upstream: str) -> bool:
    """Whether the newest commit that they share came in through a merge, and not with the forking itself."""
    base = repo.merge_base(target, upstream)
    own_line = repo.shas("--first-parent", target, f"^{upstream}")
    return bool(own_line) and base is not None and repo.find(f"{own_line[-1]}^") != base


def _remotes(workspace: Workspace, targets: Sequence[str]) -> Iterator[Finding]:
    fork, upstream = workspace.fork, workspace.upstream
    for target in targets:
        base = Ledger(fork, workspace.source(), target).base
        yield REMOTES.ok(f"{target} left {upstream.name} ({upstream.branch}) at {base[:12]}")
    if fork.transport:
        fork.transport.push(f"{BRANCH_PREFIX}{targets[0]}/doctor", fork.tip(targets[0]), None, rehearse=True)
        yield REMOTES.ok(f"{fork.remote} accepts a push (tried with --dry-run)")


def _templates(workspace: Workspace, target: str) -> Iterator[Finding]:
    """Renders and signs a sample commit, which no ref points to."""
    for name in workspace.templates.replacements:
        workspace.templates.check(name)
    tip, message = workspace.fork.tip(target), workspace.settings.message
    render_samples(workspace.source(), workspace.templates, message, workspace.committer, target, tip)
    yield TEMPLATES.ok(f"a sample commit and PR were written ({len(workspace.templates.replacements)} replaced)")


def _model(resolver: Resolver) -> Iterator[Finding]:
    if resolver.model:
        check_model(resolver)
        yield MODEL.ok(f"{resolver.model} has its libraries and a key (no request was made)")
