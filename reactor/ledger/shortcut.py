"""Answers the usual questions about a few commits without reading the histories: git searches them by name."""

import re
from collections.abc import Sequence
from functools import cache, cached_property

from reactor.git.history import changed_files
from reactor.git.repo import Repo
from reactor.git.runner import GitError
from reactor.ledger.claims import claims_in
from reactor.ledger.decisions import decisions_at
from reactor.ledger.entry import Evidence, Kind, Standing
from reactor.ledger.parts import is_most
from reactor.ledger.replay import by_ancestry
from reactor.ledger.reverts import looks_like_revert
from reactor.ledger.upstream import UpstreamIndex, title_of
from reactor.ledger.verify import needs_verifying
from reactor.model import Commit, CommitId, FileChange, State, TreeId
from reactor.pick.picker import Picker
from reactor.render.revisions import revisions_in

#: git searches for each name in turn, so for more commits it is quicker to read everything once.
MOST_COMMITS = 5
_NAME_CHARACTERS = 60
# Reactor rewrites `#7` and `[skip ci]` in a subject, and an argument has to suit every locale.
_PLAIN_TEXT = re.compile(r"[ -\"$-Z^-~]+")


class Shortcut:
    """Spares a backport the whole ledger, which would double its time on a large fork.

    Each method gives None or False where only the whole ledger can tell.
    """

    def __init__(
        self, repo: Repo, picker: Picker, about: Sequence[Commit], *, tip: CommitId, upstream_tip: CommitId
    ) -> None:
        self._repo = repo
        self._picker = picker
        self._tip = tip
        self._upstream_tip = upstream_tip
        self._names = {commit.sha: _names(repo, commit) for commit in about}
        searches = [f"--grep={name}" for names in self._names.values() for name in names]
        #: A commit's standing on the target, given that one's tree, if the case is a plain one.
        self.standing = cache(self._standing)
        self._range = _not_before(repo, about)
        # This selects every commit that names one of them, and the commits themselves where they are ancestors.
        self._selection = ("--fixed-strings", *searches, *self._range)

    @cached_property
    def _in_target(self) -> list[Commit]:
        return self._repo.log(self._tip, *self._selection)

    @cached_property
    def _in_upstream(self) -> list[Commit]:
        return self._repo.log(self._upstream_tip, *self._selection)

    def _standing(self, commit: Commit, tree: TreeId) -> Standing | None:
        if commit.sha not in self._names or not commit.message.strip():
            return None
        picked = self._picked_onto(tree, commit)
        naming = self._commits_naming(commit, self._in_target)
        if picked is None or len(naming) > 1:
            return None
        if picked == tree:
            return None if not naming else by_ancestry(commit) if naming == [commit] else _plain_pick(naming[0], commit)
        if naming or self._may_be_decided(commit) or self._is_undone_upstream(commit):
            return None
        return None if self._may_have_had(tree, picked) else Standing()

    def has_no_follow_ups(self, commit: Commit) -> bool:
        """Whether it is certain that upstream neither fixed nor reverted the commit, and that it reverts nothing."""
        if commit.sha not in self._names or looks_like_revert(commit) or "Revert" in commit.message:
            return False
        return self._commits_naming(commit, self._in_upstream) in ([], [commit])

    def _commits_naming(self, commit: Commit, found: Sequence[Commit]) -> list[Commit]:
        """Keeps those of git's results that name this commit. git also finds a number inside a longer one."""
        names = (
            rf"(?<!\w){name}(?!\w)|PR{name}" if name.isdigit() and len(name) < 7 else re.escape(name)
            for name in self._names[commit.sha]
        )
        pattern = re.compile("|".join(names))
        return [other for other in found if pattern.search(other.message)]

    def _is_undone_upstream(self, commit: Commit) -> bool:
        """Whether upstream has taken it back. A sync may then hold both unseen, or a reland may decide its state."""
        if commit.sha == self._upstream_tip:
            return False
        naming = self._commits_naming(commit, self._in_upstream)
        if not looks_like_revert(commit) and any(map(looks_like_revert, naming)):
            return True
        tree = self._repo.tree_of(self._upstream_tip)
        return self._picked_onto(tree, commit) not in (None, tree)

    def _may_have_had(self, tree: TreeId, picked: TreeId) -> bool:
        """Whether a commit with no revision line, such as a bare squash, once made a part of the change."""
        wanted = {change.path: change for change in self._repo.changes(tree, picked)}
        ordinary = ("--full-history", "--min-parents=1", "--max-parents=1")
        try:
            writers = self._repo.log(self._tip, *ordinary, *self._range, paths=wanted)
            silent = changed_files(self._repo, [writer for writer in writers if not revisions_in(writer.message)])
            made = (change for changes in silent.values() for change in changes if change.path in wanted)
            return any(self._makes_most_of(own, wanted[own.path]) for own in made)
        except GitError:
            return True  # The clone lacks a file, or the paths are too many for one command line.

    def _makes_most_of(self, own: FileChange, wanted: FileChange) -> bool:
        """Whether it adds most of the new lines, or removes most of the old ones, as an adapted pick does too."""
        if own.new == wanted.new:
            return True
        pairs = zip(self._added_and_removed(own), self._added_and_removed(wanted), strict=True)
        return any(is_most(len(ours & theirs), theirs) for ours, theirs in pairs)

    def _added_and_removed(self, change: FileChange) -> tuple[set[bytes], set[bytes]]:
        files = change.old, change.new
        old, new = (set(self._repo.content(file).split(b"\n") if file and file.is_regular else ()) for file in files)
        return new - old, old - new

    def _picked_onto(self, tree: TreeId, commit: Commit) -> TreeId | None:
        """The tree with the commit, unless that conflicts or the clone lacks a file. The picker keeps the merge."""
        try:
            merge = self._picker.apply(tree, commit)
        except GitError:
            return None
        return None if merge.conflicts else merge.tree

    def _may_be_decided(self, commit: Commit) -> bool:
        return any(
            commit.sha.startswith(decision.commit.lower()[:7]) or (decision.pr and decision.pr == commit.pr)
            for decision in decisions_at(self._repo, self._tip).values()
        )


