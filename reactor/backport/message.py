"""Writes a series as commits, each with its message in the quoted-upstream format."""

from collections.abc import Sequence

from reactor.backport.job import Job
from reactor.backport.pick import Pick, Series
from reactor.errors import UsageError
from reactor.model import Commit
from reactor.render.revisions import Revision, revisions_in, seal
from reactor.render.text import bare_subject, credit_lines, disarm, one_line, quote, shorten
from reactor.workspace import Workspace

_REASON_CHARACTERS = 200


def titled(workspace: Workspace, text: str) -> str:
    return f"{workspace.settings.message.prefix} {text}".strip()


def upstream_text(workspace: Workspace, text: str) -> str:
    project = workspace.upstream.project
    return disarm(text, project.slug if project else "", qualify=workspace.settings.message.references == "qualify")


def outcome_tag(outcome: str) -> str:
    return {"resolved": "[RESOLVED]", "conflict": "[CONFLICTS]"}.get(outcome, "")


def pick_title(workspace: Workspace, subject: str, outcome: str) -> str:
    return titled(workspace, f"[Cherry-pick]{outcome_tag(outcome)} '{upstream_text(workspace, bare_subject(subject))}'")


def revision_of(job: Job, pick: Pick) -> Revision:
    if pick.is_taken:
        return Revision("Cherry-pick" if job.in_order else "Backport", pick.commit.sha)
    reason = shorten(one_line(disarm(f"{pick.outcome}: {pick.reason}")), _REASON_CHARACTERS)
    return Revision("Skipped", pick.commit.sha, reason)


def skipped_revisions(job: Job, series: Series) -> list[Revision]:
    """Only a bundle records what it did not take, and never what the ledger knew already."""
    untaken = (pick for pick in series.picks if not pick.is_taken and pick.commit.sha not in job.present)
    return [revision_of(job, pick) for pick in untaken if job.options.bundle]


def source_of(workspace: Workspace, pr: int | None, commit: Commit) -> str:
    project = workspace.upstream.project
    if project:
        return project.link(pr, commit.sha)
    return f"upstream PR {pr}" if pr else commit.sha


def write_commits(workspace: Workspace, job: Job, series: Series) -> list[str]:
    taken, skipped = series.taken, skipped_revisions(job, series)
    # Without seals, no later run replaces a person's work.
    sealed = not any(resolution.by == "hand" for pick in taken for resolution in pick.resolutions)
    commits = [job.base]
    for pick in taken:
        text = _pick_text(workspace, job, pick, skipped if pick is taken[-1] else ())
        commits.append(write_commit(workspace, pick.tree, commits[-1], text, pick.commit, sealed=sealed))
    if not taken and job.in_order and any(pick.is_left_out for pick in series.picks):
        # A commit of no change, so that the next run gets past these.
        title = titled(workspace, "[Cherry-pick][BUNDLE] Cherry-pick 0 upstream commits")
        text = workspace.templates.render("record.txt.j2", title=title, skipped=skipped, command=job.command)
        commits.append(write_commit(workspace, job.base_tree, job.base, _checked(text, skipped, "record.txt.j2")))
    return commits[1:]


def write_commit(
    workspace: Workspace, tree: str, parent: str, text: str, upstream: Commit | None = None, *, sealed: bool = True
) -> str:
    """Adds the last paragraph, which no template can leave out."""
    settings = workspace.settings.message
    last = credit_lines([upstream_text(workspace, upstream.message)]) if upstream else []
    if upstream and settings.cherry_picked_from:
        last.append(f"(cherry picked from commit {upstream.sha})")
    if settings.signoff:
        last.append("Signed-off-by: {} <{}>".format(*workspace.repo.committer))
    text = (
        text.encode(errors="replace").decode().strip() + "\n\n" + "".join(f"{line}\n" for line in dict.fromkeys(last))
    )
    message = seal(parent, tree, text) if sealed else f"{text.rstrip()}\n"
    return workspace.committer.write(tree, parent, message, upstream)


def _pick_text(workspace: Workspace, job: Job, pick: Pick, skipped: Sequence[Revision]) -> str:
    revision = revision_of(job, pick)
    text = workspace.templates.render(
        "commit.txt.j2",
        title=pick_title(workspace, pick.commit.subject, pick.outcome),
        verb="cherry-pick" if job.in_order else "backport",
        pr=pick.change.pr,
        sha=pick.commit.sha,
        source=source_of(workspace, pick.change.pr, pick.commit),
        target=job.target,
        note=(job.options.note or "").strip(),
        prerequisite_of=[change.name for change in job.asked] if pick.change.prerequisite else [],
        quote=quote(upstream_text(workspace, pick.commit.message)),
        resolutions=pick.resolutions,
        conflicts=pick.conflicts,
        dropped=pick.dropped,
        revision=revision,
        skipped=skipped,
        command=job.command,
    )
    return _checked(text, [revision, *skipped], "commit.txt.j2")


def _checked(text: str, revisions: Sequence[Revision], template: str) -> str:
    if [(r.verb, r.sha) for r in revisions_in(text)] != [(r.verb, r.sha) for r in revisions]:
        raise UsageError(
            "template",
            f"The template {template} has to print `revision` and each of `skipped` on lines of their own: "
            "the ledger depends on them.",
        )
    return text
