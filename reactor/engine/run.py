"""A run: a plan, and all that people and tools have put in since.

It holds inputs only. How far it has come is worked out by replaying it, so that can never disagree with git.
"""

from msgspec import Struct, field

from reactor.gate.report import CheckResult, Report
from reactor.model import Blob, CommitId, PickOutcome, TreeId
from reactor.plan.plan import Plan
from reactor.resolve.resolution import Answer, ResolvedBy


class Recorded(Struct, frozen=True, kw_only=True):
    """What one resolver, the fixups or a person made of one pick."""

    by: ResolvedBy
    answer: Answer
    # What was asked: the conflicts' fingerprint, or for fixups the picked tree.
    question: str
    # The edited files as they were before, so that the edits can be carried onto a target that has moved.
    was: dict[str, Blob | None] = field(default_factory=dict)
    round: int = 1
    # It edits a pick that had no conflict.
    is_repair: bool = False
    # It comes from another job, which ran a tool on upstream's text.
    is_untrusted: bool = False
    # It was read from another PR's branch, where it stays even if it does not fit here.
    is_borrowed: bool = False


class Retry(Struct, frozen=True):
    """A red gate, sent back to the resolvers."""

    round: int
    findings: str
    last_try: TreeId | None = None


class Skip(Struct, frozen=True):
    outcome: PickOutcome
    reason: str
    # A person left out a pick that could have been taken, so no later replay may take it.
    is_refusal: bool = False


REFUSED = Skip(PickOutcome.CONFLICT, "a person left it out", is_refusal=True)


class Build(Struct, frozen=True):
    """What the fork's CI says of one commit of the branch."""

    tree: TreeId
    report: Report


class Published(Struct, frozen=True, kw_only=True):
    """The run's branch, as it was found on the fork."""

    base: CommitId
    # The commits of the picks, and their trees.
    commits: tuple[CommitId, ...]
    trees: tuple[TreeId, ...]
    # Later than the picks while CI is bisecting.
    tip: CommitId
    # Of the last pick, then of each step of a bisection. Empty where the PR does not ask CI.
    builds: tuple[Build, ...] = ()
    local_checks: tuple[CheckResult, ...] = ()
    # The checks of the fork's CI that are green on the base.
    green_on_base: frozenset[str] = frozenset()


class Verdicts(Struct, frozen=True):
    """What the local gate found, by tree."""

    confirmed: dict[str, Report] = field(default_factory=dict)
    # Single runs, for a bisection.
    probes: dict[str, Report] = field(default_factory=dict)


class Run(Struct, frozen=True, kw_only=True):
    plan: Plan
    # These three go by `Pick.key`.
    answers: dict[str, tuple[Recorded, ...]] = field(default_factory=dict)
    fixups: dict[str, Recorded] = field(default_factory=dict)
    retries: dict[str, Retry] = field(default_factory=dict)
    # The steps that are left out, each by its first commit.
    skips: dict[str, Skip] = field(default_factory=dict)
    # The commits whose conflict was once resolved to no change at all, each with the reason that was given.
    needless: dict[str, str] = field(default_factory=dict)
    # A conflict in these commits waits for a person, if the resolvers leave it.
    pauses: frozenset[str] = frozenset()
    # A person has asked to work on these commits. They come first, whatever the resolvers make of them.
    requested: frozenset[str] = frozenset()
    # The commits that a person has resolved or skipped in this clone, as against in the branch.
    handled_here: frozenset[str] = frozenset()
    # The rest of a series that is published half-way, each step as `Plan.reference` names it.
    later: tuple[str, ...] = ()
    is_unfinished: bool = False
    published: Published | None = None
    # CI failed it once, a bisection found nothing, and it was pushed anew.
    is_second_try: bool = False
    # The branch's tip when the run last read or wrote it, and the upstream commits that it spoke of.
    read_tip: CommitId | None = None
    read_commits: frozenset[str] = frozenset()
    # The target's tip, where the plan stays on an older base so that CI's work is not lost.
    newer_tip: CommitId | None = None
    # The branch's tip, where it is not sealed and this run carries its work on.
    replaces: CommitId | None = None

    @property
    def resolved_by_hand(self) -> frozenset[str]:
        return frozenset(
            key
            for key, records in self.answers.items()
            if any(record.by == ResolvedBy.HAND and not record.is_borrowed for record in records)
        )


class Tools(Struct, frozen=True):
    """Which resolvers and fixups may run in this process, and which in another job of the same workflow."""

    here: frozenset[ResolvedBy] = frozenset((ResolvedBy.COMMAND, ResolvedBy.MODEL, ResolvedBy.FIXUP))
    elsewhere: frozenset[ResolvedBy] = frozenset()
