"""What people and tools have put into a run. With the request, this is all that outlives a process."""

from collections.abc import Iterable, Sequence, Set

from msgspec import Struct, field
from msgspec.structs import replace

from reactor.git.repo import Repo
from reactor.model import Blob, Change, CommitId, PickOutcome, State, TreeId
from reactor.plan.series import LEFT_OUT_BY_A_PERSON, Emptied, Pick
from reactor.resolve.resolution import Answer, ResolvedBy


class Recorded(Struct, frozen=True, kw_only=True):
    """What one resolver, the fixups or a person made of one pick."""

    by: ResolvedBy
    answer: Answer = Answer()
    # What a tool was asked: the conflicts' fingerprint, or for fixups the picked tree.
    question: str = ""
    # The edited files as they were before, so that the edits can be carried onto a target that has moved.
    was: dict[str, Blob | None] = field(default_factory=dict)
    round: int = 1
    # It edits a pick that had no conflict.
    is_repair: bool = False
    # It resolved the conflict so that nothing of the pick is left. A branch then keeps no more than that fact.
    emptied: Emptied | None = None
    # It comes from another job, which ran a tool on upstream's text.
    is_untrusted: bool = False


class Retry(Struct, frozen=True):
    """A red verdict, sent back to the resolvers."""

    round: int
    findings: str


class Skip(Struct, frozen=True):
    """Why a change is left out without being tried."""

    outcome: PickOutcome
    reason: str
    # A person left out a pick that could have been taken, so no later run may take it.
    is_refusal: bool = False
    # They have deferred it or refused it for good, which the series' PR records.
    decision: State | None = None


REFUSAL = Skip(PickOutcome.CONFLICT, LEFT_OUT_BY_A_PERSON, is_refusal=True)


class Inputs(Struct, frozen=True, kw_only=True):
    # These go by `Pick.key`.
    answers: dict[str, tuple[Recorded, ...]] = field(default_factory=dict)
    fixups: dict[str, Recorded] = field(default_factory=dict)
    # How the same pick was resolved on another branch. Its `question` is the commit there.
    precedents: dict[str, Recorded] = field(default_factory=dict)
    retries: dict[str, Retry] = field(default_factory=dict)
    # The picks that the person in this clone has been shown, each with the resolutions by hand that it had then.
    seen: dict[str, tuple[Recorded, ...]] = field(default_factory=dict)
    # The published resolution by hand of a pick that this person has resolved too.
    rivals: dict[str, Recorded] = field(default_factory=dict)
    # The changes that are left out, each by its first commit.
    skips: dict[CommitId, Skip] = field(default_factory=dict)
    # A conflict that the resolvers leave waits for the person: in any pick, or in these.
    pauses_at_any: bool = False
    pauses: frozenset[str] = frozenset()
    # The person has asked to work on these. They come first, whatever the resolvers make of them.
    requested: frozenset[str] = frozenset()
    # CI failed the series once, a bisection found nothing, and it was pushed anew.
    is_second_try: bool = False

    def by_hand(self, key: str) -> Recorded | None:
        return next((record for record in self.answers.get(key, ()) if record.by == ResolvedBy.HAND), None)

    @property
    def resolved_by_hand(self) -> frozenset[str]:
        return frozenset(key for key in self.answers if self.by_hand(key))

    def has_a_round_due(self, pick: Pick) -> bool:
        retry = self.retries.get(pick.key)
        return retry is not None and retry.round > pick.round

    def pauses_at(self, key: str) -> bool:
        return self.pauses_at_any or key in self.pauses

    def with_tools_work(self, other: "Inputs") -> "Inputs":
        """These inputs with what resolvers and fixups answered in a run, so that nothing is asked or paid twice."""
        answers = {key: records for key, records in other.answers.items() if not other.by_hand(key)}
        own = {key: records for key, records in self.answers.items() if self.by_hand(key)}
        return replace(self, answers=self.answers | answers | own, fixups=self.fixups | other.fixups)


def keys_of(changes: Iterable[Change]) -> frozenset[str]:
    return frozenset(commit.sha for change in changes for commit in change.commits)


def combined(found: Inputs, own: Inputs, changes: Sequence[Change], *, is_merge: bool = False) -> Inputs:
    """Joins what the fork's branches hold with what this clone has put in.

    No resolution by hand gives way to a choice that was made without seeing it.
    """
    answers, rivals = dict(found.answers), {}
    for key, records in own.answers.items():
        published = found.by_hand(key)
        if own.by_hand(key) and published:
            rivals[key] = published
        if own.by_hand(key) or not published:
            answers[key] = records
    if is_merge:
        rivals = _rivals_of_a_merge(found, own, {change.sha for change in changes}) | rivals
    skips, requested = dict(found.skips), set(own.requested)
    for change in changes:
        keys = [commit.sha for commit in change.commits]
        unseen = [key for key in keys if found.by_hand(key) and not own.seen.get(key)]
        if any(key in own.seen or key in own.requested or own.by_hand(key) for key in keys):
            skips.pop(change.sha, None)
        if change.sha in own.skips and unseen:
            requested.update(unseen)
        elif change.sha in own.skips:
            skips[change.sha] = own.skips[change.sha]
    return replace(
        own,
        answers=answers,
        rivals=rivals,
        fixups=found.fixups | own.fixups,
        retries={key: retry for key, retry in found.retries.items() if not own.by_hand(key)},
        skips=skips,
        requested=frozenset(requested),
        is_second_try=found.is_second_try,
    )


def _rivals_of_a_merge(found: Inputs, own: Inputs, ends: Set[str]) -> dict[str, Recorded]:
    """Two people may resolve the same conflicts in merges that end at different commits."""
    for end in ends & found.resolved_by_hand - own.resolved_by_hand:
        published = found.by_hand(end)
        if published and not any(_files(each) == _files(published) for each in own.seen.get(end, ())):
            return dict.fromkeys(ends & own.resolved_by_hand, published)
    return {}


def _files(record: Recorded) -> dict[str, Blob | None]:
    return {each.path: each.blob for each in record.answer.resolutions}


def record_of(repo: Repo, by: ResolvedBy, answer: Answer, before: TreeId, question: str = "") -> Recorded:
    """`before` is the tree that the answer's files are carried from, if the target moves."""
    was = {resolution.path: repo.file(before, resolution.path) for resolution in answer.resolutions}
    return Recorded(by=by, answer=answer, question=question, was=was)


def records_in(inputs: Inputs) -> Iterable[Recorded]:
    groups = (*inputs.answers.values(), *inputs.seen.values(), inputs.fixups.values())
    return (record for records in groups for record in records)
