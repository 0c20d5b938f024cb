"""Writes a fork's settings and its calling workflow. It overwrites nothing."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

import tomli_w
from msgspec import Struct

from reactor.errors import UsageError
from reactor.gate.triton import triton_root
from reactor.gate.wheel import choose_wheel
from reactor.git.repo import Repo
from reactor.model import Progress
from reactor.onboarding.ci_jobs import ForkCi, read_ci
from reactor.onboarding.release import WORKFLOW_VERSION, Release, installed_release, parse_release
from reactor.onboarding.workflows import WORKFLOW_PATH, literal_filter
from reactor.redaction import without_credentials
from reactor.remotes.fork import Fork
from reactor.render.text import some
from reactor.settings.schema import Settings
from reactor.workspace import SETTINGS_PATH, Workspace, WorkspaceOptions

# Where Triton names its LLVM: today, and in older releases.
_LLVM_PINS = ("cmake/llvm-info.json", "cmake/llvm-hash.txt")
_FORGE_OF_HOST = {"codeberg.org": "forgejo", "gitea.com": "gitea"}
_OWN_TITLE = "reactor"

_GITHUB_STEPS = (
    "Commit these files to the default branch.",
    "Actions tab: enable workflows. In a fork they start switched off, and schedules stop after 60 idle days.",
    'Settings > Actions > General: tick "Allow GitHub Actions to create and approve pull requests".',
    "For picks that change .github/workflows, and for CI that starts unasked: add an App (see docs/actions.md).",
    'For pull_request.auto_merge: tick "Allow auto-merge" in Settings > General.',
    "Run `reactor doctor`.",
)
_GITEA_STEPS = (
    "Commit the settings to the default branch.",
    "Settings > Applications: make a token that may write the repository and its issues. Set it as GITEA_TOKEN.",
    "Run `reactor doctor`.",
    "Run `reactor poll` in a clone twice an hour, from cron or a timer. It is the bot on this forge.",
)


class InitResult(Struct, frozen=True):
    files: list[str]
    kept: list[str]
    warnings: list[str]
    # What only the repository's owner can do.
    steps: tuple[str, ...]


def open_workspace(options: WorkspaceOptions, progress: Progress, forge: str | None) -> Workspace:
    """A private fork can be read only once its forge is known, and there may be no settings yet to say so."""
    root = Repo(Path(options.repo)).work_tree
    if forge in (None, "github") or (root and _exists(root / SETTINGS_PATH)):
        return Workspace(options, progress)
    return Workspace(options, progress, Settings(forge="gitea"))


def initialize(workspace: Workspace, targets: Sequence[str], *, action: str | None, forge: str | None) -> InitResult:
    root = workspace.repo.work_tree
    if root is None:
        raise UsageError("bare", "reactor init writes files, so it needs a clone with a work tree.")
    release = _release(action)
    forge = forge or _likely_forge(workspace.fork, workspace.settings.forge)
    is_github = forge == "github"
    ci = read_ci(workspace.fork, targets, is_github=is_github)
    texts: dict[str, str] = {}
    warnings: list[str] = []

    if _exists(root / SETTINGS_PATH):
        patterns = list(
            dict.fromkeys(each for name in targets for each in workspace.settings.for_target(name).tests.ci)
        )
        if is_github != (workspace.settings.forge == "github"):
            warnings.append(f'{SETTINGS_PATH} is for another forge. Set forge = "{forge}" in it.')
    else:
        patterns, warnings = choose_ci(ci)
    texts[SETTINGS_PATH] = _settings(workspace, targets, forge=forge, ci=ci, patterns=patterns)

    if not is_github:
        if action:
            warnings.append(f"No workflow was written: on {forge.title()}, `reactor poll` does its work.")
    elif release:
        texts[WORKFLOW_PATH] = workspace.templates.render(
            "workflow.yml.j2",
            version=WORKFLOW_VERSION,
            repository=release.repository,
            ref=release.ref,
            is_pinned=release.is_full_hash,
            default_branch=literal_filter(workspace.fork.default_branch),
            ci_workflows=[literal_filter(title) for title in waking_workflows(ci, patterns)],
            has_outside_ci=any(not ci.matching([pattern]) for pattern in patterns),
            quoted=_quoted,
        )
    elif not _exists(root / WORKFLOW_PATH):
        warnings.insert(0, "No workflow was written: it is unknown where Reactor lives. Add --action OWNER/REPO@REF.")
    if is_github:
        warnings += _why_it_cannot_work(release, workspace.upstream.address)

    files = _write_new(root, texts)
    return InitResult(
        files=files,
        kept=[path for path in texts if path not in files],
        warnings=warnings,
        steps=_GITHUB_STEPS if is_github else _GITEA_STEPS,
    )


def choose_ci(ci: ForkCi) -> tuple[list[str], list[str]]:
    """The patterns for `tests.ci`, and a warning for each kind of job that they leave out."""
    warnings = [f"tests.ci leaves out {path}, which cannot be read: {why}" for path, why in ci.unreadable.items()]
    binding = [job for job in ci.jobs if not job.may_fail]
    # A pick would wait in vain for these. But as the only CI, they are better than none.
    jobs = [job for job in binding if not job.is_for_some_paths] or binding
    if filtered := sorted({job.workflow.path for job in binding if job not in jobs}):
        warnings.append(f"tests.ci leaves out the workflows that run only for some paths: {some(filtered)}.")
    if unnamed := sorted({job.workflow.path for job in jobs if not job.names.safe_patterns}):
        warnings.append(f"tests.ci leaves out jobs that get their names at run time, in {some(unnamed)}. Add them.")
    patterns = dict.fromkeys(pattern for job in jobs for pattern in job.names.safe_patterns)
    return list(patterns), warnings


def waking_workflows(ci: ForkCi, patterns: Sequence[str]) -> list[str]:
    """The titles of the workflows that give a verdict. One that is called as Reactor's would make it wake itself."""
    titles = dict.fromkeys(job.workflow.title for job in ci.matching(patterns))
    return [title for title in titles if title.lower() != _OWN_TITLE]


