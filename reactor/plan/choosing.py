"""Finds the changes that a request will ask for: those that a person names, or the next ones in order."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from reactor import limits
from reactor.errors import ReactorError, UsageError
from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.ledger.overview import overview
from reactor.model import Change, Commit, CommitId, Merge, PickOutcome, State
from reactor.pick.origins import builds_on
from reactor.pick.source import Source
from reactor.plan.picking import Picking, taken
from reactor.plan.plan import Findings
from reactor.plan.request import check_count, pr_numbers
from reactor.plan.series import Pick
from reactor.remotes.landing import change_with_commit, find_changes
from reactor.resolve.automatic import RuleCache


class CatchUp(Struct, frozen=True, kw_only=True):
    """Asks for the next waiting commits, in upstream's order."""

    count: int
    # An upstream commit or tag at which it ends, in place of the count.
    until: str | None = None
    # Pass over the pending commits that earlier work left behind.
    from_frontier: bool = False
    # A person is there to resolve, so commits that were left out over a conflict are worth another try.
    with_conflicts: bool = False


def changes_named(source: Source, prs: Sequence[str], hashes: Sequence[str], *, need_labels: bool) -> list[Change]:
    """Looks up the PRs and commits that a person wrote."""
    upstream = source.upstream
    numbers = pr_numbers(prs, upstream.project)
    if not numbers and not hashes:
        raise UsageError("nothing-asked", "Name an upstream change with --pr or --commit-hash.")
    check_count(len(numbers) + len(hashes))
    changes = find_changes(source.repo, upstream, numbers, need_labels=need_labels)
    seen = {commit.sha for change in changes for commit in change.commits}
    others = dict.fromkeys(commit for commit in upstream.commits(hashes) if commit.sha not in seen)
    return [*changes, *map(Change.of, others)]


def whole_changes(source: Source, commits: Iterable[Commit]) -> Iterator[Change]:
    """The whole PR of each of these commits, once: a PR that upstream merged by rebase is several commits."""
    seen: set[str] = set()
    for _, group in groupby(commits, key=lambda commit: commit.pr or commit.sha):
        first, *rest = group
        if first.sha not in seen:
            change = Change((first, *rest), first.pr) if rest else _change_with(source, first)
            seen.update(commit.sha for commit in change.commits)
            yield change


def _change_with(source: Source, commit: Commit) -> Change:
    try:
        return change_with_commit(source.repo, source.upstream, commit, need_labels=False)
    except ReactorError as error:
        if error.code != "pr-unsure":
            raise
        return replace(Change.of(commit), may_be_part=True)


def waiting_entries(ledger: Ledger, *, from_frontier: bool) -> list[Entry]:
    """The pending commits, and those that an earlier bundle left out and that may apply by now."""
    passed = set(ledger.gap[: overview(ledger).frontier_position] if from_frontier else ())
    return [
        entry
        for entry in ledger.entries
        if entry.may_retry or (entry.state == State.PENDING and entry.commit not in passed)
    ]


def next_changes(ledger: Ledger, entries: Sequence[Entry], asked: CatchUp, rules: RuleCache | None) -> list[Change]:
    """The first changes of these entries that are worth trying, until they have so many commits.

    Commits that change nothing come along to be recorded, but are not counted: else they would fill every run.
    """
    changes = whole_changes(ledger.source, (entry.commit for entry in entries))
    # In-order work takes no PR of which the fork has decided against a part.
    changes = (each for each in changes if not any(ledger.entry(commit).state.is_refused for commit in each.commits))
    retried = {} if asked.with_conflicts else {entry.commit.sha: entry for entry in entries if entry.may_retry}
    if len(entries) <= asked.count and not retried:
        return list(changes)
    picking = Picking(ledger.source, ledger.tip, Findings(), leaves_out=True)
    still_out = {entry.commit.sha for entry in ledger.entries if entry.state not in (State.LANDED, State.PENDING)}

    def settle(pick: Pick, merge: Merge) -> Pick:
        return taken(picking.picker, pick, merge, rules.resolve(merge) if rules else ())

    chosen: list[Change] = []
    room = asked.count
    for change in changes:
        picks = picking.attempt(change, settle, insists=True)
        if change.sha in retried and not _is_worth_another_try(picking, picks, retried, still_out):
            continue
        picking.add(picks)
        chosen.append(change)
        still_out.difference_update(pick.commit.sha for pick in picks if not pick.is_left_out)
        room -= sum(pick.is_taken or pick.is_left_out for pick in picks)
        if room <= 0 or len(chosen) == limits.PICKS_PER_COMMAND:
            break
    return chosen


def _is_worth_another_try(
    picking: Picking, picks: Sequence[Pick], retried: dict[CommitId, Entry], still_out: set[CommitId]
) -> bool:
    """Whether a change that a bundle left out would end otherwise than last time."""
    stuck = next((pick for pick in picks if pick.outcome == PickOutcome.CONFLICT), None)
    if stuck is None:
        return any(pick.is_taken for pick in picks)
    evidence = retried[stuck.commit.sha].evidence if stuck.commit.sha in retried else None
    if evidence is None or evidence.outcome != PickOutcome.BLOCKED:
        return False
    return still_out.isdisjoint(builds_on(picking.picker, stuck.commit, stuck.conflicts, among=still_out))


def catch_up_flags(ledger: Ledger, steps: Sequence[Change]) -> tuple[str, ...] | None:
    """The options with which `reactor cherrypick` begins with exactly these steps. None if there are no such."""
    shas = {commit.sha for step in steps for commit in step.commits if ledger.entry(commit).state != State.LANDED}
    for flags in ((), ("--from-frontier",)):
        waiting = waiting_entries(ledger, from_frontier=bool(flags))
        first = [entry for entry in waiting if entry.commit.sha in shas or not entry.may_retry][: len(shas)]
        if {entry.commit.sha for entry in first} == shas:
            return flags
    return None
