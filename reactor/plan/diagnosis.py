"""Explains the conflicts of named changes: what they need from upstream, or which of the fork's commits causes them."""

from collections.abc import Sequence
from contextlib import suppress

from reactor.git.runner import GitError
from reactor.ledger.ledger import Ledger
from reactor.model import Change, Commit, Conflict, State
from reactor.pick.origins import fork_writers
from reactor.pick.prerequisites import PrerequisiteSearch
from reactor.render.text import shorten

_MOST_CAUSES = 3


class Diagnosis:
    """Goes through the changes once. It reads the whole ledger only if one of them conflicts."""

    def __init__(
        self,
        ledger: Ledger,
        changes: Sequence[Change],
        present: Sequence[str],
        *,
        with_deps: bool,
        most_candidates: int,
    ) -> None:
        self.needs: list[Commit] = []
        # The prerequisites that join the plan.
        self.taken: list[Commit] = []
        self.warnings: list[str] = []
        self._ledger = ledger
        self._picker = ledger.source.picker(ledger.tip)
        self._tree = ledger.tree
        self._asked = {commit.sha for change in changes for commit in change.commits}
        self._with_deps = with_deps
        self._most_candidates = most_candidates
        for change in changes:
            with suppress(GitError):  # The engine reports it.
                self._add(change, [commit for commit in change.commits if commit.sha not in present])
        if self.needs:
            needed = {commit.sha for commit in self.needs}
            self.needs = [entry.commit for entry in self._ledger.entries if entry.commit.sha in needed]

    def _add(self, change: Change, commits: Sequence[Commit]) -> None:
        if not (conflicts := self._advance(commits)):
            return
        ledger = self._ledger = self._ledger.widened()
        coming = self._asked | {commit.sha for commit in self.taken}
        missing = [entry.commit for entry in ledger.entries if entry.state != State.LANDED]
        missing = [commit for commit in missing if commit.sha not in coming]
        search = PrerequisiteSearch(self._picker, missing, self._most_candidates)
        needs = search.find(self._tree, commits)
        if needs is None:
            self._name_causes(conflicts)
            if search.hit_the_bound:
                self.warnings.append(
                    f"The search for what {change.name} needs stopped after {self._most_candidates} candidates; "
                    "see prerequisites.max_candidates."
                )
            return
        self.needs += needs
        decided = [entry for entry in map(ledger.entry, needs) if entry.state.is_decided]
        for entry in decided:
            why = f" ({entry.evidence.reason})" if entry.evidence and entry.evidence.reason else ""
            self.warnings.append(
                f"{change.name} needs {entry.commit.name}, which is {entry.state}{why}. "
                "To take it all the same, name it too, with --bundle."
            )
        if self._with_deps and not decided:
            self.taken += needs
            self._advance([*needs, *commits])

    def _advance(self, commits: Sequence[Commit]) -> Sequence[Conflict]:
        merge, stuck = self._picker.apply_all(self._tree, commits)
        if not stuck:
            self._tree = merge.tree
        return merge.conflicts

    def _name_causes(self, conflicts: Sequence[Conflict]) -> None:
        def is_pick(commit: Commit) -> bool:
            return bool(self._ledger.picked_by.get(commit.sha))

        for conflict in conflicts[:_MOST_CAUSES]:
            writers = self._picker.repo.commits(sorted(fork_writers(self._picker, conflict, self._ledger.own)))
            if not writers:
                continue
            # The fork's own work is the likelier cause, and an adapted or early pick the next.
            cause = min(writers, key=lambda commit: (is_pick(commit), -commit.committed))
            what = "an earlier pick" if is_pick(cause) else "the fork's own change"
            self.warnings.append(
                f"The conflict in {conflict.path} comes from {what} {cause.sha[:12]} ({shorten(cause.subject, 80)})."
            )
