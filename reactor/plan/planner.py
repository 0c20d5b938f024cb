"""Plans a request against the target, upstream and the ledger as they are now."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from reactor.git.repo import Repo
from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.ledger.reverts import versions_and_reverts
from reactor.model import Change, Commit, CommitId, Conflict, State
from reactor.pick.prerequisites import PrerequisiteSearch
from reactor.pick.source import Source
from reactor.plan.barriers import Barriers
from reactor.plan.choosing import catch_up_flags, whole_changes
from reactor.plan.picking import Picking, taken
from reactor.plan.plan import Findings, Hold, PickPlan, Withdrawal, in_upstreams_order
from reactor.plan.request import Origin, Policy, Request, Tips
from reactor.render.text import plural, shorten
from reactor.settings.schema import Settings

_MOST_CAUSES = 3


def plan_picks(request: Request, history: Ledger, ledger: Ledger, settings: Settings) -> PickPlan:
    """The plan for the target's tip. `history` knows what has merged, and `ledger` also what other PRs propose."""
    withdrawn = withdrawals(request, history, ledger)
    gone = {each.change.sha for each in withdrawn}
    changes = [change for change in request.changes if change.sha not in gone]
    steps = [_only_missing_parts(ledger, change) for change in changes]
    # One change needs no order, which spares it the reading of the gap.
    steps = in_upstreams_order(steps, ledger.gap) if steps[1:] else steps
    known = _Known(history, steps, force=request.options.force)
    diagnosis = _Diagnosis(history, known.present, request, settings.prerequisites.max_candidates)
    if request.policy != Policy.CATCH_UP or request.options.with_deps:
        diagnosis.examine(steps)
    if diagnosis.prerequisites:
        ledger = ledger.widened()
        steps = in_upstreams_order([*steps, *diagnosis.prerequisites], ledger.gap)
    barred = known.mind_barriers(request, steps, Barriers(ledger, settings.paths.barrier))
    warnings = [
        *(f"{each.change.name} is left out, because {each.reason}." for each in withdrawn),
        *(warning for change in changes for warning in change.warnings),
        *known.warnings,
        *diagnosis.warnings,
    ]
    if not request.changes and (waiting := Counter(entry.state for entry in ledger.entries if not entry.is_settled)):
        states = ", ".join(f"{count} {state}" for state, count in waiting.most_common())
        warnings.append(f"The target still lacks {plural(waiting.total(), 'commit')}: {states}.")
    return PickPlan(
        request=request,
        base=ledger.tip,
        base_tree=ledger.tree,
        steps=tuple(steps),
        findings=_findings(request, ledger, steps, known, barred, has_conflicts=diagnosis.has_conflicts),
        withdrawn=tuple(withdrawn),
        needs=tuple(diagnosis.needs),
        warnings=tuple(dict.fromkeys(warnings)),
        has_conflicts=diagnosis.has_conflicts,
        catch_up_flags=catch_up_flags(ledger, steps) if request.policy == Policy.CATCH_UP else None,
    )


def withdrawals(request: Request, history: Ledger, ledger: Ledger) -> list[Withdrawal]:
    """The changes that were wanted when the request was made, and that people or upstream have given up since."""
    repo, asked_at = ledger.source.repo, request.asked_at
    is_rewritten = was_rewritten_since(ledger.source, asked_at)

    def withdrawal_of(change: Change) -> Withdrawal | None:
        for commit in change.commits:
            entry, proposed = history.entry(commit), ledger.entry(commit)
            if entry.state == State.LANDED:
                continue
            if is_refused_since(repo, entry, asked_at.target):
                return Withdrawal(change, f"it is {entry.state} on {ledger.target} by now")
            if is_rewritten and not repo.is_ancestor(commit.sha, ledger.upstream_tip):
                reason = "upstream has rewritten its history, and no longer has it"
                return Withdrawal(change, reason, next(filter(None, map(ledger.successor_of, change.commits)), None))
            if request.origin == Origin.SCHEDULE and proposed != entry and proposed.state in (State.OPEN, State.CLOSED):
                return Withdrawal(change, f"it has a PR that is {proposed.state} by now")
        return None

    return list(filter(None, map(withdrawal_of, request.changes)))


def was_rewritten_since(source: Source, asked_at: Tips) -> bool:
    """Whether upstream's branch has lost the tip that it had. Another branch's tip says nothing about that."""
    if asked_at.upstream is None or descends_from(source.repo, source.upstream.tip, asked_at.upstream):
        return False
    return asked_at.is_of(source.upstream.identity)


def is_refused_since(repo: Repo, entry: Entry, asked_on: CommitId) -> bool:
    """Whether the fork decided against a commit, or backed it out, later than the target's commit `asked_on`."""
    refusal = entry.evidence.commit if entry.evidence and entry.state.is_refused else None
    return refusal is not None and not descends_from(repo, asked_on, refusal)


