"""Looks after Reactor's own PRs and branches as the target moves. A person's commits are never touched."""

from collections.abc import Sequence
from contextlib import suppress

from reactor.actions.work import Work
from reactor.backport.branches import commits_on, is_untouched, picks_on
from reactor.backport.job import Job
from reactor.backport.marker import marker_in
from reactor.backport.pick import pick_series
from reactor.backport.plan import plan
from reactor.errors import UsageError
from reactor.forge.protocol import Forge, PullRequest
from reactor.git.merge import Merger
from reactor.git.transport import BranchMovedError
from reactor.ledger.ledger import Ledger
from reactor.render.text import code
from reactor.workspace import Workspace


class Upkeep:
    def __init__(self, workspace: Workspace, ledger: Ledger, work: Work) -> None:
        self._workspace = workspace
        self._ledger = ledger
        self._work = work

    def stale_jobs(self, open_pulls: Sequence[PullRequest]) -> list[Job]:
        """What to pick again. Notes in the work what to close and to delete."""
        fork = self._workspace.fork
        idle = set(fork.own_branches(self._ledger.target)) - {pull.head for pull in open_pulls}
        for pull in self._ledger.pulls:
            if pull.merged and pull.head in idle and fork.listing.branches[pull.head] == pull.head_sha:
                self._work.merged_branches[pull.head] = pull.head_sha
        tips = fork.tips(pull.head for pull in open_pulls)
        jobs = []
        for pull in sorted(open_pulls, key=lambda pull: pull.number):
            try:
                jobs += self._look_at(pull, tips[pull.head]) if pull.head in tips else []
            except UsageError as error:
                self._work.remarks.append(f"Could not pick {pull.url} again: {code(error.message)}")
        return jobs

    def _look_at(self, pull: PullRequest, tip: str) -> list[Job]:
        repo, ledger = self._workspace.repo, self._ledger
        marker = marker_in(pull.body)
        request = marker.request(pull) if marker else None
        commits = commits_on(repo, tip, ledger.tip)
        if not (marker and request and commits and is_untouched(repo, tip, ledger.tip)):
            return []
        (base,) = commits[-1].parents
        if base == ledger.tip:
            return []
        picks = picks_on(repo, tip, ledger.tip)
        landed = {entry.commit.sha for entry in ledger.entries if entry.state == "landed"}
        merge = Merger(repo, ledger.tip).merge(base, ledger.tree, tip)
        adds_nothing = not merge.conflicts and merge.tree == ledger.tree
        if (
            not (pull.draft and marker.draft)
            and not merge.conflicts
            and not (picks and (adds_nothing or picks <= landed))
        ):
            return []
        (job,) = plan(self._workspace, request)
        if pick_series(self._workspace.from_own_branch(job.source), job).outcome == "present":
            self._work.arrived.append(pull)
            return []
        return [job]


def tidy_up(workspace: Workspace, github: Forge, work: Work) -> list[str]:
    """Closes and deletes what planning noted, and says what it did."""
    fork = workspace.fork
    done = []
    branches = dict(work.merged_branches)
    for pull in work.arrived:
        if fork.listing.branches.get(pull.head) == pull.head_sha:
            github.edit_pull(pull.number, state="closed")
            github.add_comment(pull.number, f"Closed, because {code(pull.base)} has this change by now.")
            branches[pull.head] = pull.head_sha
            done.append(f"Closed {pull.url}: its change has arrived.")
    for branch, tip in branches.items():
        with suppress(BranchMovedError):  # Someone has a use for it.
            fork.push(branch, None, tip)
            done.append(f"Deleted the branch {code(branch)}.")
    return done
