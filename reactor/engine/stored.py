"""The format in which a paused run is stored: its request, its inputs, and what its worktree shows.

These structs serve nothing else, so the engine's own can change freely. A change to a released version
needs a new one, a migration and a sample in tests/stored/.
"""

from collections.abc import Iterable, Mapping

from msgspec import Struct, convert, to_builtins

from reactor.engine.inputs import Inputs, Recorded, Skip
from reactor.git.repo import Repo
from reactor.model import Blob, BlobId, Branch, Change, CommitId, Conflict, Merge, PickOutcome, State, TreeId
from reactor.plan.request import Lease, MergeUpstream, Options, Origin, Policy, Request, Tips
from reactor.plan.series import Action, Emptied, Pick
from reactor.resolve.resolution import Answer, Confidence, Resolution, ResolvedBy
from reactor.workspace import WorkspaceOptions

FORMAT_VERSION = 3

#: A file's mode and id, with a space between them. None where there is no file.
File = str | None


class Paused(Struct, frozen=True, kw_only=True):
    """A run that waits for a person, as the engine has it."""

    place: WorkspaceOptions
    request: Request
    # Only what this clone has put in. What the fork's branches hold is read again each time.
    inputs: Inputs
    # The pick that the worktree shows, with the tree and the conflicts as they were put there.
    shown: Pick
    # The worktree's HEAD. Unknown for a worktree that an earlier release set up.
    head: CommitId | None = None
    # While the worktree is being switched to that pick: what it held before.
    switching_from: TreeId | None = None
    # The ignored files in the worktree that the person has been told of.
    named_ignored: frozenset[str] = frozenset()


class _Stored(Struct, frozen=True, kw_only=True, omit_defaults=True):
    pass


class StoredChange(_Stored, frozen=True, kw_only=True):
    commits: tuple[CommitId, ...]
    pr: int | None = None
    title: str | None = None
    labels: tuple[str, ...] = ()
    may_be_part: bool = False


class StoredOptions(_Stored, frozen=True, kw_only=True):
    no_submit: bool = False
    skip_tests: bool = False
    skip_lint: bool = False
    with_deps: bool = False
    resolve: bool = True
    force: bool = False
    note: str | None = None


class StoredRequest(_Stored, frozen=True, kw_only=True):
    target: Branch
    branch: Branch
    policy: Policy
    changes: tuple[StoredChange, ...]
    target_tip: CommitId
    upstream_tip: CommitId | None = None
    upstream_identity: str = ""
    options: StoredOptions = StoredOptions()
    merge: MergeUpstream | None = None
    source: Branch | None = None
    flags: tuple[str, ...] = ()
    later: tuple[str, ...] = ()


class StoredEdit(_Stored, frozen=True, kw_only=True):
    path: str
    before: File = None
    after: File = None
    by: ResolvedBy
    action: str
    reason: str
    person: str | None = None


class StoredAnswer(_Stored, frozen=True, kw_only=True):
    by: ResolvedBy
    edits: tuple[StoredEdit, ...] = ()
    question: str = ""
    round: int = 1
    is_repair: bool = False
    emptied: Emptied | None = None
    confidence: Confidence = Confidence.SURE
    complaint: str | None = None
    usage: str | None = None
    doubt: str | None = None


class StoredSkip(_Stored, frozen=True, kw_only=True):
    reason: str
    is_refusal: bool = False
    decision: State | None = None


class StoredConflict(_Stored, frozen=True, kw_only=True):
    path: str
    kind: str
    base: File = None
    ours: File = None
    theirs: File = None
    # It was resolved already when it was shown.
    is_settled: bool = False


class StoredStop(_Stored, frozen=True, kw_only=True):
    action: Action
    commit: CommitId
    before: TreeId
    tree: TreeId
    conflicts: tuple[StoredConflict, ...] = ()
    edits: tuple[StoredEdit, ...] = ()
    is_contested: bool = False
    head: CommitId | None = None
    switching_from: TreeId | None = None
    named_ignored: frozenset[str] = frozenset()


class StoredPause(_Stored, frozen=True, kw_only=True):
    version: int
    place: WorkspaceOptions
    request: StoredRequest
    stop: StoredStop
    answers: dict[str, tuple[StoredAnswer, ...]] = {}
    seen: dict[str, tuple[StoredAnswer, ...]] = {}
    fixups: dict[str, StoredAnswer] = {}
    skips: dict[CommitId, StoredSkip] = {}
    # The picks at whose conflicts it pauses. None stands for all.
    pauses: frozenset[str] | None = None
    requested: frozenset[str] = frozenset()


def to_stored(paused: Paused) -> StoredPause:
    request, inputs, shown = paused.request, paused.inputs, paused.shown
    assert request.lease
    left = {conflict.path: conflict for conflict in shown.conflicts}
    conflicts = {conflict.path: conflict for conflict in (shown.raw.conflicts if shown.raw else ())} | left
    return StoredPause(
        version=FORMAT_VERSION,
        place=paused.place,
        request=StoredRequest(
            target=request.target,
            branch=request.lease.branch,
            policy=request.policy,
            changes=tuple(map(_stored_change, request.changes)),
            target_tip=request.asked_at.target,
            upstream_tip=request.asked_at.upstream,
            upstream_identity=request.asked_at.source,
            options=convert(request.options, StoredOptions, from_attributes=True),
            merge=request.merge,
            source=request.source,
            flags=request.recorded_flags,
            later=request.later,
        ),
        stop=StoredStop(
            action=shown.action,
            commit=shown.commit.sha,
            before=shown.before,
            tree=shown.tree,
            conflicts=tuple(stored_conflict(each, is_settled=path not in left) for path, each in conflicts.items()),
            edits=stored_edits(shown.resolutions, {}),
            is_contested=shown.is_contested,
            head=paused.head,
            switching_from=paused.switching_from,
            named_ignored=paused.named_ignored,
        ),
        answers={key: tuple(map(stored_answer, records)) for key, records in inputs.answers.items()},
        seen={key: tuple(map(stored_answer, records)) for key, records in inputs.seen.items()},
        fixups={key: stored_answer(record) for key, record in inputs.fixups.items()},
        skips={sha: convert(skip, StoredSkip, from_attributes=True) for sha, skip in inputs.skips.items()},
        pauses=None if inputs.pauses_at_any else inputs.pauses,
        requested=inputs.requested,
    )


