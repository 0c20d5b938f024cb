"""Finds the few commits that hold up the others, by trying a catch-up in memory."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set

from msgspec import Struct
from msgspec.structs import replace

from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.ledger.overview import overview
from reactor.model import Change, Commit, CommitId, Conflict, Merge, PickOutcome, State
from reactor.pick.origins import builds_on
from reactor.plan.barriers import Barriers
from reactor.plan.picking import Picking, taken
from reactor.plan.plan import Findings, Hold
from reactor.plan.series import Pick
from reactor.resolve.automatic import RuleCache

_SET_ASIDE = (State.LEFT_OUT, State.DEFERRED, State.REVERTED, State.CLOSED)


class Blocker(Struct, frozen=True, kw_only=True):
    commit: Commit
    # All that waits for it, directly or through others, oldest first.
    blocks: tuple[Commit, ...]
    # In-order work has gone past it, or the fork has decided against it.
    is_passed_over: bool
    is_barrier: bool
    # The files in which it conflicts when its turn comes.
    conflicts: tuple[str, ...]

    @property
    def first_blocked(self) -> Commit:
        return self.blocks[0]


class LeftOut(Struct, frozen=True):
    """A commit that a catch-up would leave out."""

    conflicts: tuple[Conflict, ...] = ()
    # The upstream commits that it builds on and that the target would lack.
    needs: frozenset[CommitId] = frozenset()
    reason: str = ""


class TrialCatchUp(Struct, frozen=True):
    """A catch-up that was tried in memory. Commits are given by their ids."""

    tried: Sequence[Commit]
    left_out: Mapping[CommitId, LeftOut]
    # Those that would change nothing.
    empty: frozenset[CommitId] = frozenset()

    def held_up(self) -> dict[CommitId, set[CommitId]]:
        """For each commit that others need, all that wait for it, directly or not."""
        waiting: dict[CommitId, set[CommitId]] = defaultdict(set)
        for commit in reversed(self.tried):
            for needed in self.left_out.get(commit.sha, LeftOut()).needs:
                waiting[needed] |= {commit.sha, *waiting.get(commit.sha, ())}
        return dict(waiting)


def held_up_by(ledger: Ledger, *commits: Commit, use_rules: bool) -> list[Commit]:
    """The waiting commits that cannot be picked without these, oldest first."""
    without = {commit.sha for commit in commits}
    held_up = try_catch_up(ledger, use_rules=use_rules, without=without).held_up()
    held = {sha for needed in without for sha in held_up.get(needed, ())}
    return [commit for commit in ledger.gap if commit.sha in held]


def try_catch_up(ledger: Ledger, *, use_rules: bool, without: Set[CommitId] = frozenset()) -> TrialCatchUp:
    """Picks in order what lies past the frontier, what was left out before it, and what is under review."""
    position = {commit.sha: index for index, commit in enumerate(ledger.gap)}
    # Whoever decides on a commit behind the frontier also means the passed-over commits that follow it.
    start = min([overview(ledger).frontier_position, *(position[sha] for sha in without if sha in position)])
    due = [
        entry
        for index, entry in enumerate(map(ledger.entry, ledger.gap))
        if entry.is_under_review or entry.state == State.LEFT_OUT or (entry.state == State.PENDING and index >= start)
    ]
    return try_in_order(ledger, [entry for entry in due if entry.commit.sha not in without], use_rules=use_rules)


def try_in_order(ledger: Ledger, entries: Sequence[Entry], *, use_rules: bool) -> TrialCatchUp:
    missing = {
        each.commit.sha: Hold(each.commit.name, each.state) for each in ledger.entries if each.state != State.LANDED
    }
    picking = Picking(ledger.source, ledger.tip, Findings(held=missing, reverts=ledger.reverts), leaves_out=True)
    picker, rules = picking.picker, RuleCache(ledger.source.repo, is_enabled=use_rules)

    def settle(pick: Pick, merge: Merge) -> Pick:
        pick = taken(picker, pick, merge, rules.resolve(merge))
        if pick.conflicts:
            return replace(pick, waits_for=tuple(builds_on(picker, pick.commit, pick.conflicts) & picking.held.keys()))
        return replace(pick, outcome=PickOutcome.BLOCKED) if broke_the_gate(ledger.entry(pick.commit)) else pick

    left_out: dict[CommitId, LeftOut] = {}
    for entry in entries:
        is_open = entry.is_under_review
        (pick,) = picking.attempt(Change.of(entry.commit), settle, insists=is_open)
        picking.add([pick])
        if pick.is_left_out:
            # One that is under review waits for its own PR, and for no other commit.
            needs = frozenset(() if is_open else pick.waits_for)
            left_out[pick.commit.sha] = LeftOut(pick.conflicts, needs, pick.reason)
    empty = frozenset(pick.commit.sha for pick in picking.picks if not (pick.is_taken or pick.is_left_out))
    return TrialCatchUp([entry.commit for entry in entries], left_out, empty)


def broke_the_gate(entry: Entry) -> bool:
    return entry.state == State.LEFT_OUT and entry.evidence is not None and entry.evidence.outcome == PickOutcome.FAILED


def blockers_in(ledger: Ledger, trial: TrialCatchUp, barrier: Sequence[str]) -> list[Blocker]:
    held_up = trial.held_up()
    barriers = _barriers(ledger, trial, barrier)
    for sha, following in barriers.items():
        for held in held_up.values():
            if sha in held:
                held.update(following)
        held_up.setdefault(sha, set()).update(following)
    behind_frontier = ledger.gap[: overview(ledger).frontier_position]
    ahead = {commit.sha for commit in trial.tried}.difference(commit.sha for commit in behind_frontier)
    first_barrier = next(iter(barriers), None)
    blockers = []
    for commit in ledger.gap:
        left_out = trial.left_out.get(commit.sha, LeftOut())
        is_root = not left_out.needs or commit.sha == first_barrier
        if is_root and held_up.get(commit.sha):
            blocker = Blocker(
                commit=commit,
                blocks=tuple(each for each in trial.tried if each.sha in held_up[commit.sha]),
                is_passed_over=commit.sha not in ahead,
                is_barrier=commit.sha in barriers,
                conflicts=tuple(conflict.path for conflict in left_out.conflicts),
            )
            blockers.append(blocker)
    return sorted(blockers, key=lambda blocker: -len(blocker.blocks))


def _barriers(ledger: Ledger, trial: TrialCatchUp, patterns: Sequence[str]) -> dict[CommitId, set[CommitId]]:
    """Each commit that in-order work may not pass, with the waiting commits that follow it."""
    barriers = Barriers(ledger, tuple(patterns))
    waiting = [commit for commit in trial.tried if ledger.entry(commit).state != State.OPEN]
    return {
        entry.commit.sha: {commit.sha for commit in barriers.behind(entry.commit, waiting)}
        for entry in barriers.lacking
        if entry.state in _SET_ASIDE or entry.commit.sha in trial.left_out
    }
