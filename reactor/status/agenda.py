"""Everything that waits on a target: what needs a person, with its command, and what the bot will get to by itself."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from reactor import __version__
from reactor.forge.protocol import PullRequest
from reactor.git.runner import GitError
from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.ledger.overview import overview
from reactor.model import Branch, Commit, CommitId, State
from reactor.pick.route import Route
from reactor.plan.barriers import Barriers
from reactor.plan.choosing import whole_changes
from reactor.plan.merging import closed_merge, unmerged_entries, waypoints_of
from reactor.plan.watching import selected_by
from reactor.pulls.marker import DraftReason, Marker
from reactor.pulls.read import BranchKind, OurPull, Ownership
from reactor.pulls.readiness import Room
from reactor.render.text import code, shorten, some
from reactor.status.advice import Advice
from reactor.status.blockers import LeftOut, TrialCatchUp, broke_the_gate, try_in_order
from reactor.status.forecast import Causes
from reactor.status.lag import lag_sentence
from reactor.storage import digest, load_cached, save
from reactor.workspace import Workspace


class Urgency(StrEnum):
    """The kinds of concern, the most urgent first."""

    MARKERS = "markers"
    REVERTED = "reverted"
    FIXED = "fixed"
    BARRIER = "barrier"
    BLOCKER = "blocker"
    CONFLICT = "conflict"
    RED = "red"
    STUCK = "stuck"
    REVIEW = "review"


_DRAFTS = {
    DraftReason.CONFLICT: (Urgency.CONFLICT, "Its PR holds conflict markers."),
    DraftReason.FAILED: (Urgency.RED, "Its PR fails the tests."),
    DraftReason.NOT_TESTED: (Urgency.STUCK, "The tests of its PR gave no verdict."),
    DraftReason.UNFINISHED: (Urgency.STUCK, "Its series was published half-way."),
    DraftReason.RESOLVED: (Urgency.CONFLICT, "Its PR proposes a resolution, which needs checking."),
    DraftReason.WARNING: (Urgency.REVIEW, "Its PR is a draft for a warning."),
    None: (Urgency.STUCK, "Its PR is a draft."),
}


class Mention(Struct, frozen=True):
    """An upstream commit, as a list names it."""

    sha: CommitId
    pr: int | None
    name: str
    subject: str

    @classmethod
    def of(cls, commit: Commit) -> "Mention":
        return cls(commit.sha, commit.pr, commit.name, shorten(commit.subject_without_pr, 80))


class Concern(Struct, frozen=True, kw_only=True):
    """One thing that needs a person."""

    urgency: Urgency
    # Sentences of Markdown.
    what: str
    command: str
    date: int
    commits: tuple[Mention, ...] = ()
    pull_number: int | None = None
    pull_url: str | None = None
    pull_title: str = ""
    # Who in the fork wrote the other side of its conflicts.
    authors: tuple[str, ...] = ()
    holds_up: tuple[Mention, ...] = ()


class Agenda(Struct, frozen=True, kw_only=True):
    target: Branch
    # A sentence of Markdown. Empty for a target that the schedule does not follow.
    lag: str = ""
    concerns: tuple[Concern, ...] = ()
    # The other commits that `[watch]` selects and the target lacks.
    queued: tuple[Mention, ...] = ()
    empty: tuple[Mention, ...] = ()
    decided: tuple[Mention, ...] = ()
    # The settings whose limits are reached.
    limits: tuple[str, ...] = ()
    # How many more wait that `[watch]` does not select.
    unselected: int = 0


def agenda_of(workspace: Workspace, ledger: Ledger, pulls: Sequence[OurPull], failed: Mapping[CommitId, str]) -> Agenda:
    """`failed` has the picks that became no PR over their tests, with what failed. A quiet poll only reads a cache."""
    of_pulls = _concerns_of(workspace, pulls)
    target = workspace.target(ledger.target)
    seen = [(pull.number, pull.head_sha, pull.is_open, pull.draft, pull.body) for pull in ledger.pulls]
    question = digest(
        __version__, ledger.tip, ledger.upstream_tip, target.settings, target.flags, seen, of_pulls, failed
    )
    path = workspace.repo.state_dir / "cache" / f"agenda-{digest(ledger.target)}.json"
    if (cached := load_cached(path, tuple[str, Agenda])) and cached[0] == question:
        return cached[1]
    agenda = _Survey(workspace, ledger, pulls, failed).agenda(of_pulls)
    save(path, (question, agenda))
    return agenda


def agenda_of_pulls(workspace: Workspace, name: Branch, pulls: Sequence[OurPull]) -> Agenda:
    """For a branch that gets backports only by label or command."""
    return Agenda(target=name, concerns=_by_urgency(_concerns_of(workspace, pulls)))


def agenda_json(agenda: Agenda) -> Iterator[dict[str, Any]]:
    def named(commits: Iterable[Mention]) -> list[dict[str, Any]]:
        return [{"pr": commit.pr, "sha": commit.sha} for commit in commits]

    for concern in agenda.concerns:
        yield {
            "target": agenda.target,
            "kind": concern.urgency,
            "commits": named(concern.commits),
            "pull_request": concern.pull_number,
            "holds_up": named(concern.holds_up),
            "command": concern.command,
        }


def _by_urgency(concerns: Iterable[Concern]) -> tuple[Concern, ...]:
    order = list(Urgency)
    return tuple(sorted(concerns, key=lambda each: (order.index(each.urgency), -len(each.holds_up), each.date)))


def _concerns_of(workspace: Workspace, pulls: Sequence[OurPull]) -> list[Concern]:
    """Those of Reactor's PRs that will not get on by themselves."""
    concerns = []
    for ours in pulls:
        assert ours.pull
        target = workspace.target_of_pull(ours.pull.base, ours.marker or Marker())
        if ours.kind != BranchKind.PROBE and (state := _state_of(ours, target.settings.tests.ci_timeout)):
            command = Advice(target.name, target.flags).for_pull(ours)
            concerns.append(_about_pull(ours.pull, *state, command))
    return concerns