def is_local_path(address: str) -> bool:
    return address.startswith("file:") or ":" not in address or Path(address).is_dir()


def _release(action: str | None) -> Release | None:
    if action is None:
        return installed_release()
    if release := parse_release(action):
        return release
    raise UsageError(
        "bad-action", f"{action!r} is not OWNER/REPO@REF.", remedy="Name the repository that holds Reactor."
    )


def _likely_forge(fork: Fork, configured: str) -> str:
    host = urlsplit(fork.project.server).hostname if fork.project else None
    return _FORGE_OF_HOST.get(host or "", configured)


def _why_it_cannot_work(release: Release | None, upstream: str) -> list[str]:
    reasons = []
    if release and release.is_short_hash:
        reasons.append(
            f"The workflow cannot work if {release.ref} is a short hash, which Actions refuses. "
            "Put all 40 digits, or a tag, in its `uses` and `reactor-ref`."
        )
    if is_local_path(upstream):
        reasons.append(
            f"The workflow cannot work with {upstream} as upstream: a runner does not have that local path. "
            f"Set `upstream` in {SETTINGS_PATH} to OWNER/NAME or a URL."
        )
    return reasons


def _settings(workspace: Workspace, targets: Sequence[str], *, forge: str, ci: ForkCi, patterns: list[str]) -> str:
    upstream, tip = workspace.upstream, workspace.fork.tip(targets[0])
    setup = workspace.gate_setup(workspace.target(targets[0]))
    root = triton_root(setup, tip)
    wheel = choose_wheel(setup, root, tip) if root is not None else None
    is_hosted = upstream.project and upstream.project.is_on_our_server and not is_local_path(upstream.address)
    pins = [pin for pin in _LLVM_PINS if any(workspace.repo.files(commit, pin) for commit in (tip, upstream.tip))]
    if root is not None and not pins:
        pins = [_LLVM_PINS[0]]
    return workspace.templates.render(
        "config.toml.j2",
        upstream=upstream.name if is_hosted else without_credentials(upstream.address),
        upstream_branch=upstream.branch,
        forge=forge,
        since=upstream.tip,
        targets=list(targets),
        barrier=pins,
        is_triton=root is not None,
        install=list(wheel.install) if wheel and not wheel.doubt else [],
        ci=patterns,
        ci_skips_drafts=any(job.skips_drafts for job in ci.matching(patterns)),
        quoted=_quoted,
    )


def _quoted(text: str) -> str:
    """As a string of TOML, and of YAML too. JSON would write an emoji as two escapes that neither takes."""
    return tomli_w.dumps({"key": text}).removeprefix("key = ").rstrip("\n")


def _exists(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _write_new(root: Path, texts: Mapping[str, str]) -> list[str]:
    new = [path for path in texts if not _exists(root / path)]
    for path in new:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(texts[path], encoding="utf-8")
    return new
