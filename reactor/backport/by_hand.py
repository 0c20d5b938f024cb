"""Hands a conflict to a person in a worktree, and takes their resolution back onto the road."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reactor.backport import paused as stored
from reactor.backport.job import Job
from reactor.backport.marker import marker_in
from reactor.backport.paused import Paused, PausedChange
from reactor.backport.pick import Pick, Series, pick_series
from reactor.backport.plan import plan
from reactor.backport.publish import publish
from reactor.backport.request import Options, Request, check_note
from reactor.backport.result import Result
from reactor.backport.road import refuse_early, run_job
from reactor.backport.verify import verify
from reactor.errors import UsageError
from reactor.git.repo import Repo
from reactor.git.worktree import ConflictWorktree
from reactor.ledger.ledger import Ledger
from reactor.model import Change
from reactor.render.text import some
from reactor.resolve.resolution import Answer, Resolution, ResolvedBy, fingerprint, has_markers, recorded, sides
from reactor.workspace import Workspace, WorkspaceOptions


class Progressed(Struct, frozen=True):
    result: Result
    # Where the person's work goes on; None once there is nothing left to do there.
    worktree: Path | None = None


def start(workspace: Workspace, request: Request) -> Progressed:
    jobs = plan(workspace, replace(request, options=replace(request.options, resolve=False, force=False)))
    if len(jobs) != 1:
        raise UsageError("one-at-a-time", "Resolve one PR on one target at a time: give one --pr and one --target.")
    job = _as_its_draft_says(workspace, replace(jobs[0], covered_by=None))
    folder = stored.worktree_folder(workspace.repo, job.branch)
    if stored.state_file(folder).exists() and folder.is_dir():
        paused = stored.load(folder)
        job = _job_of(workspace, paused)
        series = pick_series(workspace, job, recorded(paused.settlements))
        return Progressed(Result(job, series, warnings=("This is under way already; your edits are kept.",)), folder)
    series = pick_series(workspace, job)
    if _open_conflict(series) is None:
        return Progressed(run_job(workspace, job))
    if job.options.dry_run:
        return Progressed(Result(job, series, warnings=job.warnings))
    refuse_early(workspace, job)
    paused = Paused(
        place=_portable_place(workspace),
        target=job.target,
        base=job.base,
        branch=job.branch,
        source=job.source,
        changes=tuple(
            PausedChange(
                tuple(c.sha for c in change.commits), change.pr, change.prerequisite, change.labels, change.title
            )
            for change in job.changes
        ),
        present=job.present,
        options=job.options,
    )
    return _pause(workspace, paused, Result(job, series, warnings=job.warnings))


def resume(workspace: Workspace, paused: Paused, options: Options, reason: str | None) -> Progressed:
    check_note(options.note)
    check_note(reason, "--reason")
    repo = workspace.repo
    folder = stored.worktree_folder(repo, paused.branch)
    if not folder.is_dir():
        raise UsageError("worktree-gone", f"{folder} is gone. Run `reactor resolve` again.")
    workspace = workspace.from_own_branch(paused.source)
    job = _job_of(workspace, replace(paused, options=_combined(paused.options, options)))
    series = pick_series(workspace, job, recorded(paused.settlements))
    pick = _open_conflict(series)
    if pick is None or pick.raw is None:
        raise UsageError(
            "no-conflict", f"The pick no longer conflicts. Save your edits in {folder}, then `reactor abort`."
        )
    settlement = _settlement(repo, ConflictWorktree(repo, folder), pick, reason)
    if not settlement.resolutions:
        return Progressed(Result(job, series, warnings=(str(settlement.complaint),)), folder)
    settlements = {**paused.settlements, fingerprint(pick.commit, pick.raw): settlement}
    outside = recorded(settlements)
    series = pick_series(workspace, job, outside)
    if _open_conflict(series):
        result = Result(job, series)
        return (
            Progressed(result, folder)
            if options.dry_run
            else _pause(workspace, replace(paused, settlements=settlements), result)
        )
    result = publish(workspace, job, outside, verify(workspace, job, outside), own_tip=paused.published)
    if result.delivery.reach != "nowhere":
        stored.store(repo, replace(paused, published=result.delivery.commit))
    if result.exit or result.delivery.reach == "nowhere":
        return Progressed(result, folder)
    stored.discard(repo, folder)
    return Progressed(result)


def _as_its_draft_says(workspace: Workspace, job: Job) -> Job:
    """A draft that was opened elsewhere may carry a note."""
    github = workspace.fork.forge
    pull = github.open_pull_from(job.branch) if github else None
    marker = marker_in(pull.body) if pull else None
    return replace(job, options=replace(job.options, note=job.options.note or marker.note)) if marker else job


def _portable_place(workspace: Workspace) -> WorkspaceOptions:
    """The same place, wherever `continue` is run."""
    place = workspace.place
    return replace(
        place,
        repo=str(workspace.repo.git.folder),
        config=str(Path(place.config).resolve()) if place.config else None,
        upstream=workspace.upstream.address if place.upstream else None,
    )


def _combined(first: Options, now: Options) -> Options:
    return replace(
        first,
        dry_run=now.dry_run,
        retest=now.retest,
        no_submit=first.no_submit or now.no_submit,
        skip_tests=first.skip_tests or now.skip_tests,
        skip_lint=first.skip_lint or now.skip_lint,
        note=now.note or first.note,
    )


def _job_of(workspace: Workspace, paused: Paused) -> Job:
    """On the target as it was, since that is what the person resolved against."""
    repo = workspace.repo
    changes = tuple(
        Change(tuple(repo.commits(each.commits)), each.pr, each.labels, each.prerequisite, title=each.title)
        for each in paused.changes
    )
    ledger = Ledger(
        workspace.fork, workspace.source(), paused.target, [commit for change in changes for commit in change.commits]
    )
    base = repo.commit(paused.base)
    return Job(
        paused.target,
        base.sha,
        base.tree,
        paused.branch,
        changes,
        paused.options,
        source=paused.source,
        present=paused.present,
        reverts=ledger.reverts,
    )


def _open_conflict(series: Series) -> Pick | None:
    return next((pick for pick in series.taken if pick.conflicts), None)


def _pause(workspace: Workspace, paused: Paused, result: Result) -> Progressed:
    repo = workspace.repo
    pick = _open_conflict(result.series) if result.series else None
    assert pick and pick.raw
    folder = stored.worktree_folder(repo, paused.branch)
    head = paused.base if pick.before == result.job.base_tree else repo.scratch_commit(pick.before, paused.base)
    # Stored first: the worktree that is about to be replaced holds the only other copy of the last resolution.
    stored.store(repo, paused)
    try:
        ConflictWorktree(repo, folder).show(head, pick.raw)
    except BaseException:
        ConflictWorktree(repo, folder).remove()
        raise
    return Progressed(result, folder)


def _settlement(repo: Repo, worktree: ConflictWorktree, pick: Pick, reason: str | None) -> Answer:
    assert pick.raw
    conflicts = {conflict.path: conflict for conflict in pick.conflicts}
    tree = worktree.snapshot()
    edited = [change.path for change in repo.changes(pick.raw.tree, tree)]
    paths = list(dict.fromkeys([*conflicts, *edited]))
    files, unedited = repo.files(tree, *paths), repo.files(pick.raw.tree, *paths)
    originals = {path: sides(conflicts[path]) if path in conflicts else (unedited.get(path),) for path in paths}
    if marked := [path for path in paths if has_markers(repo, files.get(path), originals[path])]:
        return Answer(complaint=f"Conflict markers are left in {some(marked)}. Remove them, then continue.")
    if undecided := sorted(worktree.unmerged().difference(edited)):
        return Answer(complaint=f"{some(undecided)}: keep it with `git add` or drop it with `git rm`, then continue.")
    if new := worktree.untracked():
        # The worktree is removed at the end, so going on would lose them.
        return Answer(complaint=f"{some(new)}: new to git. Take it with `git add`, or delete it, then continue.")
    resolutions = []
    for path in paths:
        blob, conflict = files.get(path), conflicts.get(path)
        if conflict is None:
            action, why = "Edited by hand.", "The resolution needed it."
        else:
            kept = {conflict.theirs: "Took upstream's version.", conflict.ours: "Kept the target's version."}
            action = kept.get(blob, "Merged by hand.") if blob else "Left the file out."
            why = f"{conflict.kind.capitalize()}."
        resolutions.append(Resolution(path, blob, ResolvedBy.HAND, action, reason or why))
    return Answer(tuple(resolutions))
