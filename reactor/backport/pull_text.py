"""The title and body of a backport PR, cut to what GitHub takes."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from reactor import limits
from reactor.backport.job import Job
from reactor.backport.marker import Marker
from reactor.backport.message import outcome_tag, pick_title, revision_of, skipped_revisions, titled, upstream_text
from reactor.backport.pick import Pick, Series
from reactor.backport.review import before_and_after, differences
from reactor.gate.report import Report
from reactor.model import Commit
from reactor.render.revisions import Revision
from reactor.render.text import code, fenced, one_line, plural, quote, shorten, without_mentions
from reactor.storage import digest
from reactor.workspace import Workspace

# Tried in turn until the body fits: characters for each quote or excerpt, and items for each list.
_BUDGETS = ((50_000, 500), (20_000, 100), (3000, 50), (500, 20), (200, 5))
_TITLE_NUMBERS = 20


class PullText(Struct, frozen=True):
    title: str
    body: str


def pull_text(
    workspace: Workspace, job: Job, series: Series, report: Report, warnings: Sequence[str], *, draft: bool
) -> PullText:
    title = _title(workspace, job, series)
    revisions = [*(revision_of(job, pick) for pick in series.taken), *skipped_revisions(job, series)]
    variables = {
        "target": job.target,
        "upstream": workspace.upstream.name,
        "outcome": series.outcome,
        "is_bundle": job.is_bundle,
        "picks": [_row(workspace, job, pick) for pick in series.picks],
        "needs": [_link(workspace, commit.pr, commit) for commit in job.unmet_needs],
        "tests": report,
        "warnings": [upstream_text(workspace, warning) for warning in warnings],
        "note": (job.options.note or "").strip(),
        "selector": f"{job.asked[0].selector} --target {job.target}",
    }
    marker = Marker(
        state=digest(job.base, series.tree, title),
        draft=draft,
        prs=tuple(change.pr for change in job.asked if change.pr and not job.in_order),
        commits=tuple(change.sha[:12] for change in job.asked if not change.pr or job.in_order),
        bundle=job.options.bundle,
        in_order=job.in_order,
        with_deps=job.options.with_deps,
        resolve=job.options.resolve,
        note=job.options.note,
        source=job.source,
    )
    for characters, items in _BUDGETS:
        prose = workspace.templates.render("pull_request.md.j2", **variables, characters=characters, items=items)
        if _length(prose) + _length(_footer(revisions, marker)) < limits.PR_BODY_CHARACTERS - 100:
            break
    return with_footer(title, prose, revisions, marker)


def with_footer(title: str, prose: str, revisions: Sequence[Revision], marker: Marker) -> PullText:
    """The revision lines are added here, so that neither a template nor a cut can lose them."""
    title = without_mentions(one_line(title))
    while _length(title) > limits.PR_TITLE_CHARACTERS:
        title = shorten(title, min(len(title), limits.PR_TITLE_CHARACTERS + 1) - 1)
        title = title if title.count("`") % 2 == 0 else title[: title.rindex("`")] + "…"
    footer = _footer(revisions, replace(marker, digest=digest(title, prose, revisions, marker)))
    prose = prose.strip()
    if _length(prose) + _length(footer) > limits.PR_BODY_CHARACTERS:
        prose = (
            prose.partition("\n\n")[0][:2000] + "\n\nThe rest was cut to fit GitHub's limit. The commits have it all."
        )
    return PullText(title, prose + footer)


def _length(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def _footer(revisions: Sequence[Revision], marker: Marker) -> str:
    if len(revisions) > 100:
        revisions = [replace(revision, reason=revision.reason.partition(":")[0]) for revision in revisions]
    lines = "\n".join(map(str, revisions))
    return f"\n\n***Do not remove the following lines from this PR***\n{fenced(lines)}\n\n{marker}\n"


def _title(workspace: Workspace, job: Job, series: Series) -> str:
    if not job.is_bundle:
        return pick_title(workspace, job.changes[0].title or job.changes[0].commits[0].subject, series.outcome)
    names = list(dict.fromkeys(pick.change.name for pick in series.taken))
    tag = outcome_tag(series.outcome) if names else ""
    count = plural(len(series.taken), "upstream commit")
    listed = f" ({' '.join(names)})" if 0 < len(names) <= _TITLE_NUMBERS else ""
    return titled(
        workspace, f"[Cherry-pick][BUNDLE]{tag} {'Cherry-pick' if job.in_order else 'Backport'} {count}{listed}"
    )


def _link(workspace: Workspace, pr: int | None, commit: Commit) -> str:
    project = workspace.upstream.project
    name = f"#{pr}" if pr else commit.sha[:12]
    if project is None:
        return code(name)
    return f"[{name}]({project.link(pr, commit.sha, quiet=True)})"


def _row(workspace: Workspace, job: Job, pick: Pick) -> dict[str, Any]:
    names = {commit.sha: commit.name for commit in job.commits}
    revert = job.reverts.get(pick.commit.sha)
    undone = next((sha for sha, each in job.reverts.items() if each == pick.commit and sha in names), None)
    return {
        "pr": pick.change.pr,
        "sha": pick.commit.sha,
        "link": _link(workspace, pick.change.pr, pick.commit),
        "subject": upstream_text(workspace, pick.commit.subject),
        "quote": quote(upstream_text(workspace, pick.commit.message)),
        "outcome": pick.outcome,
        "taken": pick.is_taken,
        "reason": upstream_text(workspace, pick.reason),
        "prerequisite": pick.change.prerequisite,
        "reverted_by": revert.name if revert and revert.sha in names else None,
        "reverts": names[undone] if undone else None,
        "conflicts": pick.conflicts,
        "differences": differences(workspace, job, pick) if pick.is_taken else [],
        "resolutions": [(each, *before_and_after(workspace.repo, pick, each)) for each in pick.resolutions],
    }
