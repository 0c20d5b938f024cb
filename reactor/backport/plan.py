"""Turns a request into jobs. It reads git and GitHub, and writes to neither."""

from collections.abc import Sequence

from msgspec.structs import replace

from reactor import limits
from reactor.backport.branches import free_branch, open_bundle_with
from reactor.backport.catch_up import next_changes
from reactor.backport.diagnosis import diagnose
from reactor.backport.job import Job
from reactor.backport.request import Options, Request, check_count, check_note, pr_numbers
from reactor.errors import UsageError
from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.ledger.overview import full_ledger, overview
from reactor.model import Change
from reactor.remotes.landing import find_changes
from reactor.workspace import Workspace


def plan(workspace: Workspace, request: Request) -> list[Job]:
    """Everything is looked up first, so that one bad argument changes nothing."""
    check_note(request.options.note)
    check_count(request.next_commits)
    workspace = workspace.from_own_branch(request.source)
    targets = fetched_targets(workspace, request.targets)
    if request.next_commits:
        return [
            _catch_up(workspace, ledger, request) for ledger in full_ledger(workspace.fork, workspace.source(), targets)
        ]
    workspace.templates.load()  # While upstream answers.
    changes = requested_changes(workspace, request.prs, request.commits)
    commits = [commit for change in changes for commit in change.commits]
    jobs = []
    for target in targets:
        ledger = Ledger(workspace.fork, workspace.source(), target, about=commits)
        for group in [changes] if request.options.bundle else [[change] for change in changes]:
            job = draft_job(workspace, ledger, group, request.options)
            job = replace(job, in_order=request.in_order, source=request.source)
            jobs.append(finish_job(workspace, ledger, job, request.branch))
    return jobs


def fetched_targets(workspace: Workspace, chosen: Sequence[str]) -> list[str]:
    workspace.upstream.ask_ahead()
    targets = workspace.targets(chosen)
    workspace.progress(f"Fetching {', '.join(targets)} and {workspace.upstream.name}")
    for target in targets:
        workspace.fork.tip(target)
    return targets


def requested_changes(workspace: Workspace, prs: Sequence[str], hashes: Sequence[str]) -> list[Change]:
    upstream = workspace.upstream
    numbers = pr_numbers(prs, upstream.project)
    if not numbers and not hashes:
        raise UsageError("nothing-asked", "Name an upstream change with --pr or --commit-hash.")
    check_count(len(numbers) + len(hashes))
    need_labels = bool(workspace.settings.pull_request.copy_labels)
    changes = find_changes(workspace.repo, upstream, numbers, need_labels=need_labels)
    for commit in map(upstream.commit, hashes):
        if not any(commit in change.commits for change in changes):
            changes.append(Change.of(commit))
    return changes


def draft_job(workspace: Workspace, ledger: Ledger, changes: Sequence[Change], options: Options) -> Job:
    """A job that can be picked, with what the ledger knows. It has no branch yet."""
    position = {commit.sha: number for number, commit in enumerate(ledger.gap)}
    changes = sorted(changes, key=lambda change: (position.get(change.sha, -1), change.commits[0].committed))
    entries = [ledger.entry(commit) for change in changes for commit in change.commits]
    present: dict[str, str] = {}
    warnings = [warning for change in changes for warning in change.warnings]
    for entry in entries:
        commit, evidence = entry.commit, entry.evidence
        size = len(commit.message.encode())
        limits.refuse_above(limits.MESSAGE_BYTES, size, f"The message of {commit.name} in bytes", "Pick it by hand.")
        if entry.state == "landed" and evidence and evidence.commit and not options.force:
            # A title is too little to call a change present that git cannot find there.
            if evidence.kind == "title" and workspace.picker(ledger.tip).apply(ledger.tree, commit).conflicts:
                warnings.append(f"By its title, {evidence.commit[:12]} picked {commit.name} already. Check that first.")
            elif _was_undone_in_silence(workspace, ledger, entry):
                warnings.append(f"{commit.name} landed in {evidence.commit[:12]}, but its change is gone again.")
            else:
                present[commit.sha] = f"it landed in {evidence.commit[:12]} (evidence: {evidence.kind})"
        elif entry.state in ("deferred", "wont-port", "reverted") and evidence:
            why = f" ({evidence.reason})" if evidence.reason else ""
            warnings.append(f"{commit.name} is {entry.state} on {ledger.target}{why}. This pick overrides that.")
    shas = {entry.commit.sha for entry in entries}
    return Job(
        target=ledger.target,
        base=ledger.tip,
        base_tree=ledger.tree,
        branch="",
        changes=tuple(changes),
        options=options,
        present=present,
        held=_held(ledger, shas) if options.bundle else {},
        reverts={sha: revert for sha, revert in ledger.reverts.items() if sha in shas or revert.sha in shas},
        warnings=tuple(warnings),
    )


def finish_job(workspace: Workspace, ledger: Ledger, job: Job, branch: str | None = None) -> Job:
    """Adds what a conflict needs, and the branch."""
    if not job.in_order:
        job = diagnose(workspace, ledger, job)
    job = replace(job, branch=branch or free_branch(workspace, ledger, job))
    return job if branch or job.options.bundle else replace(job, covered_by=open_bundle_with(workspace, job))


def _catch_up(workspace: Workspace, ledger: Ledger, request: Request) -> Job:
    entries = ledger.entries
    if request.from_frontier and (frontier := overview(ledger).frontier) in ledger.gap:
        entries = entries[ledger.gap.index(frontier) + 1 :]
    changes = next_changes(workspace, ledger, entries, request.next_commits)
    job = draft_job(workspace, ledger, changes, replace(request.options, bundle=True))
    if request.options.with_deps:
        job = diagnose(workspace, ledger, job)
    return finish_job(workspace, ledger, replace(job, in_order=True))


def _held(ledger: Ledger, asked: set[str]) -> dict[str, str]:
    return {
        entry.commit.sha: f"{entry.commit.name}, which is {entry.state}"
        for entry in ledger.entries
        if entry.state not in ("landed", "pending") and entry.commit.sha not in asked
    }


def _was_undone_in_silence(workspace: Workspace, ledger: Ledger, entry: Entry) -> bool:
    """The fork had the change, upstream still has it, and yet all of it applies to the target again."""
    assert entry.evidence and entry.evidence.commit
    repo, picker, commit = workspace.repo, workspace.picker(ledger.tip), entry.commit

    def applies(tree: str) -> bool:
        merge = picker.apply(tree, commit)
        return not merge.conflicts and merge.tree != tree

    if not applies(ledger.tree) or applies(repo.commit(ledger.upstream_tip).tree):
        return False
    taken = len(repo.changes_of(commit)) - len(picker.dropped(commit))
    landing = repo.commit(entry.evidence.commit).tree
    return picker.apply(landing, commit).tree == landing and (
        len(repo.changes(ledger.tree, picker.apply(ledger.tree, commit).tree)) == taken
    )