def relands_what_was_refused(ledger: Ledger, commit: Commit) -> str | None:
    """The fork may have refused the change itself, or only the version that upstream took back. A person has to say."""
    if (refused := ledger.refused_version_of(commit)) is None:
        return None
    return (
        f"{commit.name} relands {refused.commit.name}, which is {refused.state} on {ledger.target}{_why(refused)}. "
        "Check that this version is wanted."
    )


def may_have_landed(entry: Entry) -> str | None:
    """A caution for a commit that has landed, but not for sure. A person may have taken the rest out on purpose."""
    evidence = entry.evidence
    if not (evidence and entry.state == State.LANDED and entry.is_in_doubt):
        return None
    return f"{entry.commit.name} may have landed (evidence: {evidence.kind}), but {evidence.reason}. Check that first."


def descends_from(repo: Repo, newer: CommitId, older: CommitId) -> bool:
    """Whether `older` is in the history of `newer`. A force-push may have left the clone without either."""
    return newer == older or (repo.has(newer) and repo.has(older) and repo.is_ancestor(older, newer))


class _Known:
    """What the target's history has to say against picking some changes."""

    def __init__(self, ledger: Ledger, changes: Sequence[Change], *, force: bool) -> None:
        self.present: dict[CommitId, str] = {}
        self.cautions: dict[CommitId, str] = {}
        self.warnings: list[str] = []
        self._ledger = ledger
        for change in changes:
            if change.may_be_part:
                self.cautions[change.sha] = f"Reactor cannot tell whether {change.sha[:12]} is all of {change.name}."
            for entry in map(ledger.entry, change.commits):
                if entry.state == State.LANDED and not force:
                    self._add_landed(entry)
                elif entry.state.is_refused:
                    self.warnings.append(
                        f"{entry.commit.name} is {entry.state} on {ledger.target}{_why(entry)}. "
                        "This pick overrides that."
                    )
                elif caution := relands_what_was_refused(ledger, entry.commit):
                    self.cautions[entry.commit.sha] = caution

    def mind_barriers(self, request: Request, steps: Sequence[Change], barriers: Barriers) -> dict[CommitId, Hold]:
        """The commits that have to wait for a barrier. A person who names one, or passes over a hole, is warned."""
        coming = {commit.sha for step in steps for commit in step.commits}
        barred: dict[CommitId, Hold] = {}
        holes = {entry.commit.sha for entry in barriers.lacking if entry.state == State.PENDING}
        for step in (each for each in steps if each.sha not in self.present):
            if (barrier := barriers.before(step.commits[0], coming)) is None:
                continue
            in_order = barriers.before(step.commits[0], coming | holes) if request.policy == Policy.CATCH_UP else None
            if holding := barrier if request.origin == Origin.SCHEDULE else in_order:
                barred |= {commit.sha: Hold(holding.commit.name, holding.state) for commit in step.commits}
                continue
            warning = (
                f"This goes past the barrier {barrier.commit.name}, which {request.target} lacks. "
                "Later commits may not build or work without it."
            )
            if is_refused_since(self._ledger.source.repo, barrier, request.asked_at.target):
                self.cautions[step.sha] = warning
            else:
                self.warnings.append(warning)
        return barred

    def _add_landed(self, entry: Entry) -> None:
        commit, evidence = entry.commit, entry.evidence
        if evidence is None or evidence.commit is None:
            return
        if caution := may_have_landed(entry):
            self.cautions[commit.sha] = caution
        else:
            self.present[commit.sha] = f"it landed in {evidence.commit[:12]} (evidence: {evidence.kind})"


