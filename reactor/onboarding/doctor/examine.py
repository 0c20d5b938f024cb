"""Runs every examination. One that fails does not stop the others."""

from collections.abc import Callable, Iterator, Sequence

from reactor.errors import ReactorError
from reactor.git.repo import Repo
from reactor.ledger.ledger import Ledger
from reactor.model import Branch, CommitId, Progress
from reactor.onboarding.ci_jobs import ForkCi, read_ci
from reactor.onboarding.doctor.finding import Finding, Subject
from reactor.onboarding.doctor.forge import TOKEN, examine_forge
from reactor.onboarding.doctor.gate import CI, GATE, examine_ci, examine_gate
from reactor.onboarding.doctor.rules import RULES, examine_rules
from reactor.onboarding.doctor.workflow import WORKFLOW, examine_workflow
from reactor.pulls.sample import render_samples
from reactor.remotes.fork import BRANCH_PREFIX
from reactor.resolve.resolvers import check_model
from reactor.settings.schema import Settings
from reactor.workspace import Target, Workspace, WorkspaceOptions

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
    findings = [GIT.ok(f"version {'.'.join(map(str, workspace.repo.git_version))}"), SETTINGS.ok("they are valid")]
    for subject, examination in _EXAMINATIONS.items():
        try:
            findings.extend(examination(workspace, chosen_targets))
        except ReactorError as error:
            # An unreadable fork stops most of them alike.
            if all(finding.message != error.cause for finding in findings):
                findings.append(subject.failure(error))
    # Targets that share a setting share its findings.
    return list(dict.fromkeys(findings))


def _groups(workspace: Workspace, chosen: Sequence[str]) -> list[tuple[Settings, list[Branch]]]:
    """The targets, grouped by their settings."""
    names = workspace.target_names(chosen)
    groups = [[name for name in names if name not in workspace.settings.target]]
    groups += ([name] for name in names if name in workspace.settings.target)
    return [(workspace.settings.for_target(group[0]), group) for group in groups if group]


def _ci_of(workspace: Workspace, settings: Settings, names: Sequence[Branch]) -> ForkCi:
    return read_ci(workspace.fork, names if settings.tests.ci else (), is_github=settings.forge == "github")


def _forge(workspace: Workspace, chosen: Sequence[str]) -> Iterator[Finding]:
    try:
        groups = [
            (settings, any(_merges_upstream(workspace.target(name)) for name in names))
            for settings, names in _groups(workspace, chosen)
        ]
    except ReactorError:
        groups = [(workspace.settings, False)]  # The examination of the remotes reports it.
    for settings, merges_upstream in groups:
        yield from examine_forge(workspace.fork, settings, merges_upstream=merges_upstream)


def _rules(workspace: Workspace, chosen: Sequence[str]) -> Iterator[Finding]:
    if forge := workspace.fork.forge:
        for name in workspace.target_names(chosen):
            own = forge.rules(Branch(f"{BRANCH_PREFIX}{name}/pr-1")) if forge.head_slug == forge.slug else frozenset()
            settings = workspace.settings.for_target(name)
            yield from examine_rules(name, forge.rules(name), own, settings, signs=workspace.committer.signs)


def _gate(workspace: Workspace, chosen: Sequence[str]) -> Iterator[Finding]:
    for name in workspace.target_names(chosen):
        yield from examine_gate(workspace.gate_setup(workspace.target(name)), name)


def _ci(workspace: Workspace, chosen: Sequence[str]) -> Iterator[Finding]:
    for settings, names in _groups(workspace, chosen):
        yield from examine_ci(settings.tests, _ci_of(workspace, settings, names), workspace.fork, names)


def _workflow(workspace: Workspace, chosen: Sequence[str]) -> Iterator[Finding]:
    for settings, names in _groups(workspace, chosen):
        ci = _ci_of(workspace, settings, names)
        yield from examine_workflow(workspace.fork, settings, ci, workspace.upstream.address)


def _merges_upstream(target: Target) -> bool:
    return _has_merged(target.fork.repo, target.fork.tip(target.name), target.source.upstream.tip)


def _has_merged(repo: Repo, target: CommitId, upstream: CommitId) -> bool:
    """Whether the newest commit that they share came in through a merge, and not with the forking itself."""
    base = repo.merge_base(target, upstream)
    own_line = repo.shas("--first-parent", target, f"^{upstream}")
    return bool(own_line) and base is not None and repo.find(f"{own_line[-1]}^") != base


def _remotes(workspace: Workspace, chosen: Sequence[str]) -> Iterator[Finding]:
    fork, targets = workspace.fork, workspace.target_names(chosen)
    for name in targets:
        source = workspace.target(name).source
        base = Ledger(fork, source, name).base
        yield REMOTES.ok(f"{name} left {source.upstream.name} ({source.upstream.branch}) at {base[:12]}")
    for table in sorted(workspace.settings.target.keys() - fork.listing.branches.keys()):
        yield REMOTES.warning(f'[target."{table}"] names no branch of the fork.', "Correct its name, or remove it.")
    if fork.push_transport:
        ref = f"refs/heads/{BRANCH_PREFIX}{targets[0]}/doctor"
        fork.push_transport.push(ref, fork.tip(targets[0]), None, rehearse=True)
        yield REMOTES.ok(f"{fork.push_remote} accepts a push (tried with --dry-run)")


def _templates(workspace: Workspace, chosen: Sequence[str]) -> Iterator[Finding]:
    """Renders and signs a sample commit, which no ref points to."""
    for name in workspace.templates.replacements:
        workspace.templates.check(name)
    target = workspace.target(workspace.target_names(chosen)[0])
    tip = workspace.fork.tip(target.name)
    render_samples(target.source, workspace.templates, target.settings, workspace.committer, target.name, tip)
    yield TEMPLATES.ok(f"a sample commit and PR were written ({len(workspace.templates.replacements)} replaced)")


def _model(workspace: Workspace, chosen: Sequence[str]) -> Iterator[Finding]:
    resolver = workspace.settings.resolver
    if resolver.model:
        check_model(resolver)
        yield MODEL.ok(f"{resolver.model} has its libraries and a key (no request was made)")


_EXAMINATIONS: dict[Subject, Callable[[Workspace, Sequence[str]], Iterator[Finding]]] = {
    TOKEN: _forge,
    RULES: _rules,
    REMOTES: _remotes,
    TEMPLATES: _templates,
    GATE: _gate,
    CI: _ci,
    MODEL: _model,
    WORKFLOW: _workflow,
}