def from_stored(stored: StoredPause, repo: Repo) -> Paused:
    asked, stop = stored.request, stored.stop
    shas = [stop.commit, *(sha for change in asked.changes for sha in change.commits)]
    commits = {commit.sha: commit for commit in repo.commits(shas)}
    changes = tuple(
        Change(
            tuple(commits[sha] for sha in each.commits),
            each.pr,
            each.labels,
            title=each.title,
            may_be_part=each.may_be_part,
        )
        for each in asked.changes
    )
    commit = commits[stop.commit]
    conflicts = tuple(_conflict(each) for each in stop.conflicts if not each.is_settled)
    return Paused(
        place=stored.place,
        request=Request(
            target=asked.target,
            policy=asked.policy,
            origin=Origin.PAUSE,
            changes=changes,
            asked_at=Tips(asked.target_tip, asked.upstream_tip, asked.upstream_identity),
            options=convert(to_builtins(asked.options), Options),
            merge=asked.merge,
            source=asked.source,
            recorded_flags=asked.flags,
            lease=Lease(asked.branch),
            moves_to_tip=True,
            is_unfinished=bool(asked.later),
            later=asked.later,
        ),
        inputs=Inputs(
            answers={key: tuple(map(_recorded, answers)) for key, answers in stored.answers.items()},
            seen={key: tuple(map(_recorded, answers)) for key, answers in stored.seen.items()},
            fixups={key: _recorded(answer) for key, answer in stored.fixups.items()},
            skips={
                sha: Skip(PickOutcome.CONFLICT, each.reason, each.is_refusal, each.decision)
                for sha, each in stored.skips.items()
            },
            pauses_at_any=stored.pauses is None,
            pauses=stored.pauses or frozenset(),
            requested=stored.requested,
        ),
        shown=Pick(
            change=next((each for each in changes if commit in each.commits), Change.of(commit)),
            commit=commit,
            outcome=PickOutcome.CONFLICT if conflicts else PickOutcome.RESOLVED if stop.edits else PickOutcome.CLEAN,
            action=stop.action,
            before=stop.before,
            tree=stop.tree,
            is_taken=True,
            raw=Merge(stop.tree, tuple(map(_conflict, stop.conflicts))),
            conflicts=conflicts,
            resolutions=_resolutions(stop.edits),
            is_contested=stop.is_contested,
        ),
        head=stop.head,
        switching_from=stop.switching_from,
        named_ignored=stop.named_ignored,
    )


def stored_answer(record: Recorded) -> StoredAnswer:
    answer = record.answer
    return StoredAnswer(
        by=record.by,
        edits=stored_edits(answer.resolutions, record.was),
        question=record.question,
        round=record.round,
        is_repair=record.is_repair,
        emptied=record.emptied,
        confidence=answer.confidence,
        complaint=answer.complaint,
        usage=answer.usage,
        doubt=answer.doubt,
    )


def stored_edits(resolutions: Iterable[Resolution], was: Mapping[str, Blob | None]) -> tuple[StoredEdit, ...]:
    return tuple(
        StoredEdit(
            path=each.path,
            before=_file(was.get(each.path)),
            after=_file(each.blob),
            by=each.by,
            action=each.action,
            reason=each.reason,
            person=each.person,
        )
        for each in resolutions
    )


def stored_conflict(conflict: Conflict, *, is_settled: bool = False) -> StoredConflict:
    base, ours, theirs = map(_file, (conflict.base, conflict.ours, conflict.theirs))
    return StoredConflict(
        path=conflict.path, kind=conflict.kind, base=base, ours=ours, theirs=theirs, is_settled=is_settled
    )


def _stored_change(change: Change) -> StoredChange:
    commits = tuple(commit.sha for commit in change.commits)
    return StoredChange(
        commits=commits, pr=change.pr, title=change.title, labels=change.labels, may_be_part=change.may_be_part
    )


def _recorded(stored: StoredAnswer) -> Recorded:
    return Recorded(
        by=stored.by,
        answer=Answer(_resolutions(stored.edits), stored.complaint, stored.confidence, stored.usage, stored.doubt),
        question=stored.question,
        was={edit.path: _blob(edit.before) for edit in stored.edits},
        round=stored.round,
        is_repair=stored.is_repair,
        emptied=stored.emptied,
    )


def _resolutions(edits: Iterable[StoredEdit]) -> tuple[Resolution, ...]:
    return tuple(
        Resolution(edit.path, _blob(edit.after), edit.by, edit.action, edit.reason, edit.person) for edit in edits
    )


def _conflict(stored: StoredConflict) -> Conflict:
    return Conflict(stored.path, stored.kind, _blob(stored.base), _blob(stored.ours), _blob(stored.theirs))


def _file(blob: Blob | None) -> File:
    return f"{blob.mode} {blob.oid}" if blob else None


def _blob(file: File) -> Blob | None:
    mode, _, oid = (file or "").partition(" ")
    return Blob(mode, BlobId(oid)) if file else None
