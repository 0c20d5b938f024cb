"""What a reviewer has to know about a series beyond its diff."""

import re
from difflib import SequenceMatcher

from msgspec import Struct

from reactor import limits
from reactor.backport.job import Job
from reactor.backport.pick import Pick, Series
from reactor.git.repo import Repo
from reactor.model import Blob
from reactor.render.text import some
from reactor.resolve.resolution import Resolution
from reactor.settings.patterns import matcher
from reactor.workspace import Workspace

_CONTEXT_LINES = 2


class Difference(Struct, frozen=True):
    """A way in which a pick is not upstream's patch."""

    what: str
    paths: tuple[str, ...]


def cautions(workspace: Workspace, job: Job, series: Series) -> list[str]:
    """Each of these makes the PR a draft."""
    found = []
    taken = {pick.commit.sha for pick in series.taken}
    warned = matcher(workspace.settings.paths.warn)
    for pick in series.taken:
        paths = [change.path for change in workspace.repo.changes(pick.before, pick.tree)]
        if risky := list(filter(warned, paths)):
            found.append(f"{pick.name} changes {some(risky)}, which paths.warn lists.")
        if own := [path for path in paths if path.startswith(".reactor/")]:
            found.append(f"{pick.name} changes Reactor's own files: {some(own)}.")
        revert = job.reverts.get(pick.commit.sha)
        if revert and revert.sha not in taken:
            found.append(f"Upstream reverted {pick.name} later, in {revert.name} ({revert.sha[:12]}).")
    return found


def differences(workspace: Workspace, job: Job, pick: Pick) -> list[Difference]:
    repo, picker = workspace.repo, workspace.picker(job.base)
    theirs = [change.path for change in repo.changes_of(pick.commit) if change.path not in pick.dropped]
    expected = {picker.fork_path(path) for path in theirs}
    changed = {change.path for change in repo.changes(pick.before, pick.tree)}
    explained = {each.path for each in pick.conflicts} | {each.path for each in pick.resolutions}
    kinds = {
        "Dropped by paths.exclude": set(pick.dropped),
        "Placed by paths.map": expected.difference(theirs),
        "Changed where the target has moved them": changed - expected - explained,
        "Not changed here, because the target has the change or has moved the file": expected - changed - explained,
    }
    return [Difference(what, tuple(sorted(paths))) for what, paths in kinds.items() if paths]


def before_and_after(repo: Repo, pick: Pick, resolution: Resolution) -> tuple[str, str]:
    """The raw conflict and what became of it: the parts that differ, with a little around them."""
    marked = repo.files(pick.raw.tree, resolution.path).get(resolution.path) if pick.raw else None
    raw, result = _lines(repo, marked), _lines(repo, resolution.blob)
    inside = False
    # Lines inside a conflict never match, so each conflict is shown whole.
    keys = []
    for line in raw:
        inside = inside or line.startswith("<<<<<<<")
        keys.append(f"\0{line}" if inside else line)
        inside = inside and not re.match(">{7}", line)
    groups = list(SequenceMatcher(None, keys, result).get_grouped_opcodes(_CONTEXT_LINES))
    return (
        "\n[…]\n".join("\n".join(raw[group[0][1] : group[-1][2]]) for group in groups),
        "\n[…]\n".join("\n".join(result[group[0][3] : group[-1][4]]) for group in groups),
    )


def _lines(repo: Repo, blob: Blob | None) -> list[str]:
    if blob is None or not blob.is_regular or repo.size(blob) > limits.CONFLICTED_FILE_BYTES:
        return []
    data = repo.content(blob)
    return [] if b"\0" in data else data.decode(errors="replace").splitlines()
