"""What a reviewer has to know about a series beyond its diff."""

from collections.abc import Sequence

from msgspec import Struct

from reactor import limits
from reactor.git.history import Lines, changed_lines
from reactor.git.repo import Repo
from reactor.git.runner import encode
from reactor.model import Blob
from reactor.pick.picker import Picker
from reactor.plan.plan import Plan
from reactor.plan.series import NEEDLESS_TO_A_TOOL, Action, Pick, Series
from reactor.render.text import some
from reactor.resolve.checking import edits_a_test
from reactor.resolve.markers import marked_blocks, split_lines
from reactor.resolve.resolution import Confidence, Resolution, ResolvedBy
from reactor.settings.patterns import matcher

_CONTEXT_LINES = 2


class Difference(Struct, frozen=True):
    """A way in which a pick is not upstream's patch."""

    what: str
    paths: tuple[str, ...]


def cautions(repo: Repo, plan: Plan, series: Series, risky_paths: tuple[str, ...]) -> list[str]:
    """Each of these makes the PR a draft."""
    found = []
    taken = {pick.commit.sha for pick in series.taken}
    for pick in series.taken:
        paths = [change.path for change in repo.changes(pick.before, pick.tree)]
        if risky := list(filter(matcher(risky_paths), paths)):
            found.append(f"{pick.name} changes {some(risky)}, which paths.warn lists.")
        if own := [path for path in paths if path.startswith(".reactor/")]:
            found.append(f"{pick.name} changes Reactor's own files: {some(own)}.")
        revert = plan.reverts.get(pick.commit.sha)
        if revert and revert.sha not in taken:
            found.append(f"Upstream reverted {pick.name} later, in {revert.name} ({revert.sha[:12]}).")
        if pick.commit.sha in plan.cautions:
            found.append(plan.cautions[pick.commit.sha])
        if pick.fixup_complaint:
            found.append(f"{pick.name}: {pick.fixup_complaint}")
        found += pick.cautions
    if emptied := [pick.name for pick in series.picks if pick.reason == NEEDLESS_TO_A_TOOL]:
        found.append(f"Check that {plan.target} needs nothing of {some(emptied)}: {NEEDLESS_TO_A_TOOL}.")
    return found


def is_proposal(pick: Pick, *, trusts_resolvers: bool) -> bool:
    """Whether a person has yet to check its resolution. `trusts_resolvers` is resolver.ready, after a pass."""
    if pick.resolved_by in (None, ResolvedBy.HAND):
        return False
    if not trusts_resolvers or pick.resolved_by == ResolvedBy.RULES:
        return True
    return pick.confidence != Confidence.SURE or edits_a_test(pick.edits_beyond_conflicts)


def differences(picker: Picker, pick: Pick) -> list[Difference]:
    fixed_up = {each.path for each in pick.fixups}
    kinds = {
        "Edited where there was no conflict": set(pick.edits_beyond_conflicts),
    }
    for fixup in pick.fixups:
        kinds.setdefault(fixup.action.removesuffix("."), set()).add(fixup.path)
    if pick.action == Action.PICK:
        repo = picker.repo
        theirs = [change.path for change in repo.changes_of(pick.commit) if change.path not in pick.dropped]
        expected = {picker.fork_path(path) for path in theirs}
        changed = {change.path for change in repo.changes(pick.before, pick.tree)}
        explained = fixed_up | {each.path for each in pick.conflicts} | {each.path for each in pick.resolutions}
        unchanged = expected - changed - explained
        kinds |= {
            "Dropped by paths.exclude": set(pick.dropped),
            "Placed by paths.map": expected.difference(theirs),
            "Changed where the target has moved them": changed - expected - explained,
            "Not changed here, because the target has the change or has moved the file": unchanged,
        }
    return [Difference(what, tuple(sorted(paths))) for what, paths in kinds.items() if paths]


def before_and_after(repo: Repo, pick: Pick, resolution: Resolution) -> tuple[str, str]:
    """The raw conflict and what became of it: the parts that differ, with a little around them."""
    marked = repo.file(pick.raw.tree, resolution.path) if pick.raw else None
    raw, result = _lines(repo, marked), _lines(repo, resolution.blob)
    if not (marked and resolution.blob and raw and result):
        return "".join(raw), "".join(result)
    blocks = marked_blocks(raw)
    # No line inside a conflict matches the result then, so each conflict is shown whole.
    blanked = list(raw)
    for start, end in blocks:
        blanked[start:end] = ["<conflict>\n"] * (end - start)
    old = Blob(marked.mode, repo.write_blob(encode("".join(blanked))))
    hunks = changed_lines(repo, old, resolution.blob)
    return _excerpts(raw, [before for before, _ in hunks]), _excerpts(result, [after for _, after in hunks])


def _excerpts(lines: Sequence[str], spans: Sequence[Lines]) -> str:
    widened: list[Lines] = []
    for first, end in spans:
        first, end = max(0, first - _CONTEXT_LINES), end + _CONTEXT_LINES
        if widened and first <= widened[-1][1]:
            first = widened.pop()[0]
        widened.append((first, end))
    return "[…]\n".join("".join(lines[first:end]) for first, end in widened)


def _lines(repo: Repo, blob: Blob | None) -> list[str]:
    if blob is None or not blob.is_regular or repo.size(blob) > limits.CONFLICTED_FILE_BYTES:
        return []
    data = repo.content(blob)
    return [] if b"\0" in data else split_lines(data.decode(errors="replace"))
