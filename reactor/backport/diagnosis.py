"""Explains a job's conflicts: what they need from upstream, or which of the fork's commits causes them."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from reactor.backport.job import Job
from reactor.git.runner import GitError
from reactor.ledger.ledger import Ledger
from reactor.model import Change, Commit, Conflict
from reactor.pick.origins import fork_writers
from reactor.pick.prerequisites import PrerequisiteSearch
from reactor.render.text import shorten
from reactor.workspace import Workspace

_DECIDED = ("deferred", "wont-port")
_MOST_CAUSES = 3


def diagnose(workspace: Workspace, ledger: Ledger, job: Job) -> Job:
    """Fills in `needs`. With --with-deps, they join the job."""
    diagnosis = _Diagnosis(workspace, ledger, job)
    for change in job.changes:
        with suppress(GitError):  # The pick stage reports it.
            diagnosis.add(change)
    order = {commit.sha: position for position, commit in enumerate(ledger.gap)}
    changes = [*job.changes, *(Change.of(commit, prerequisite=True) for commit in diagnosis.taken)]
    reverts = {c.sha: ledger.reverts[c.sha] for c in diagnosis.taken if c.sha in ledger.reverts}
    return replace(
        job,
        changes=tuple(sorted(changes, key=lambda change: order.get(change.sha, len(order))))
        if diagnosis.taken
        else job.changes,
        needs=tuple(sorted(set(diagnosis.needs), key=lambda commit: order[commit.sha])),
        reverts=job.reverts | reverts,
        warnings=(*job.warnings, *dict.fromkeys(diagnosis.warnings)),
    )


class _Diagnosis:
    def __init__(self, workspace: Workspace, ledger: Ledger, job: Job) -> None:
        self._workspace = workspace
        self._ledger = ledger
        self._job = job
        self._picker = workspace.picker(job.base)
        self._tree = job.base_tree
        self.needs: list[Commit] = []
        self.taken: list[Commit] = []
        self.warnings: list[str] = []

    def add(self, change: Change) -> None:
        commits = [commit for commit in change.commits if commit.sha not in self._job.present]
        if not (conflicts := self._advance(commits)):
            return
        self._workspace.progress(f"{change.name} conflicts; looking for what it needs")
        ledger = self._ledger = self._ledger.widened()
        ours = {commit.sha for commit in (*self._job.commits, *self.taken)}
        missing = [e.commit for e in ledger.entries if e.state != "landed" and e.commit.sha not in ours]
        most = self._workspace.settings.prerequisites.max_candidates
        search = PrerequisiteSearch(self._picker, missing, most)
        needs = search.find(self._tree, commits)
        if needs is None:
            self._name_causes(conflicts)
            if search.hit_the_bound:
                self.warnings.append(
                    f"The search for what {change.name} needs stopped after {most} candidates; "
                    "see prerequisites.max_candidates."
                )
            return
        self.needs += needs
        decided = [entry for entry in map(ledger.entry, needs) if entry.state in _DECIDED]
        for entry in decided:
            why = f" ({entry.evidence.reason})" if entry.evidence and entry.evidence.reason else ""
            self.warnings.append(
                f"{change.name} needs {entry.commit.name}, which is {entry.state}{why}. "
                "To take it all the same, name it too, with --bundle."
            )
        if self._job.options.with_deps and not decided:
            self.taken += needs
            self._advance([*needs, *commits])

    def _advance(self, commits: Sequence[Commit]) -> Sequence[Conflict]:
        merge, stuck = self._picker.apply_all(self._tree, commits)
        if not stuck:
            self._tree = merge.tree
        return merge.conflicts

    def _name_causes(self, conflicts: Sequence[Conflict]) -> None:
        for conflict in conflicts[:_MOST_CAUSES]:
            writers = sorted(fork_writers(self._picker, conflict, self._ledger.own))
            commits = sorted(self._workspace.repo.commits(writers), key=lambda commit: -commit.committed)
            # The fork's own work is the likelier cause, and an adapted or early pick the next.
            for commit in sorted(commits, key=lambda commit: bool(self._ledger.picked_by.get(commit.sha)))[:1]:
                what = "an earlier pick" if self._ledger.picked_by.get(commit.sha) else "the fork's own change"
                self.warnings.append(
                    f"The conflict in {conflict.path} comes from {what} {commit.sha[:12]} "
                    f"({shorten(commit.subject, 80)})."
                )
