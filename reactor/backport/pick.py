"""Applies a job's commits one after another, in memory. The result is trees; commits come later."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from reactor.backport.job import Job
from reactor.errors import ReactorError
from reactor.git.merge import with_named_sides
from reactor.git.runner import GitError
from reactor.model import Change, Commit, Conflict, Merge
from reactor.pick.origins import builds_on
from reactor.render.text import some
from reactor.resolve.automatic import resolve_automatically, size_complaint
from reactor.resolve.resolution import Answer, Outside, Resolution
from reactor.workspace import Workspace

PickOutcome = Literal["clean", "resolved", "conflict", "present", "excluded", "failed", "blocked", "error"]
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_LFS_POINTER_BYTES = 1024


class Pick(Struct, frozen=True):
    change: Change
    commit: Commit
    outcome: PickOutcome
    # The trees before and after. They are the same for a pick that is not in the branch.
    before: str
    tree: str
    is_taken: bool = False
    # Why it is not taken.
    reason: str = ""
    # What git made of it, with markers, if that was a conflict.
    raw: Merge | None = None
    conflicts: tuple[Conflict, ...] = ()
    resolutions: tuple[Resolution, ...] = ()
    dropped: tuple[str, ...] = ()
    complaint: str | None = None

    @property
    def name(self) -> str:
        return self.change.name if len(self.change.commits) == 1 else f"{self.commit.sha[:12]} of {self.change.name}"

    @property
    def is_left_out(self) -> bool:
        return not self.is_taken and self.outcome not in ("present", "excluded")


class Series(Struct, frozen=True):
    picks: tuple[Pick, ...]
    tree: str

    @property
    def taken(self) -> list[Pick]:
        return [pick for pick in self.picks if pick.is_taken]

    @property
    def outcome(self) -> str:
        """Of what the branch holds; where it holds nothing, of what was tried."""
        outcomes = {pick.outcome for pick in self.taken or self.picks}
        if outcomes & {"conflict", "blocked"}:
            return "conflict"
        ranked = (("error", "error"), ("resolved", "resolved"), ("clean", "clean"), ("failed", "clean"))
        shown = next((shown for outcome, shown in ranked if outcome in outcomes), None)
        return shown or ("excluded" if outcomes == {"excluded"} else "present")


def no_outside(commit: Commit, merge: Merge) -> Answer:
    return Answer()


def pick_series(
    workspace: Workspace, job: Job, outside: Outside = no_outside, failed: Mapping[str, str] = {}
) -> Series:
    """`failed` has the changes that broke the gate, each by its first commit, with what they broke."""
    run = _Run(workspace, job, outside)
    for change in job.changes:
        if change.sha in failed:
            run.leave_out(change, "failed", failed[change.sha])
        else:
            run.add(change)
    return Series(tuple(run.picks), run.tree)


class _Run:
    def __init__(self, workspace: Workspace, job: Job, outside: Outside) -> None:
        self._workspace = workspace
        self._job = job
        self._outside = outside
        self._picker = workspace.picker(job.base)
        self._held = dict(job.held)
        self._stopped_at: Pick | None = None
        self.picks: list[Pick] = []
        self.tree = job.base_tree

    def add(self, change: Change) -> None:
        """A bundle takes a change whole or not at all. Anything else stops at its first conflict."""
        picks: list[Pick] = []
        for commit in change.commits:
            tree = picks[-1].tree if picks else self.tree
            if self._stopped_at:
                picks.append(Pick(change, commit, "blocked", tree, tree, reason=f"it follows {self._stopped_at.name}"))
                continue
            picks.append(pick := self._attempt(change, commit, tree))
            if self._job.options.bundle and pick.outcome in ("conflict", "blocked", "error"):
                self.leave_out(change, "blocked", f"it is one change with {commit.sha[:12]}", pick)
                return
            if pick.outcome == "conflict":
                self._stopped_at = pick
        self.picks += picks
        self.tree = picks[-1].tree

    def leave_out(self, change: Change, outcome: PickOutcome, reason: str, cause: Pick | None = None) -> None:
        for commit in change.commits:
            self._held[commit.sha] = f"{change.name}, which was left out"
            if cause and cause.commit == commit:
                self.picks.append(replace(cause, before=self.tree, tree=self.tree, is_taken=False, resolutions=()))
            else:
                self.picks.append(Pick(change, commit, outcome, self.tree, self.tree, reason=reason))

    def _attempt(self, change: Change, commit: Commit, tree: str) -> Pick:
        untaken = Pick(change, commit, "present", tree, tree)
        try:
            return self._pick(untaken)
        except ReactorError as error:
            if not self._job.options.bundle or not (isinstance(error, GitError) or error.code == "lfs"):
                raise
            return replace(untaken, outcome="error", reason=error.message)

    def _pick(self, pick: Pick) -> Pick:
        commit, job = pick.commit, self._job
        if commit.sha in job.present:
            return replace(pick, reason=job.present[commit.sha])
        pick = replace(pick, dropped=tuple(change.path for change in self._picker.dropped(commit)))
        if self._picker.is_excluded(commit):
            return replace(pick, outcome="excluded", reason="paths.exclude leaves nothing of it")
        # Such a revert changes nothing today, but the fork will need it once it takes the original.
        if undone := [sha for sha, revert in job.reverts.items() if revert == commit and sha in self._held]:
            return replace(pick, outcome="blocked", reason=f"it reverts {self._held[undone[0]]}")
        merge = self._picker.apply(pick.before, commit)
        if not merge.conflicts and merge.tree == pick.before:
            return replace(pick, reason="picking it changes nothing")
        self._refuse_lfs(pick, merge)
        if not merge.conflicts:
            return replace(pick, outcome="clean", tree=merge.tree, is_taken=True)
        pick = replace(pick, conflicts=merge.conflicts)
        if self._held and (needed := builds_on(self._picker, commit, merge.conflicts) & self._held.keys()):
            return replace(pick, outcome="blocked", reason=f"it needs {self._held[min(needed)]}")
        return self._settle(pick, with_named_sides(self._workspace.repo, merge))

    def _settle(self, pick: Pick, raw: Merge) -> Pick:
        repo = self._workspace.repo

        def after(merge: Merge, resolutions: tuple[Resolution, ...]) -> Merge:
            edits = {resolution.path: resolution.blob for resolution in resolutions}
            return Merge(repo.edit_tree(merge.tree, edits), tuple(c for c in merge.conflicts if c.path not in edits))

        uses_rules = self._job.options.resolve and self._workspace.settings.resolver.builtin
        own = resolve_automatically(repo, raw) if uses_rules else ()
        left = after(raw, own)
        settlement = self._outside(pick.commit, left) if left.conflicts else Answer()
        left = after(left, settlement.resolutions)
        return replace(
            pick,
            outcome="conflict" if left.conflicts else "resolved",
            tree=left.tree,
            is_taken=True,
            reason=f"it conflicts in {some((c.path for c in left.conflicts), 3)}" if left.conflicts else "",
            raw=raw,
            conflicts=left.conflicts,
            resolutions=own + settlement.resolutions,
            complaint=settlement.complaint or (size_complaint(repo, left) if uses_rules else None),
        )

    def _refuse_lfs(self, pick: Pick, merge: Merge) -> None:
        """The pointer alone would leave the fork with a file that nobody can check out."""
        repo = self._workspace.repo
        if self._workspace.upstream_is_fork:
            return
        for change in repo.changes(pick.before, merge.tree):
            blob = change.new
            if (
                blob
                and blob.is_regular
                and 0 < repo.size(blob) < _LFS_POINTER_BYTES
                and repo.content(blob).startswith(_LFS_POINTER)
            ):
                raise ReactorError(
                    "lfs",
                    f"{pick.name} brings the Git LFS file {change.path}, and Reactor does not copy LFS objects. "
                    "Pick it by hand with git-lfs, or add the file to paths.exclude.",
                )
