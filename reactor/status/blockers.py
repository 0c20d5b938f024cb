"""Finds the few commits that hold up the others, by trying a catch-up in memory."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set

from msgspec import Struct

from reactor.git.history import changed_paths
from reactor.git.runner import GitError
from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.ledger.overview import overview
from reactor.model import Commit, Conflict, PickOutcome, State
from reactor.pick.origins import builds_on, undoes
from reactor.resolve.automatic import resolve_automatically
from reactor.settings.patterns import matcher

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
    needs: frozenset[str] = frozenset()


class Trial(Struct, frozen=True):
    """A catch-up that was tried in memory. Commits are given by their ids."""

    tried: Sequence[Commit]
    left_out: Mapping[str, LeftOut]

    def held_up(self) -> dict[str, set[str]]:
        """For each commit that others need, all that wait for it, directly or not."""
        waiting: dict[str, set[str]] = defaultdict(set)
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


def try_catch_up(ledger: Ledger, *, use_rules: bool, without: Set[str] = frozenset()) -> Trial:
    """Picks in order what lies past the frontier, what was left out before it, and what is under review."""
    position = {commit.sha: index for index, commit in enumerate(ledger.gap)}
    # Whoever decides on a commit behind the frontier also means the passed-over commits that follow it.
    start = min([overview(ledger).frontier_position, *(position[sha] for sha in without if sha in position)])
    missing = {entry.commit.sha for entry in ledger.entries if entry.state != State.LANDED}
    reverted = {revert.sha: sha for sha, revert in ledger.reverts.items()}
    tried: list[Commit] = []
    left_out: dict[str, LeftOut] = {}
    tree = ledger.tree
    for index, commit in enumerate(ledger.gap):
        entry = ledger.entry(commit)
        is_due = (
            entry.state == State.LEFT_OUT
            or _is_under_review(entry)
            or (entry.state == State.PENDING and index >= start)
        )
        if not is_due or commit.sha in without:
            continue
        tried.append(commit)
        if reverted.get(commit.sha) in missing and not _is_under_review(entry):
            left_out[commit.sha] = LeftOut(needs=frozenset({reverted[commit.sha]}))
            continue
        picked = _pick(ledger, tree, commit, missing, use_rules=use_rules)
        if not isinstance(picked, LeftOut) and broke_the_gate(entry):
            left_out[commit.sha] = LeftOut()
        elif not isinstance(picked, LeftOut):
            tree = picked
            missing.discard(commit.sha)
        elif _is_under_review(entry):
            left_out[commit.sha] = LeftOut(picked.conflicts)  # It waits for its own PR, and for no other commit.
        else:
            left_out[commit.sha] = picked
    return Trial(tried, left_out)


def _is_under_review(entry: Entry) -> bool:
    """An open PR picks it. An open PR that only proposes a decision gives a reason."""
    return entry.state == State.OPEN and not (entry.evidence and entry.evidence.reason)


def broke_the_gate(entry: Entry) -> bool:
    return entry.state == State.LEFT_OUT and entry.evidence is not None and entry.evidence.outcome == PickOutcome.FAILED


def _pick(ledger: Ledger, tree: str, commit: Commit, missing: Set[str], *, use_rules: bool) -> str | LeftOut:
    """The tree with the commit picked, or why it is left out."""
    picker = ledger.source.picker(ledger.tip)
    try:
        merge = picker.apply(tree, commit)
        if not merge.conflicts:
            # A fix that changes nothing today is needed once its bug lands, unless the fork refused that.
            mended = picker.repo.commits(sorted(undoes(picker, commit, tree, merge.tree) & missing))
            needs = frozenset(each.sha for each in mended if ledger.entry(each).state != State.WONT_PORT)
            return LeftOut(needs=needs) if needs else merge.tree
        resolutions = resolve_automatically(picker.repo, merge) if use_rules else ()
        resolved = {resolution.path: resolution.blob for resolution in resolutions}
        conflicts = tuple(conflict for conflict in merge.conflicts if conflict.path not in resolved)
        if not conflicts:
            return picker.repo.edit_tree(merge.tree, resolved)
        return LeftOut(conflicts, frozenset(builds_on(picker, commit, conflicts) & missing))
    except GitError:  # A file that the clone lacks must not end the scan.
        return LeftOut()


def blockers_in(ledger: Ledger, trial: Trial, barrier: Sequence[str]) -> list[Blocker]:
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


def _barriers(ledger: Ledger, trial: Trial, patterns: Sequence[str]) -> dict[str, set[str]]:
    """Each commit that in-order work may not pass, with the waiting commits that follow it."""
    if not patterns:
        return {}
    stopped = [
        commit for commit in ledger.gap if ledger.entry(commit).state in _SET_ASIDE or commit.sha in trial.left_out
    ]
    paths = changed_paths(ledger.source.repo, stopped)
    is_barrier = matcher(tuple(patterns))
    position = {commit.sha: index for index, commit in enumerate(ledger.gap)}
    waiting = [commit.sha for commit in trial.tried if ledger.entry(commit).state != State.OPEN]
    return {
        commit.sha: {sha for sha in waiting if position[sha] > position[commit.sha]}
        for commit in stopped
        if any(map(is_barrier, paths[commit.sha]))
    }
