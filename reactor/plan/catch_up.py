"""Chooses the commits for in-order work."""

from collections.abc import Sequence
from itertools import zip_longest

from reactor import limits
from reactor.git.history import changed_paths
from reactor.git.runner import GitError
from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.ledger.overview import overview
from reactor.model import Change, Commit, Merge, PickOutcome, State
from reactor.pick.names import index_names_ahead
from reactor.pick.origins import builds_on
from reactor.plan.plan import Hold
from reactor.plan.request import CatchUp
from reactor.resolve.rule_cache import RuleCache
from reactor.settings.patterns import matcher

# For fewer picks, a few runs of `git grep` cost less than an index of names.
_LONG_SERIES = 20


def waiting_entries(ledger: Ledger, asked: CatchUp) -> list[Entry]:
    """The pending commits, and those that an earlier bundle left out and that may apply by now."""
    start = overview(ledger).frontier_position if asked.from_frontier else 0
    return [
        entry
        for position, entry in enumerate(ledger.entries)
        if entry.may_retry or (entry.state == State.PENDING and position >= start)
    ]


def next_changes(ledger: Ledger, entries: Sequence[Entry], asked: CatchUp, rules: RuleCache | None) -> list[Change]:
    """The first so many of these entries that are worth trying.

    Commits that change nothing come along to be recorded, but are not counted: else they would fill every run.
    """
    if len(entries) <= asked.count and (asked.with_conflicts or not any(entry.may_retry for entry in entries)):
        return [Change.of(entry.commit) for entry in entries]
    repo, picker = ledger.source.repo, ledger.source.picker(ledger.tip)
    tree, room = ledger.tree, asked.count
    still_out = {entry.commit.sha for entry in ledger.entries if entry.state not in (State.LANDED, State.PENDING)}
    chosen: list[Change] = []
    if min(len(entries), room) >= _LONG_SERIES:
        index_names_ahead(picker, entries[0].commit, tree)
    for entry, following in zip_longest(entries, entries[1:]):
        if not room or len(chosen) == limits.PICKS_PER_COMMAND:
            break
        try:
            merge = picker.apply(tree, entry.commit)
            if merge.conflicts and following:
                # Most conflicts stay, and the tree with them, so git can go on while the rules work.
                picker.apply_ahead(tree, following.commit)
                picker.read_history_ahead(entries[: asked.count][-1].commit)
            if entry.may_retry and not asked.with_conflicts and not _is_freed(ledger, entry, merge, tree, still_out):
                continue
            # As the engine will, so that it finds each of these merges made.
            edits = {each.path: each.blob for each in rules.resolve(merge)} if rules else {}
            picked = repo.edit_tree(merge.tree, edits) if len(edits) == len(merge.conflicts) else None
        except GitError:  # The engine reports it.
            if entry.may_retry:
                continue
            picked = None
        chosen.append(Change.of(entry.commit))
        if picked != tree:
            room -= 1
        if picked:
            tree = picked
            still_out.discard(entry.commit.sha)
    return chosen


def _is_freed(ledger: Ledger, entry: Entry, merge: Merge, tree: str, still_out: set[str]) -> bool:
    """Whether a left-out commit would end otherwise than last time."""
    if not merge.conflicts:
        return merge.tree != tree
    if entry.evidence is None or entry.evidence.outcome != PickOutcome.BLOCKED:
        return False
    picker = ledger.source.picker(ledger.tip)
    return still_out.isdisjoint(builds_on(picker, entry.commit, merge.conflicts, among=still_out))


def barred_commits(ledger: Ledger, commits: Sequence[Commit], barrier: tuple[str, ...]) -> dict[str, Hold]:
    """Those of the commits that follow a barrier which earlier work has not brought in."""
    if not barrier:
        return {}
    shas = {commit.sha for commit in commits}
    outside = [
        entry
        for entry in ledger.entries
        if not entry.is_settled and entry.state != State.PENDING and entry.commit.sha not in shas
    ]
    paths = changed_paths(ledger.source.repo, [entry.commit for entry in outside])
    first = next((entry for entry in outside if any(map(matcher(barrier), paths[entry.commit.sha]))), None)
    if first is None:
        return {}
    later = ledger.entries[ledger.entries.index(first) + 1 :]
    return {entry.commit.sha: Hold(first.commit.name, first.state) for entry in later if entry.commit.sha in shas}