def _names(repo: Repo, commit: Commit) -> list[str]:
    """Texts of which every mention of the commit holds one. A true merge is also named through its commits."""
    parts = repo.log(*commit.parents[1:], f"^{commit.parents[0]}") if len(commit.parents) > 1 else []
    names = [str(commit.pr)] if commit.pr else []
    for named in (commit, *parts):
        longest = max(_PLAIN_TEXT.findall(title_of(named)), key=len, default="")
        names += [named.sha[:7], longest.strip()[:_NAME_CHARACTERS]]
    return list(dict.fromkeys(names))


def _not_before(repo: Repo, commits: Sequence[Commit]) -> list[str]:
    """Excludes what is older than all of them, in the history's own order: dates can lie."""
    parents = [parent for commit in commits for parent in commit.parents[:1]]
    if len(parents) < len(commits):
        return []
    if len(parents) > 1:
        parents = list(map(CommitId, repo.git.attempt("merge-base", "--octopus", *parents)[1].decode().split()))
    return [f"^{parent}" for parent in parents]


def _plain_pick(own: Commit, original: Commit) -> Standing | None:
    """The standing that the fork's commit gives if it is an ordinary pick: one revision line, and no revert."""
    claims = claims_in(own.subject, own.message, UpstreamIndex([original]))
    if len(claims) != 1 or len(revisions_in(own.message)) != 1 or looks_like_revert(own):
        return None
    if claims[0].kind != Kind.TRAILER or not claims[0].is_pick or needs_verifying(own, claims):
        return None
    return Standing(State.LANDED, Evidence(Kind.TRAILER, own.sha), own.committed)
