"""An event's work split over jobs, so that upstream's code never runs beside a write token.

    plan     reads GitHub and may comment     writes plan.json and objects.pack
    resolve  runs resolver.command, no token  writes resolutions.json
    test     runs the gate, no token          writes verdicts/N.json
    publish  holds the write token            picks again, compares, pushes

The test job can tamper with any file, so the digests of the others travel apart, as job outputs.
"""

import base64
import hashlib
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from reactor import limits
from reactor.actions.handling import Handled, finish, plan_event, report, with_options
from reactor.actions.payload import Event
from reactor.actions.work import Work
from reactor.backport.job import Job
from reactor.backport.pick import no_outside, pick_series
from reactor.backport.publish import publish
from reactor.backport.request import Request
from reactor.backport.result import Result
from reactor.backport.road import contained
from reactor.backport.verify import Verification, verify, why_untested
from reactor.errors import ReactorError, UsageError
from reactor.gate.gate import has_checks
from reactor.gate.report import Report
from reactor.git.packs import read_pack, write_pack
from reactor.model import Blob, Commit, Merge, Progress
from reactor.render.text import code
from reactor.resolve.command import CommandResolver, checked_settlement
from reactor.resolve.resolution import Answer, Outside, fingerprint
from reactor.settings.schema import Settings
from reactor.storage import from_json, save
from reactor.workspace import Workspace, WorkspaceOptions

T = TypeVar("T")


class Plan(Struct, frozen=True):
    settings: Settings
    work: Work


class Carried(Struct, frozen=True):
    """A tool's files for one set of conflicts: by path, the mode and the content in base64, or None if deleted."""

    files: dict[str, tuple[str, str] | None]
    complaint: str | None


class Folder(Struct, frozen=True):
    """The files that the phases share, with the digests that they must have."""

    path: Path
    plan_digest: str | None = None
    resolutions_digest: str | None = None

    def plan(self) -> Plan:
        return _read(self.path / "plan.json", Plan, self.plan_digest or "")

    def resolutions(self) -> dict[str, Carried]:
        """Without the resolve job's digest, whatever lies there is someone else's."""
        if not self.resolutions_digest:
            return {}
        return _read(self.path / "resolutions.json", dict[str, Carried], self.resolutions_digest)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _write(path: Path, value: object) -> str:
    save(path, value)
    return _digest(path.read_bytes())


def _read(path: Path, kind: type[T], digest: str | None) -> T:
    try:
        limits.refuse_above(limits.REPORT_BYTES, path.stat().st_size, f"The size of {path.name} in bytes", "")
        data = path.read_bytes()
        if digest is not None and _digest(data) != digest:
            raise ValueError("its digest is not the one that its job gave")
        return from_json(data, kind)
    except (OSError, ValueError) as error:
        raise UsageError("phase", f"Cannot use {path}: {error}. Run the whole workflow again.") from error


def plan_phase(workspace: Workspace, event: Event, asked: Request, folder: Folder) -> tuple[Handled, dict[str, object]]:
    """Also returns the job's outputs."""
    handled = plan_event(workspace, event, asked, None)
    work = handled.work
    limits.refuse_above(limits.MATRIX_JOBS, len(work.jobs), "The number of PRs in one run", "Ask for fewer at a time.")
    work.jobs = [with_options(job, asked.options) for job in work.jobs]
    report(workspace, handled, unfinished=True)
    work.remarks += [f"Failed: {code(error.message)}" for error in handled.errors]
    to_resolve, to_test = False, []
    for number, job in enumerate(work.jobs):
        resolves, tests = _needs(workspace.from_own_branch(job.source), job)
        to_resolve |= resolves
        to_test += [number] * tests
    digest = _write(folder.path / "plan.json", Plan(workspace.settings, work))
    commits = (commit.sha for job in work.jobs for commit in job.commits)
    write_pack(workspace.repo, commits, {job.base for job in work.jobs}, folder.path / "objects.pack")
    return handled, {"plan-digest": digest, "resolve": to_resolve, "matrix": to_test, "publish": work.needs_publishing}


def _needs(workspace: Workspace, job: Job) -> tuple[bool, bool]:
    """Whether the job needs the resolve phase, and the test phase."""
    try:
        series = pick_series(workspace, job)
    except ReactorError:
        return False, False  # Publishing meets the same error, and reports it.
    has_conflict = any(pick.outcome == "conflict" for pick in series.picks)
    resolves = has_conflict and job.options.resolve and workspace.settings.resolver.command is not None
    wanted = why_untested(job, series) is None or (resolves and not job.options.skip_tests)
    return resolves, wanted and has_checks(workspace.gate_setup, job.base_tree)


