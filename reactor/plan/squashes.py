"""Finds the commit that one pick was, also where a squash has joined it with others."""

from contextlib import suppress

from reactor.errors import ReactorError
from reactor.model import Commit, CommitId
from reactor.remotes.fork import Fork
from reactor.render.revisions import revisions_in


def picks_in(commit: Commit) -> set[str]:
    return {revision.sha for revision in revisions_in(commit.message) if revision.is_pick}


def pick_in_squashed_pull(fork: Fork, squash: Commit, upstream: CommitId) -> Commit | None:
    """The commit of the squash's PR that picked one upstream commit. A forge keeps the head of a merged PR."""
    with suppress(ReactorError):
        pull = fork.forge.pull(squash.pr) if fork.forge and squash.pr else None
        if pull and pull.merged and pull.head_is_ours:
            commits = fork.repo.log("--first-parent", fork.head_of(pull), f"^{squash.sha}")
            return next((each for each in commits if len(each.parents) == 1 and picks_in(each) == {upstream}), None)
    return None
