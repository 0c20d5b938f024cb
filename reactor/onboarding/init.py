"""Writes a fork's settings and its calling workflow. It overwrites nothing."""

import json
import re
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from reactor.errors import UsageError
from reactor.gate.triton import triton_root
from reactor.gate.wheel import choose_wheel
from reactor.git.runner import Git
from reactor.redaction import without_credentials
from reactor.remotes.location import project_at
from reactor.workspace import SETTINGS_PATH, Workspace

WORKFLOW_PATH = ".github/workflows/reactor.yml"
OWNER_STEPS = (
    "Commit these files to the default branch.",
    "Actions tab: enable workflows. In a fork they start switched off, and schedules stop after 60 idle days.",
    'Settings > Actions > General: tick "Allow GitHub Actions to create and approve pull requests".',
    "For picks that change .github/workflows, and for CI that starts unasked: add an App (see docs/actions.md).",
    'For pull_request.auto_merge: tick "Allow auto-merge" in Settings > General.',
)


class Written(Struct, frozen=True):
    files: list[str]
    kept: list[str]
    warnings: list[str]


def initialize(workspace: Workspace, targets: list[str], action: str | None) -> Written:
    root = workspace.repo.work_tree
    if root is None:
        raise UsageError("bare", "reactor init writes files, so it needs a clone with a work tree.")
    source = action or _installed_from()
    found = re.fullmatch(r"([\w.-]+/[\w.-]+)@(\w[\w./-]*)", source or "", re.ASCII)
    if action and not found:
        raise UsageError("bad-action", f"{action!r} is not OWNER/REPO@REF. Name the repository that holds Reactor.")
    texts = {SETTINGS_PATH: _settings(workspace, targets)}
    warnings = []
    if found:
        texts[WORKFLOW_PATH] = workspace.templates.render(
            "workflow.yml.j2",
            repository=found[1],
            ref=found[2],
            is_pinned=re.fullmatch("[0-9a-f]{40}", found[2]) is not None,
            default_branch=workspace.fork.default_branch,
        )
    elif not (root / WORKFLOW_PATH).exists():
        warnings.append("No workflow was written: it is unknown where Reactor lives. Add --action OWNER/REPO@REF.")
    kept = [path for path in texts if (root / path).exists() or (root / path).is_symlink()]
    for path in (path for path in texts if path not in kept):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(texts[path], encoding="utf-8")
    return Written([path for path in texts if path not in kept], kept, warnings)


def _settings(workspace: Workspace, targets: list[str]) -> str:
    upstream, tip = workspace.upstream, workspace.fork.tip(targets[0])
    root = triton_root(workspace.gate_setup, tip)
    wheel = choose_wheel(workspace.gate_setup, root, tip) if root is not None else None
    is_hosted = upstream.project and upstream.project.is_on_our_server and not Path(upstream.address).is_dir()
    return workspace.templates.render(
        "config.toml.j2",
        upstream=upstream.name if is_hosted else without_credentials(upstream.address),
        upstream_branch=upstream.branch,
        since=upstream.tip,
        targets=targets,
        is_triton=root is not None,
        install=list(wheel.install) if wheel and not wheel.doubt else [],
    )


def _installed_from() -> str | None:
    """OWNER/REPO@COMMIT, from the URL or the clone that the installer recorded."""
    try:
        origin = json.loads(metadata.distribution("reactor-backport").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    url, commit = origin.get("url", ""), origin.get("vcs_info", {}).get("commit_id")
    folder = Path(unquote(urlsplit(url).path))
    if url.startswith("file:") and (folder / ".git").exists():
        answers = (
            Git(folder).attempt(*question)[1] for question in (("config", "remote.origin.url"), ("rev-parse", "HEAD"))
        )
        url, head = (answer.decode().strip() for answer in answers)
        commit = commit or head
    project = project_at(url)
    return f"{project.slug}@{commit}" if project and project.is_on_our_server and commit else None