class _Diagnosis:
    """Explains the conflicts of named changes: what they need from upstream, or which commit of the fork causes them.

    It reads the whole ledger only if one of them conflicts.
    """

    def __init__(self, ledger: Ledger, present: dict[CommitId, str], request: Request, most_candidates: int) -> None:
        self.has_conflicts = False
        self.needs: list[Commit] = []
        #: What `--with-deps` adds to the plan.
        self.prerequisites: list[Change] = []
        self.warnings: list[str] = []
        self._ledger = ledger
        self._present = present
        self._picking = Picking(ledger.source, ledger.tip, Findings(present=present), leaves_out=True)
        self._coming = {commit.sha for commit in request.commits}
        self._with_deps = request.options.with_deps
        self._most_candidates = most_candidates

    def examine(self, changes: Sequence[Change]) -> None:
        for change in changes:
            if conflicts := self._take(change):
                self.has_conflicts = True
                self._explain(change, conflicts)
        if needed := {commit.sha for commit in self.needs}:
            self.needs = [entry.commit for entry in self._ledger.entries if entry.commit.sha in needed]

    def _take(self, change: Change) -> list[Conflict]:
        picks = self._picking.attempt(change, partial(taken, self._picking.picker), insists=True)
        self._picking.add(picks)
        return [conflict for pick in picks for conflict in pick.conflicts]

    def _explain(self, change: Change, conflicts: Sequence[Conflict]) -> None:
        ledger = self._ledger = self._ledger.widened()
        missing = [e.commit for e in ledger.entries if e.state != State.LANDED and e.commit.sha not in self._coming]
        search = PrerequisiteSearch(self._picking.picker, missing, self._most_candidates)
        goal = [commit for commit in change.commits if commit.sha not in self._present]
        needs = search.find(self._picking.tree, goal)
        if needs is None:
            self._name_causes(conflicts)
            if search.hit_the_bound:
                self.warnings.append(
                    f"The search for what {change.name} needs stopped after {self._most_candidates} candidates; "
                    "see prerequisites.max_candidates."
                )
            return
        self.needs += needs
        # A prerequisite comes with all of its PR.
        wholes = list(whole_changes(ledger.source, needs)) if self._with_deps else list(map(Change.of, needs))
        entries = (ledger.entry(commit) for whole in wholes for commit in whole.commits)
        refused = [entry for entry in entries if entry.state.is_refused]
        self.warnings += (
            f"{change.name} needs {entry.commit.name}, which is {entry.state}{_why(entry)}. "
            "To take it all the same, name it too, with --bundle."
            for entry in refused
        )
        if self._with_deps and not refused:
            for whole in wholes:
                if rest := tuple(commit for commit in whole.commits if commit in missing):
                    self.prerequisites.append(replace(whole, commits=rest, prerequisite=True))
                    self._coming.update(commit.sha for commit in rest)
                    self._take(self.prerequisites[-1])
            self._take(change)

    def _name_causes(self, conflicts: Sequence[Conflict]) -> None:
        for conflict in conflicts[:_MOST_CAUSES]:
            if (cause := self._ledger.cause_in_the_fork(conflict)) is None:
                continue
            what = "an earlier pick" if self._ledger.picked_by.get(cause.sha) else "the fork's own change"
            self.warnings.append(
                f"The conflict in {conflict.path} comes from {what} {cause.sha[:12]} ({shorten(cause.subject, 80)})."
            )


def _findings(
    request: Request,
    ledger: Ledger,
    steps: Sequence[Change],
    known: _Known,
    barred: dict[CommitId, Hold],
    *,
    has_conflicts: bool,
) -> Findings:
    commits = [commit for step in steps for commit in step.commits]
    shas = {commit.sha for commit in commits}
    entries = ledger.widened().entries if request.policy.leaves_out or has_conflicts else ()
    lacking = [entry for entry in entries if entry.state != State.LANDED]
    held = [e for e in lacking if request.policy.leaves_out and e.state != State.PENDING and e.commit.sha not in shas]
    return Findings(
        present=known.present,
        reverts={sha: revert for sha, revert in ledger.reverts.items() if sha in shas or revert.sha in shas},
        follow_ups={commit.sha: later for commit in commits if (later := ledger.follow_ups(commit))},
        cautions=known.cautions,
        missing=tuple(replace(entry.commit, message=entry.commit.subject) for entry in lacking),
        held={entry.commit.sha: Hold(entry.commit.name, entry.state) for entry in held},
        barred=barred,
        cancelled_by=_cancelling_pairs(ledger, steps, {*known.present, *barred}) if request.policy.leaves_out else {},
    )


def _cancelling_pairs(ledger: Ledger, steps: Sequence[Change], untaken: set[CommitId]) -> dict[CommitId, Commit]:
    """Each commit of the steps whose revert is a step too."""
    singles = {step.sha: step.commits[0] for step in steps if len(step.commits) == 1 and step.sha not in untaken}
    pairs = {sha: revert.sha for sha, revert in ledger.reverts.items()}
    for chain in ledger.relands.values() if len(singles) > 1 else ():
        pairs |= {version.sha: revert.sha for version, revert in zip(*versions_and_reverts(chain), strict=False)}
    return {sha: singles[revert] for sha, revert in pairs.items() if sha in singles and revert in singles}


def _why(entry: Entry) -> str:
    return f" ({entry.evidence.reason})" if entry.evidence and entry.evidence.reason else ""


def _only_missing_parts(ledger: Ledger, change: Change) -> Change:
    """For an upstream merge whose commits were picked in part, the change with only the others."""
    parts = ledger.entry(change.commits[0]).missing_parts if len(change.commits) == 1 else ()
    return replace(change, commits=parts) if parts else change
