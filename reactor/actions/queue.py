"""The scheduled queue of one target: what to open next, within the limits, without ever jamming."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from reactor.actions.upkeep import Upkeep
from reactor.actions.work import Work
from reactor.backport.catch_up import next_changes
from reactor.backport.job import Job, branch_name
from reactor.backport.pick import pick_series
from reactor.backport.plan import draft_job, finish_job
from reactor.backport.publish import is_draft
from reactor.backport.request import Options
from reactor.errors import ReactorError
from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.pick.origins import builds_on
from reactor.remotes.landing import change_with_commit
from reactor.render.text import code
from reactor.status.query import touching
from reactor.workspace import Workspace


class Queue:
    """Iterate over `jobs()`, and call `count` for each PR that comes of one before asking for the next."""

    def __init__(self, workspace: Workspace, ledger: Ledger, work: Work, turn: int = 0) -> None:
        """`turn` shifts the start of the queue, for callers that learn too late which picks open no PR."""
        self._workspace = workspace
        self._ledger = ledger
        self._work = work
        self._turn = turn
        self._watch = workspace.settings.watch
        self._open = {
            pull.head: pull
            for pull in ledger.pulls
            if pull.is_open and pull.head.startswith(branch_name(ledger.target, ""))
        }
        # Whether each of Reactor's open PRs is a draft. Decisions are no picks, and take no place.
        self._drafts = {head: pull.draft for head, pull in self._open.items() if "/decision-" not in head}

    def room(self, *, draft: bool) -> int:
        most = self._watch.max_drafts if draft else self._watch.max_open
        return most - sum(is_one == draft for is_one in self._drafts.values())

    def is_open(self, job: Job) -> bool:
        return job.branch in self._open

    def may_open_draft(self, job: Job) -> bool:
        return self.is_open(job) or self.room(draft=True) > 0

    def count(self, job: Job, *, draft: bool) -> None:
        self._drafts[job.branch] = draft

    def jobs(self) -> Iterator[tuple[Job, bool]]:
        """Each with whether it will be a draft even if its tests pass."""
        upkeep = Upkeep(self._workspace, self._ledger, self._work)
        stale = upkeep.stale_jobs(list(self._open.values()))
        for pull in self._work.arrived:
            self._drafts.pop(pull.head, None)
        for job in stale:
            draft = self._will_be_draft(job)
            if draft or not self._drafts[job.branch] or self.room(draft=False) > 0:
                yield job, draft
        entries = self._watched()
        yield from self._bundle(entries) if self._watch.bundle else self._singles(entries)

    def _watched(self) -> list[Entry]:
        entries = [entry for entry in self._ledger.entries if entry.state == "pending" or entry.may_retry]
        if self._watch.since:
            since = self._workspace.upstream.commit(self._watch.since).sha
            later = set(self._workspace.repo.shas("--first-parent", self._ledger.upstream_tip, f"^{since}"))
            entries = [entry for entry in entries if entry.commit.sha in later]
        if self._watch.title:
            entries = [entry for entry in entries if re.search(self._watch.title, entry.commit.subject)]
        return touching(self._workspace, entries, self._watch.paths) if self._watch.paths else entries

    def _bundle(self, entries: list[Entry]) -> Iterator[tuple[Job, bool]]:
        """One ready bundle at a time, since the next builds on it. A resolution would make it all a draft."""
        if self.room(draft=False) <= 0 or any("/bundle-" in head and not draft for head, draft in self._drafts.items()):
            return
        if changes := next_changes(self._workspace, self._ledger, entries, self._watch.bundle_size):
            job = draft_job(self._workspace, self._ledger, changes, Options(bundle=True, resolve=False))
            job = finish_job(self._workspace, self._ledger, replace(job, in_order=True))
            yield job, self._will_be_draft(job)

    def _singles(self, entries: list[Entry]) -> Iterator[tuple[Job, bool]]:
        # What is open, or will be, is worth waiting for.
        coming = {e.commit.sha for e in self._ledger.entries if e.state == "open"}
        coming |= {entry.commit.sha for entry in entries if entry.state == "pending"}
        start = self._turn * self._watch.max_open % len(entries) if entries else 0
        seen: set[str] = set()
        for entry in entries[start:] + entries[:start]:
            if self.room(draft=False) <= 0 and self.room(draft=True) <= 0:
                return
            try:
                found = None if entry.commit.sha in seen else self._single(entry, coming, seen)
            except ReactorError as error:
                if error.code not in ("git", "lfs", "limit", "pr-unsure"):
                    raise
                self._work.remarks.append(f"Passed over {code(entry.commit.name)}: {code(error.message)}")
                continue
            if found:
                yield found

    def _single(self, entry: Entry, coming: set[str], seen: set[str]) -> tuple[Job, bool] | None:
        workspace, ledger = self._workspace, self._ledger
        picker = workspace.picker(ledger.tip)
        # The cheap questions come first: most runs end here for most commits.
        merge = picker.apply(ledger.tree, entry.commit)
        if not merge.conflicts and merge.tree == ledger.tree:
            coming.discard(entry.commit.sha)
            return None
        if merge.conflicts:
            if (
                entry.may_retry
                or self.room(draft=True) <= 0
                or builds_on(picker, entry.commit, merge.conflicts) & coming
            ):
                return None
        elif self.room(draft=False) <= 0:
            return None
        need_labels = bool(workspace.settings.pull_request.copy_labels)
        change = change_with_commit(workspace.repo, workspace.upstream, entry.commit, need_labels=need_labels)
        seen.update(commit.sha for commit in change.commits)
        if any(each.state not in ("pending", "landed", "left-out") for each in map(ledger.entry, change.commits)):
            return None
        job = draft_job(workspace, ledger, [change], Options())
        draft = self._will_be_draft(job)
        if self.room(draft=draft) <= 0:
            return None
        job = finish_job(workspace, ledger, job)
        return None if any(commit.sha in coming for commit in job.needs) else (job, draft)

    def _will_be_draft(self, job: Job) -> bool:
        workspace = self._workspace.from_own_branch(job.source)
        return is_draft(workspace, job, pick_series(workspace, job))
