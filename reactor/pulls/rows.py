"""What a PR's template is told of each pick: whether it needs a reviewer's eyes, and how it differs from upstream."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from reactor.git.history import Lines
from reactor.git.repo import Repo
from reactor.git.runner import encode
from reactor.model import Blob, Commit, CommitId, Merge
from reactor.pick.interdiff import interdiff
from reactor.pick.picker import Picker
from reactor.plan.plan import Plan
from reactor.plan.series import Action, Pick, Series
from reactor.pulls.readiness import cautions
from reactor.pulls.wording import Wording
from reactor.remotes.location import Project
from reactor.resolve.markers import lines_to_show, marked_blocks
from reactor.resolve.resolution import Resolution, ResolvedBy
from reactor.settings.schema import Settings
from reactor.source.paths import may_serve_tests

_CONTEXT_LINES = 2
_MAPPED = "Placed by paths.map"


class Difference(Struct, frozen=True):
    """A way in which a pick is not upstream's patch."""

    what: str
    paths: tuple[str, ...]


def pick_rows(
    wording: Wording, settings: Settings, fork: Project | None, plan: Plan, series: Series, commits: Sequence[Commit]
) -> list[dict[str, Any]]:
    """`commits` are those of the branch, one for each taken pick."""
    written = {pick.key: commit.sha for pick, commit in zip(series.taken, commits, strict=False)}
    doubts: dict[str, list[str]] = {}
    for pick, caution in cautions(plan, series, settings):
        doubts.setdefault(pick.key, []).append(wording.harmless(caution))
    names = {commit.sha: commit.name for commit in plan.commits}
    brought = {pick.key for pick in series.brought}
    rows = []
    for pick in series.picks:
        sha = written.get(pick.key)
        row: dict[str, Any] = _row(wording, plan, series, pick, names) | {
            "brought": pick.key in brought,
            "commit": sha,
            "commit_url": fork.link(None, sha) if fork and sha else None,
            "doubts": doubts.get(pick.key, []),
        }
        is_changed = any(each.what != _MAPPED for each in row["differences"]) or bool(pick.resolutions or row["diff"])
        rows.append(row | {"needs_eyes": is_changed or bool(row["doubts"] or pick.barrier_files or pick.conflicts)})
    return rows


def _row(wording: Wording, plan: Plan, series: Series, pick: Pick, names: dict[CommitId, str]) -> dict[str, Any]:
    picker, findings = wording.source.picker(plan.base), plan.findings
    revert = findings.reverts.get(pick.commit.sha)
    undone = next((sha for sha, each in findings.reverts.items() if each.sha == pick.commit.sha), None)
    beyond, diff = set(pick.edits_beyond_conflicts), _interdiff(picker, plan, pick)
    by_tools = {each.path for each in pick.resolutions if each.by in (ResolvedBy.MODEL, ResolvedBy.COMMAND)}
    tests = [path for path in diff if path in by_tools and may_serve_tests(path)]

    def urgency(path: str) -> tuple[bool, bool]:
        """What a reviewer would not look for comes first."""
        return path not in tests, path not in beyond

    # Only a fork's own template may show these, and they cost a diff each.
    shows_conflicts = "pull_request.md.j2" in wording.templates.replacements
    resolutions = sorted(pick.resolutions, key=lambda resolution: urgency(resolution.path))
    return {
        "pr": pick.change.pr,
        "sha": pick.commit.sha,
        "name": pick.name,
        "link": wording.link(pick.change.pr, pick.commit),
        "subject": wording.harmless(pick.commit.subject),
        "title": wording.harmless(pick.commit.subject_without_pr),
        "quote": wording.quoted(pick.commit),
        "outcome": pick.outcome,
        "action": pick.action,
        "taken": pick.arrives,
        "left_out": pick.is_left_out,
        "decision": pick.decision,
        "reason": wording.harmless(pick.reason),
        "prerequisite": pick.change.prerequisite,
        "reverted_by": names.get(revert.sha) if revert else None,
        "reverts": names.get(undone) if undone else None,
        "follow_ups": [wording.link(later.pr, later) for later in findings.follow_ups.get(pick.commit.sha, ())],
        "fixes": [wording.link(later.pr, later) for later in plan.lacking_follow_ups(series, pick)[1]],
        "barrier_files": pick.barrier_files,
        "conflicts": pick.conflicts,
        "differences": differences(picker, pick) if pick.is_taken else [],
        "diff": "\n".join(diff[path] for path in sorted(diff, key=urgency)),
        "adapted_tests": tests,
        "resolutions": [
            (each, *(before_and_after(picker.repo, pick, each) if shows_conflicts else ("", "")))
            for each in resolutions
        ],
        "resolved_by": pick.resolved_by,
        "people": pick.people,
        "had_conflicts": bool(pick.raw and pick.raw.conflicts),
        "beyond_conflicts": beyond,
        "confidence": pick.confidence,
        "doubt": pick.doubt,
        "usage": pick.usage,
    }


def _interdiff(picker: Picker, plan: Plan, pick: Pick) -> dict[str, str]:
    """How the pick differs from upstream's patch, by file. Of a merge, only the files that were edited count."""
    edited = {each.path for each in (*pick.resolutions, *pick.fixups)}
    if not pick.is_taken or (pick.action == Action.MERGE and not edited):
        return {}
    patch = plan.patch_of(picker, pick.action, pick.commit)
    found = interdiff(picker, patch, pick.before, pick.tree, pick.raw or Merge(pick.tree))
    told_elsewhere = {*(conflict.path for conflict in pick.conflicts), *pick.dropped}
    shown = (each for each in found if each.path not in told_elsewhere)
    return {each.path: str(each) for each in shown if pick.action != Action.MERGE or each.path in edited}


def differences(picker: Picker, pick: Pick) -> list[Difference]:
    fixed_up = {each.path for each in pick.fixups}
    kinds = {"Edited where there was no conflict": set(pick.edits_beyond_conflicts)}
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
            _MAPPED: expected.difference(theirs),
            "Changed where the target has moved them": changed - expected - explained,
            "Not changed here, because the target has the change or has moved the file": unchanged,
        }
    return [Difference(what, tuple(sorted(paths))) for what, paths in kinds.items() if paths]


def before_and_after(repo: Repo, pick: Pick, resolution: Resolution) -> tuple[str, str]:
    """The raw conflict and what became of it: the parts that differ, with a little around them."""
    marked = repo.file(pick.raw.tree, resolution.path) if pick.raw else None
    raw, result = lines_to_show(repo, marked), lines_to_show(repo, resolution.blob)
    if not (marked and resolution.blob and raw and result):
        return "".join(raw), "".join(result)
    blocks = marked_blocks(raw)
    # No line inside a conflict matches the result then, so each conflict is shown whole.
    blanked = list(raw)
    for start, end in blocks:
        blanked[start:end] = ["<conflict>\n"] * (end - start)
    old = Blob(marked.mode, repo.write_blob(encode("".join(blanked))))
    hunks = repo.differ.hunks(old, resolution.blob)
    return _excerpts(raw, [before for before, _ in hunks]), _excerpts(result, [after for _, after in hunks])


def _excerpts(lines: Sequence[str], spans: Sequence[Lines]) -> str:
    widened: list[Lines] = []
    for first, end in spans:
        first, end = max(0, first - _CONTEXT_LINES), end + _CONTEXT_LINES
        if widened and first <= widened[-1][1]:
            first = widened.pop()[0]
        widened.append((first, end))
    return "[…]\n".join("".join(lines[first:end]) for first, end in widened)
