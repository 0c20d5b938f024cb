"""Whether the fork's workflow can start, is current, and has what the settings need."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from reactor import __version__
from reactor.onboarding.ci_jobs import ForkCi
from reactor.onboarding.doctor.finding import Finding, Subject
from reactor.onboarding.init import is_local_path, waking_workflows
from reactor.onboarding.release import WORKFLOW_VERSION, Release, installed_release, parse_release, workflow_version
from reactor.onboarding.workflows import WORKFLOW_PATH, Job, Workflow, listed, passes_filter, read_workflows
from reactor.remotes.fork import Fork
from reactor.render.text import some
from reactor.settings.schema import Settings

WORKFLOW = Subject("workflow")

_REWRITE = f"Delete {WORKFLOW_PATH}, run `reactor init` with your --action, and put your own edits back."
_GRANT = "Add that to the job's permissions."
_WRITES = ("contents", "pull-requests", "issues", "statuses")


def examine_workflow(fork: Fork, settings: Settings, ci: ForkCi, upstream_address: str) -> Iterator[Finding]:
    if settings.forge != "github":
        yield WORKFLOW.ok(f"{settings.forge.title()} needs none: run `reactor poll` from cron or a timer")
        return
    workflows = read_workflows(fork.repo, fork.tip(fork.default_branch))
    if why := workflows.unreadable.get(WORKFLOW_PATH):
        yield WORKFLOW.error(f"{WORKFLOW_PATH} cannot be read: {why}", _REWRITE)
        return
    callers = [workflow for workflow in workflows.by_path.values() if workflow.is_reactors]
    if not callers:
        remedy = f"For schedules and slash commands, run `reactor init`, and push {WORKFLOW_PATH}."
        yield WORKFLOW.warning("No workflow on the default branch runs Reactor.", remedy)
        return
    for workflow in callers:
        yield _state(fork, workflow)
        for job in workflow.jobs.values():
            if job.runs_reactor:
                yield from _age(workflow, job)
                yield from _permissions(workflow, job, settings)
                yield from _model_key(workflow, job, settings)
    if settings.tests.ci:
        yield from _wake_ups(callers, ci, settings)
    if is_local_path(upstream_address):
        yield WORKFLOW.warning(
            f"Upstream is the local path {upstream_address}, which the workflow's runner does not have.",
            "Set `upstream` in the settings to OWNER/NAME or a URL.",
        )


def _state(fork: Fork, workflow: Workflow) -> Finding:
    state = fork.forge.workflow_state(PurePosixPath(workflow.path).name) if fork.forge else None
    if state is None or state == "active":
        return WORKFLOW.ok(f"{workflow.path} is on the default branch")
    return WORKFLOW.warning(
        f"{workflow.path} is switched off ({state}).",
        "Enable it in the Actions tab. GitHub switches a schedule off in a new fork, and after 60 idle days.",
    )


def _age(workflow: Workflow, job: Job) -> Iterator[Finding]:
    if "/.github/workflows/reactor-ci.yml@" in job.uses:
        yield WORKFLOW.warning(
            f"{workflow.path} calls reactor-ci.yml, which the installed Reactor no longer has. "
            "It cannot start once its ref names this release or a later one.",
            "In `uses`, change reactor-ci.yml to reactor.yml, and name the new ref there and in `reactor-ref`.",
        )
    if job.calls_reusable and (version := workflow_version(workflow.text)) < WORKFLOW_VERSION:
        yield WORKFLOW.warning(
            f"{workflow.path} is older than the installed Reactor: it is workflow version {version}, and `init` now "
            f"writes {WORKFLOW_VERSION}. It lacks the newer triggers, inputs or secrets.",
            _REWRITE,
        )
    for uses in dict.fromkeys([job.uses, *(step.uses for step in job.reactor_steps)]):
        if release := parse_release(uses):
            yield from _release(workflow.path, release, job)


def _release(path: str, release: Release, job: Job) -> Iterator[Finding]:
    given = job.inputs.get("reactor-ref") if isinstance(job.inputs, dict) else None
    installed = installed_release()
    if release.is_short_hash:
        yield WORKFLOW.warning(
            f"{path} cannot start if {release.ref} is a short hash, which Actions refuses.", "Give all 40 digits."
        )
    if given and given != release.ref:
        yield WORKFLOW.warning(
            f"{path} takes the jobs of {release.ref}, but the code of {given}.",
            "Make `reactor-ref` the same as what follows the @ in `uses`.",
        )
    if release.is_before(__version__):
        yield WORKFLOW.warning(
            f"{path} runs {release}, which is older than the installed Reactor {__version__}.",
            "Name a newer release in the workflow: an older one refuses the settings that it does not know.",
        )
    elif installed and release.is_full_hash and release.ref != installed.ref:
        yield WORKFLOW.warning(
            f"{path} runs {release}, but these checks were made by {installed}.",
            "If the workflow's commit is the older one, name the newer in the workflow.",
        )


def _permissions(workflow: Workflow, job: Job, settings: Settings) -> Iterator[Finding]:
    """The plan and publish jobs have what their caller grants, so a lack shows only when a write fails."""
    granted = job.permissions or workflow.permissions

    def access(scope: str) -> str | None:
        return granted.get(scope) if isinstance(granted, dict) else granted.removesuffix("-all")

    if job.calls_reusable and (lacking := [f"`{scope}: write`" for scope in _WRITES if access(scope) != "write"]):
        yield WORKFLOW.warning(f"{workflow.path} does not give Reactor {', '.join(lacking)}.", _GRANT)
    if settings.tests.ci and access("checks") not in ("read", "write"):
        yield WORKFLOW.warning(
            f"{workflow.path} does not give Reactor `checks: read`, which tests.ci needs in a private repository.",
            _GRANT,
        )


def _model_key(workflow: Workflow, job: Job, settings: Settings) -> Iterator[Finding]:
    if settings.resolver.model and not settings.resolver.base_url and not _passes_model_key(job):
        yield WORKFLOW.warning(
            f"{workflow.path} passes no `model-key`, so resolver.model cannot run there.",
            "Keep the key in the secret REACTOR_MODEL_KEY, and pass that as `model-key`.",
        )


def _passes_model_key(job: Job) -> bool:
    if job.calls_reusable:
        return "model-key" in job.secrets
    # A step that runs the command itself takes the key from its environment.
    return any("model-key" in step.inputs or step.run for step in job.reactor_steps)


def _wake_ups(callers: list[Workflow], ci: ForkCi, settings: Settings) -> Iterator[Finding]:
    triggers = [workflow.triggers["workflow_run"] for workflow in callers if "workflow_run" in workflow.triggers]
    unheard = [
        title
        for title in waking_workflows(ci, settings.tests.ci)
        if not any(passes_filter(title, listed(trigger.workflows)) for trigger in triggers)
    ]
    if unheard:
        yield WORKFLOW.warning(
            f"No `workflow_run` trigger wakes Reactor when {some(unheard)} ends, so verdicts wait for the schedule.",
            _REWRITE,
        )
