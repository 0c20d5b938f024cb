"""Chooses the next commits for in-order work."""

from collections.abc import Iterable
from contextlib import suppress

from reactor import limits
from reactor.git.runner import GitError
from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.model import Change
from reactor.workspace import Workspace


def next_changes(workspace: Workspace, ledger: Ledger, entries: Iterable[Entry], count: int) -> list[Change]:
    """The next pending commits, and left-out ones that apply cleanly by now.

    Commits that change nothing come along to be recorded, but are not counted: else they would fill every run.
    """
    picker, tree = workspace.picker(ledger.tip), ledger.tree
    chosen: list[Change] = []
    for entry in entries:
        if not count or len(chosen) == limits.PICKS_PER_COMMAND:
            break
        if entry.state != "pending" and not entry.may_retry:
            continue
        picked = None
        with suppress(GitError):  # The pick stage reports it.
            merge = picker.apply(tree, entry.commit)
            picked = None if merge.conflicts else merge.tree
        if entry.state == "pending" or picked not in (None, tree):
            chosen.append(Change.of(entry.commit))
            count -= picked != tree
            tree = picked or tree
    return chosen
