"""Finds the picks that applied, and yet may be wrong."""

from collections.abc import Iterable

from msgspec.structs import replace

from reactor.git.runner import GitError
from reactor.ledger.ledger import Ledger
from reactor.model import Commit, PickOutcome, State
from reactor.pick.names import missing_names
from reactor.pick.review import doubled_changes, review_clean_pick
from reactor.pick.source import Source
from reactor.plan.plan import Plan
from reactor.plan.series import Action, Pick, Series
from reactor.remotes.fork import Fork
from reactor.render.text import some
from reactor.resolve.resolution import ResolvedBy


class Reviewer:
    def __init__(self, fork: Fork, source: Source, plan: Plan, series: Series) -> None:
        self._fork = fork
        self._source = source
        self._plan = plan
        self._series = series
        self._picker = source.picker(plan.base)
        self._arrived = {pick.commit.sha for pick in series.picks if not pick.is_left_out}
        self._lacking = {commit.sha for commit in plan.missing} - self._arrived

    def series(self) -> Series:
        """The series with its cautions."""
        picks = tuple(replace(pick, cautions=self._cautions(pick)) for pick in self._series.picks)
        return replace(self._series, picks=picks)

    def _cautions(self, pick: Pick) -> tuple[str, ...]:
        if not pick.is_taken or pick.action != Action.PICK or pick.conflicts or pick.resolved_by == ResolvedBy.HAND:
            return ()
        found: list[str] = []
        try:
            if pick.outcome == PickOutcome.CLEAN:
                before_fixups = pick.raw.tree if pick.raw else pick.tree
                found += review_clean_pick(self._picker, pick.commit, pick.before, before_fixups)
            else:
                found += doubled_changes(self._picker, pick.commit, pick.before, pick.tree)
            missing = missing_names(self._picker, pick.commit, pick.before, pick.tree)
            origins = self._lacked({each.commit.sha: each.commit for each in missing}.values())
        except GitError as error:
            return (*found, f"{pick.name} could not be compared with upstream's patch: {error.message}")
        for origin in origins:
            names = some(dict.fromkeys(each.name for each in missing if each.commit.sha == origin.sha), 3)
            found.append(f"{pick.name} uses {names}, which came with {origin.name}, and the target lacks that.")
        return tuple(found)

    def _lacked(self, commits: Iterable[Commit]) -> list[Commit]:
        if self._plan.leaves_out:
            return [commit for commit in commits if commit.sha in self._lacking]
        if not (earlier := [commit for commit in commits if commit.sha not in self._arrived]):
            return []
        ledger = Ledger(self._fork, self._source, self._plan.target, earlier)
        return [commit for commit in earlier if ledger.entry(commit).state != State.LANDED]
