"""Applies one upstream commit to a tree in memory, under the fork's path rules."""

from collections.abc import Callable, Mapping
from functools import partial

from msgspec.structs import replace

from reactor.errors import UsageError
from reactor.git.file_history import FileHistory
from reactor.git.merge import Merger
from reactor.git.repo import EMPTY_TREE, Repo
from reactor.model import Blob, Commit, CommitId, FileChange, Merge, TreeId
from reactor.pick.name_search import NameSearch
from reactor.pick.placement import Placement, subtree_folder
from reactor.settings.patterns import matcher
from reactor.settings.schema import Paths
from reactor.source.lexer import Language


def _folder(prefix: str) -> str:
    return f"{prefix.rstrip('/')}/" if prefix else ""


class Picker:
    """Picks upstream's commits for one target commit, `base`, and remembers each merge."""

    def __init__(self, repo: Repo, base: CommitId, paths: Paths) -> None:
        self.repo = repo
        self._merger = Merger(repo, base)
        self.attributes = self._merger.attributes
        self._placement = Placement(repo, base, self.fork_path)
        self._subtree: str | None = None
        self._paths = paths
        self._longest_first = sorted(paths.map.items(), key=lambda pair: -len(pair[0]))
        self._base = base
        self._fork_point: CommitId | None = None
        self._history: FileHistory | None = None
        self._name_searches = {language: NameSearch(repo, language) for language in Language}
        self._merges: dict[tuple[TreeId, CommitId], Merge] = {}
        self._true_merges: dict[tuple[CommitId, CommitId], Merge] = {}
        self._own: set[CommitId] = set()
        self._sides: dict[CommitId, tuple[CommitId, CommitId]] = {}

    def apply(self, tree: TreeId, commit: Commit) -> Merge:
        if (tree, commit.sha) not in self._merges:
            before, after = self.as_the_fork_sees(commit)
            merge = partial(self._merger.merge, before, theirs=after)
            parent = commit.parents[0] if commit.parents else before
            result = self._in_place(merge, tree, after, lambda: (parent, commit.sha))
            self._refuse_unmapped_subtree(tree, result, parent)
            self._merges[tree, commit.sha] = result
        return self._merges[tree, commit.sha]

    def _in_place(
        self, merge: Callable[..., Merge], tree: TreeId, theirs: CommitId, span: Callable[[], tuple[CommitId, CommitId]]
    ) -> Merge:
        """Merges again without the files and folders that git only took for renamed. `span` is upstream's change."""
        hidden: dict[str, Blob | None] = {}
        config: dict[str, str] = {}
        while True:
            ours = self.repo.edit_tree(tree, dict.fromkeys(hidden))
            result = merge(ours, config=config)
            strays = self._placement.strays(ours, result, theirs)
            unproven = self._placement.unproven(strays, ours, *span()) if strays else []
            files = {path: file for path in unproven if (file := self.repo.file(ours, path))}
            if not files and (config or not unproven):
                return Merge(self.repo.edit_tree(result.tree, hidden), result.conflicts)
            hidden |= files
            config = config if files else {"merge.directoryRenames": "false"}

    def _refuse_unmapped_subtree(self, tree: TreeId, merge: Merge, upstream: CommitId) -> None:
        if self._subtree is None:
            self._subtree = "" if self._paths.map else subtree_folder(self.repo, self._base, upstream) or ""
        if not self._subtree:
            return
        paths = [each.path for each in self.repo.changes(tree, merge.tree)] + [each.path for each in merge.conflicts]
        if any(not path.startswith(f"{self._subtree}/") for path in paths):
            raise UsageError(
                "needs-map",
                f"The target seems to keep upstream's files in {self._subtree}/, and the change would land outside it.",
                remedy=f'Set paths.map = {{ "" = "{self._subtree}/" }}, or {{ "" = "" }} if they are at the top.',
            )

    def surely_conflicts(self, tree: TreeId, commit: Commit) -> bool:
        """Whether a conflict is certain without the cost of a merge. False means that it is unknown."""
        if (tree, commit.sha) in self._merges:
            return bool(self._merges[tree, commit.sha].conflicts)
        before, after = self.as_the_fork_sees(commit)
        return self._merger.surely_conflicts(before, tree, after)

    def merge_trees(self, base: TreeId, ours: TreeId, theirs: TreeId) -> Merge:
        return self._merger.merge_trees(base, ours, theirs)

    def merge_history(self, commit: Commit, head: CommitId | None = None) -> Merge:
        """git's true merge of an upstream commit into the target, or into a `head` on top of it.

        Excluded files stay as the target has them.
        """
        key = head or self._base, commit.sha
        if key not in self._true_merges:
            self._true_merges[key] = self._without_excluded(self._merge_history(commit, key[0]))
        return self._true_merges[key]

    def _merge_history(self, commit: Commit, head: CommitId) -> Merge:
        tree = self.repo.tree_of(head)

        def with_tree(ours: TreeId, config: Mapping[str, str]) -> Merge:
            start = head if ours == tree else self.repo.scratch_commit(ours, head)
            return self._merger.merge_commits(start, commit.sha, config=config)

        def span() -> tuple[CommitId, CommitId]:
            return self.as_one_commit(commit, head).parents[0], commit.sha

        merge = self._in_place(with_tree, tree, commit.sha, span)
        self._refuse_unmapped_subtree(tree, merge, commit.sha)
        return merge

    def _without_excluded(self, merge: Merge) -> Merge:
        if not self._paths.exclude:
            return merge
        excluded = matcher(self._paths.exclude)
        changes = self.repo.changes(self._base, merge.tree)
        kept = {change.path: change.old for change in changes if excluded(change.path)}
        conflicts = tuple(conflict for conflict in merge.conflicts if not excluded(conflict.path))
        return Merge(self.repo.edit_tree(merge.tree, kept), conflicts)

    def as_one_commit(self, commit: Commit, head: CommitId) -> Commit:
        """All that merging this commit into `head` brings, as one commit on the merge base."""
        base = self.repo.merge_base(head, commit.sha) or self.repo.scratch_commit(EMPTY_TREE)
        return replace(commit, sha=self.repo.scratch_commit(commit.tree, base), parents=(base,))

    def inverse(self, commit: Commit) -> Commit:
        """A throw-away commit on top of this one that undoes it."""
        tree = self.repo.tree_of(commit.parents[0]) if commit.parents else EMPTY_TREE
        return replace(commit, sha=self.repo.scratch_commit(tree, commit.sha), tree=tree, parents=(commit.sha,))

    def inverse_of_own(self, commit: Commit) -> Commit:
        """As `inverse`, for a commit of the fork. It has the fork's paths already, so no path rule applies to it."""
        inverse = self.inverse(commit)
        self._sides[inverse.sha] = commit.sha, inverse.sha
        self._own.add(inverse.sha)
        return inverse

    def before(self, commit: Commit) -> list[str]:
        """Selects upstream's earlier commits: all that the target lacks, and perhaps some that it has."""
        return [*commit.parents[:1], f"^{self._bound(commit)}"]

    def _bound(self, commit: Commit) -> CommitId:
        # With the target itself as the bound, git would walk the fork's whole history for each question.
        self._fork_point = self._fork_point or self.repo.merge_base(self._base, commit.sha) or self._base
        return self._fork_point

    def history(self, commit: Commit) -> FileHistory:
        """What upstream did to each file, over the commits that `before` selects."""
        self._history = self._history or FileHistory(self.repo, self._bound(commit))
        return self._history

    def name_search(self, language: Language) -> NameSearch:
        return self._name_searches[language]

    def fork_path(self, path: str) -> str:
        for upstream, fork in self._longest_first:
            if path == upstream:
                return fork
            if path.startswith(_folder(upstream)):
                return _folder(fork) + path.removeprefix(_folder(upstream))
        return path

    def dropped(self, commit: Commit) -> list[FileChange]:
        """The commit's changes that `paths.exclude` keeps out, by upstream's path or the fork's."""
        if not self._paths.exclude or commit.sha in self._own:
            return []
        excluded = matcher(self._paths.exclude)
        changes = self.repo.changes_of(commit)
        return [change for change in changes if excluded(change.path) or excluded(self.fork_path(change.path))]

    def is_excluded(self, commit: Commit) -> bool:
        dropped = self.dropped(commit)
        return bool(dropped) and len(dropped) == len(self.repo.changes_of(commit))

    def as_the_fork_sees(self, commit: Commit) -> tuple[CommitId, CommitId]:
        """A parent and a child commit that differ by just what the fork takes, under the fork's paths."""
        if commit.sha not in self._sides:
            self._sides[commit.sha] = self._rewritten(commit)
        return self._sides[commit.sha]

    def _rewritten(self, commit: Commit) -> tuple[CommitId, CommitId]:
        dropped = set(self.dropped(commit))
        if commit.parents and not dropped and not self._longest_first:
            return commit.parents[0], commit.sha
        before = self._moved(self.repo.tree_of(commit.parents[0]) if commit.parents else EMPTY_TREE)
        taken = (change for change in self.repo.changes_of(commit) if change not in dropped)
        after = self.repo.edit_tree(before, {self.fork_path(change.path): change.new for change in taken})
        parent = self.repo.scratch_commit(before)
        return parent, self.repo.scratch_commit(after, parent)

    def _moved(self, tree: TreeId) -> TreeId:
        if not self._longest_first:
            return tree
        files = self.repo.files(tree, *self._paths.map)
        removals: dict[str, Blob | None] = dict.fromkeys(files)
        return self.repo.edit_tree(tree, removals | {self.fork_path(path): blob for path, blob in files.items()})