def _offline(place: WorkspaceOptions, progress: Progress, folder: Folder) -> tuple[Workspace, Work]:
    plan = folder.plan()
    workspace = Workspace(place, progress, plan.settings)
    for job in plan.work.jobs:
        if workspace.repo.is_shallow or not workspace.repo.find(f"{job.base}^{{commit}}"):
            workspace.fork.tip(job.target)
    read_pack(workspace.repo, folder.path / "objects.pack")
    return workspace, plan.work


def resolve_phase(place: WorkspaceOptions, progress: Progress, folder: Folder) -> dict[str, object]:
    workspace, work = _offline(place, progress, folder)
    resolver = CommandResolver(workspace.fork, workspace.settings.resolver, workspace.progress)
    for job in work.jobs:
        own = workspace.from_own_branch(job.source)
        if _needs(own, job)[0]:
            pick_series(own, job, resolver)

    def carried(settlement: Answer) -> Carried:
        files = {
            each.path: (each.blob.mode, base64.b64encode(workspace.repo.content(each.blob)).decode())
            if each.blob
            else None
            for each in settlement.resolutions
        }
        return Carried(files, settlement.complaint)

    resolutions = {key: carried(settlement) for key, settlement in resolver.settlements.items()}
    return {"resolutions-digest": _write(folder.path / "resolutions.json", resolutions)}


def _carried_resolutions(workspace: Workspace, folder: Folder, job: Job) -> Outside:
    """They are checked again here: the job that made them ran a tool on upstream's text."""
    resolutions, repo = folder.resolutions(), workspace.repo

    def outside(commit: Commit, merge: Merge) -> Answer:
        carried = resolutions.get(fingerprint(commit, merge), Carried({}, None))
        edits = {
            path: file and Blob(file[0], repo.write_blob(base64.b64decode(file[1])))
            for path, file in carried.files.items()
        }
        checked = checked_settlement(repo, merge, edits)
        return Answer(checked.resolutions, checked.complaint or carried.complaint)

    return outside if job.options.resolve else no_outside


def test_phase(place: WorkspaceOptions, progress: Progress, folder: Folder, number: int) -> Verification:
    workspace, work = _offline(place, progress, folder)
    if not 0 <= number < len(work.jobs):
        raise UsageError("phase", f"The plan has no job {number}. Give --job a number from the plan's matrix.")
    job = work.jobs[number]
    workspace = workspace.from_own_branch(job.source)
    verification = verify(workspace, job, _carried_resolutions(workspace, folder, job))
    save(folder.path / "verdicts" / f"{number}.json", verification)
    return verification


def publish_phase(place: WorkspaceOptions, progress: Progress, folder: Folder, asked: Request) -> Handled:
    plan = folder.plan()
    workspace, work = Workspace(place, progress, plan.settings), plan.work
    handled = Handled(work)
    for number, job in enumerate(work.jobs):
        is_counted = job.branch in work.counted_ready
        may_open_draft = not is_counted or work.spare_drafts[job.target] > 0
        result = _publish(workspace.from_own_branch(job.source), folder, number, job, may_open_draft)
        if is_counted and result.delivery.pull and result.delivery.pull.draft:
            work.spare_drafts[job.target] -= 1
        handled.results.append(result)
    finish(workspace, handled, asked.options)
    return handled


def _publish(workspace: Workspace, folder: Folder, number: int, job: Job, may_open_draft: bool) -> Result:
    def stages() -> Result:
        workspace.fork.tip(job.target)
        for commit in job.commits:
            workspace.upstream.commit(commit.sha)
        outside = _carried_resolutions(workspace, folder, job)
        verification = _verdict(workspace, folder.path / "verdicts" / f"{number}.json", job, outside)
        return publish(workspace, job, outside, verification, may_open_draft=may_open_draft)

    return contained(job, stages)


def _verdict(workspace: Workspace, path: Path, job: Job, outside: Outside) -> Verification:
    series = pick_series(workspace, job, outside)
    if why_untested(job, series) or not has_checks(workspace.gate_setup, job.base_tree):
        return verify(workspace, job, outside)  # With no check to run, this runs nothing.
    try:
        verification = _read(path, Verification, None)
    except UsageError:
        return Verification(series.tree, Report("not-tested", "the test job gave no verdict", blocked=True))
    if verification.failed and not job.options.bundle:
        raise ReactorError("verdict", "The test job dropped a pick from what is no bundle, so nothing was published.")
    return verification