def _state_of(ours: OurPull, patience: float) -> tuple[Urgency, str] | None:
    marker, pull = ours.marker, ours.pull
    assert pull
    if ours.ownership == Ownership.PERSON:
        return Urgency.REVIEW, "A person has added to its PR, so Reactor leaves that to them."
    if marker and marker.draft_reason:
        return _DRAFTS[marker.draft_reason]
    if ours.is_held_by_a_person:
        return Urgency.STUCK, "A person has made its PR a draft."
    if ours.waits_for_ci or (marker and marker.awaits_auto_merge):
        return None
    if pull.draft:
        return _DRAFTS[None]
    if not pull.auto_merge:
        return Urgency.REVIEW, "Its PR is ready to be reviewed and merged."
    return (Urgency.STUCK, "Its PR has not merged by itself.") if ours.is_idle_for(patience) else None


def _about_pull(pull: PullRequest, urgency: Urgency, what: str, command: str) -> Concern:
    return Concern(
        urgency=urgency,
        what=what,
        command=command,
        date=int(datetime.fromisoformat(pull.created or pull.updated).timestamp()),
        pull_number=pull.number,
        pull_url=pull.url,
        pull_title=shorten(pull.title, 80),
    )


class _Survey:
    """Tries all that `[watch]` selects, in order. Whatever no concern names is listed as queued, so none is omitted."""

    def __init__(
        self, workspace: Workspace, ledger: Ledger, pulls: Sequence[OurPull], failed: Mapping[CommitId, str]
    ) -> None:
        target = workspace.target(ledger.target)
        self._ledger, self._pulls, self._failed, self._watch = ledger, pulls, failed, target.settings.watch
        self._advice = Advice(target.name, target.flags)
        self._barriers = Barriers(ledger, target.settings.paths.barrier)
        lacking = [entry for entry in ledger.entries if not entry.is_settled]
        selected = {entry.commit.sha for entry in selected_by(self._watch, ledger, lacking)}
        self._waiting = [entry for entry in lacking if entry.commit.sha in selected or _pull_of(entry)]
        self._unselected = len(lacking) - len(self._waiting)
        self._undecided = [entry.commit for entry in self._waiting if entry.state.is_up_for_picking]
        self._trial = self._try_merging() if self._watch.mode == "merge" else self._try_picking()
        self._held_up = self._trial.held_up()

    def agenda(self, of_pulls: Sequence[Concern]) -> Agenda:
        concerns = _by_urgency([*self._of_landed(), *self._of_open(of_pulls), *self._of_lacking()])
        named = {commit.sha for each in concerns for commit in (*each.commits, *each.holds_up)}
        rest = [entry for entry in self._waiting if entry.commit.sha not in named]
        decided = [entry for entry in rest if entry.state.is_refused or entry.state == State.CLOSED]
        empty = [entry for entry in rest if entry.commit.sha in self._trial.empty]
        room = Room.beside(self._pulls, self._watch)
        return Agenda(
            target=self._ledger.target,
            lag=lag_sentence(code(self._ledger.target), overview(self._ledger)),
            concerns=concerns,
            queued=_mentions(entry.commit for entry in rest if entry not in decided and entry not in empty),
            empty=_mentions(entry.commit for entry in empty),
            decided=_mentions(entry.commit for entry in decided),
            limits=tuple(
                name for name, draft in (("max_open", False), ("max_drafts", True)) if not room.has(draft=draft)
            ),
            unselected=self._unselected,
        )

    def _try_picking(self) -> TrialCatchUp:
        """Without the rules, since what they resolve needs a person too."""
        due = [entry for entry in self._waiting if entry.state.is_up_for_picking or entry.is_under_review]
        return try_in_order(self._ledger, due, use_rules=False)

    def _try_merging(self) -> TrialCatchUp:
        """An open merge PR speaks for itself. With none, all waits for the first commit."""
        if not self._undecided or any(ours.kind == BranchKind.MERGE for ours in self._pulls):
            return TrialCatchUp((), {})
        ledger = self._ledger
        squashed, entries = unmerged_entries(ledger, ledger.gap)
        start, (first, *later) = entries[0].commit.sha, self._undecided
        # A failed merge is recorded under its start, which may be a commit that was refused or picked early.
        self._failed = {first.sha: self._failed[start]} if start in self._failed else {}
        try:
            *_, end = (each for each in next(whole_changes(ledger.source, [first])).commits if each in ledger.gap)
            beyond = {commit.sha for commit in ledger.gap[ledger.gap.index(end) + 1 :]}
            picker = ledger.source.picker(ledger.tip)
            conflicts = Route(picker, ledger.tip, waypoints_of(ledger, squashed, entries)).merge(end, beyond).conflicts
            stuck = LeftOut(conflicts) if conflicts or self._failed else None
        except GitError as error:
            stuck = LeftOut(reason=error.message)
        if closed := closed_merge(ledger, start, first.sha):
            stuck = LeftOut(reason=f"the merge PR {closed.number} was closed, and the bot opens no other from here")
        behind = {commit.sha: LeftOut(needs=frozenset([first.sha])) for commit in later}
        return TrialCatchUp(self._undecided, {first.sha: stuck, **behind} if stuck else {})

    def _of_landed(self) -> Iterator[Concern]:
        ledger, advice = self._ledger, self._advice
        for entry in (each for each in ledger.entries if each.markers):
            what = f"It was merged with conflict markers in {some(map(code, entry.markers), 3)}."
            yield self._concern(Urgency.MARKERS, what, advice.command("status", [entry.commit]), entry.commit)
        for entry in ledger.lacking_follow_ups:
            for fix in map(ledger.entry, ledger.missing_follow_ups(entry)):
                is_revert = fix.commit == ledger.reverts.get(entry.commit.sha)
                what = f"It {'reverts' if is_revert else 'fixes'} {code(entry.commit.name)}, which has landed."
                what += "" if fix.state == State.PENDING else f" It is {fix.state}."
                number = _pull_of(fix)
                command = advice.review(number) if number else advice.take([fix.commit], "--with-deps")
                yield self._concern(Urgency.REVERTED if is_revert else Urgency.FIXED, what, command, fix.commit)

    def _of_open(self, of_pulls: Sequence[Concern]) -> Iterator[Concern]:
        """Reactor's PRs that need a person, and people's own, each with the commits that it holds."""
        own = {ours.pull.number for ours in self._pulls if ours.pull}
        numbers = {_pull_of(entry) for entry in self._waiting} - own
        theirs = (
            _about_pull(pull, Urgency.REVIEW, "A person's PR holds it.", self._advice.review(pull.number))
            for pull in self._ledger.pulls
            if pull.number in numbers
        )
        for concern in (*of_pulls, *theirs):
            held = [e.commit for e in self._waiting if e.state == State.OPEN and _pull_of(e) == concern.pull_number]
            yield self._with_what_waits(replace(concern, commits=_mentions(held)), held)

    def _of_lacking(self) -> Iterator[Concern]:
        """The commits with no PR that the bot will not get past. One that waits for such a commit is told there."""
        selected = {commit.sha for commit in self._undecided}
        for entry in self._barriers.lacking:
            if entry.commit.sha not in selected and entry.state != State.OPEN and self._held_by([entry.commit]):
                why = (
                    f"is {entry.state}" if entry.state != State.PENDING else "is not among those that `[watch]` selects"
                )
                command = self._advice.take([entry.commit], "--with-deps")
                yield self._with_what_waits(
                    self._concern(Urgency.BARRIER, f"It {why}.", command, entry.commit), [entry.commit]
                )
        for commit in self._undecided:
            left_out = self._trial.left_out.get(commit.sha)
            is_root = left_out is not None and left_out.needs.isdisjoint(self._trial.left_out)
            if is_root or commit.sha in self._failed:
                yield self._with_what_waits(
                    self._why_stuck(self._ledger.entry(commit), left_out or LeftOut()), [commit]
                )

    def _why_stuck(self, entry: Entry, left_out: LeftOut) -> Concern:
        advice, commit = self._advice, entry.commit
        is_merge = self._watch.mode == "merge"
        needs = [each for each in self._ledger.entries if each.commit.sha in left_out.needs]
        command = advice.merge_up_to(commit.sha) if is_merge else advice.resolve(entry)
        if needs:
            named = some((f"{code(each.commit.name)} ({each.state})" for each in needs), 5)
            if all(each.state == State.PENDING for each in needs):
                command = advice.take([commit], "--with-deps")
            return self._concern(Urgency.CONFLICT, f"It has no PR, and needs {named}.", command, commit)
        if left_out.conflicts:
            files = some((code(conflict.path) for conflict in left_out.conflicts), 3)
            return self._concern(Urgency.CONFLICT, f"It has no PR, and conflicts in {files}.", command, commit)
        recorded = entry.evidence.reason if entry.evidence and broke_the_gate(entry) else None
        failure = self._failed.get(commit.sha) or recorded
        what = f"It has no PR, since it did not pass the tests: {code(failure)}." if failure else None
        what = what or f"It cannot be picked: {code(shorten(left_out.reason, 300))}"
        command = command if is_merge else advice.take([commit], "--retest")
        return self._concern(Urgency.RED if failure else Urgency.STUCK, what, command, commit)

    def _concern(self, urgency: Urgency, what: str, command: str, commit: Commit) -> Concern:
        return Concern(urgency=urgency, what=what, command=command, date=commit.committed, commits=_mentions([commit]))

    def _held_by(self, commits: Sequence[Commit]) -> set[CommitId]:
        held = {sha for commit in commits for sha in self._held_up.get(commit.sha, ())}
        for barrier in (entry.commit for entry in self._barriers.lacking):
            if barrier in commits or barrier.sha in held:
                held.update(commit.sha for commit in self._barriers.behind(barrier, self._undecided))
        return held

    def _with_what_waits(self, concern: Concern, commits: Sequence[Commit]) -> Concern:
        held = self._held_by(commits)
        is_barrier = any(entry.commit in commits for entry in self._barriers.lacking)
        left_out = ((commit, self._trial.left_out.get(commit.sha, LeftOut())) for commit in commits)
        causes = Causes(self._ledger).of([(commit, each) for commit, out in left_out for each in out.conflicts[:3]])
        return replace(
            concern,
            urgency=Urgency.BARRIER if is_barrier else Urgency.BLOCKER if held else concern.urgency,
            holds_up=_mentions(commit for commit in self._undecided if commit.sha in held),
            authors=tuple(sorted({each.fork_commit.author_name for each in causes.values() if each.fork_commit})),
        )


def _pull_of(entry: Entry) -> int | None:
    """The open PR that holds the commit, or a decision about it."""
    return entry.evidence.pull_request if entry.evidence and entry.state == State.OPEN else None


def _mentions(commits: Iterable[Commit]) -> tuple[Mention, ...]:
    return tuple(map(Mention.of, commits))
