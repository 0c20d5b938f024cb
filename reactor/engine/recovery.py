"""Reads inputs back from a branch and its PR, and writes into the marker what the branch cannot hold.

So any machine can go on with a PR, and nobody is asked the same thing twice.
"""

import re

from msgspec.structs import replace

from reactor.engine.inputs import REFUSAL, Inputs, Recorded, Retry, Skip, record_of
from reactor.engine.run import Done
from reactor.gate.report import CheckResult, Verdict
from reactor.git.merge import with_named_sides
from reactor.model import Commit, CommitId, Merge, PickOutcome, State
from reactor.pick.picker import Picker
from reactor.pick.route import Route
from reactor.plan.plan import MergePlan, Plan
from reactor.plan.request import Policy
from reactor.plan.series import Action, Emptied, Pick, key_of
from reactor.pulls.marker import Marker, Tried
from reactor.pulls.read import OurPull
from reactor.pulls.trailers import Trailers, trailers_of
from reactor.redaction import redact
from reactor.render.revisions import Verb, is_sealed
from reactor.render.text import disarm, shorten
from reactor.resolve.automatic import RuleCache
from reactor.resolve.resolution import Answer, Confidence, Resolution, ResolvedBy, fingerprint
from reactor.workspace import Target

# Only to show again what the message says of each file. A template that words it otherwise loses no edit.
_LISTED = re.compile(r"^- File: `(.+)`\n  Action: (.*)\n  Reason: (.*)$", re.MULTILINE)
_UNLISTED = ("Edited.", "See the commit.")
_DECISIONS = {Verb.DEFER: State.DEFERRED, Verb.WONT_PORT: State.WONT_PORT}
# Their steps follow from two branches, and their commits have no revision lines.
_UNRECORDED = (Policy.MERGE, Policy.REBASE)
_MOST_LOCAL_CHECKS = 20
_MOST_TRIES = 50
_FINDINGS_CHARACTERS = 4000
_COMPLAINT_CHARACTERS = 200


class Recovery:
    """Reads one branch, as far as it holds picks of a plan."""

    def __init__(self, target: Target, plan: Plan, ours: OurPull, rules: RuleCache) -> None:
        self._target = target
        self._repo = target.fork.repo
        self._plan = plan
        self._ours = ours
        self._marker = ours.marker or Marker()
        self._rules = rules
        self._upstream: dict[str, tuple[Action, Commit]] = {
            key_of(plan.action, commit.sha): (plan.action, commit) for commit in plan.commits
        }
        reverts = plan.reverts if isinstance(plan, MergePlan) else []
        self._upstream |= {key_of(Action.REVERT, commit.sha): (Action.REVERT, commit) for _, commit in reverts}
        unwanted = plan.unwanted if isinstance(plan, MergePlan) else ()
        self._upstream |= {key_of(Action.REVERT, each.commit.sha): (Action.REVERT, each.commit) for each in unwanted}
        self._commits = self._by_key([key_of(Action.REVERT, commit.sha) for _, commit in reverts])

    @property
    def keys_by_hand(self) -> set[str]:
        by_hand = self._ours.resolved_by_hand
        return {key for key, commit in self._commits.items() if commit in by_hand}

    def inputs(self, keeps: set[ResolvedBy]) -> Inputs:
        """`keeps` are those whose answers are read back, and so not asked for again."""
        inputs = Inputs(skips=self._culprits() | self._refusals())
        for commit in self._ours.series:
            for sha, emptied in trailers_of(commit).emptied.items():
                by = ResolvedBy.HAND if emptied == Emptied.BY_HAND else ResolvedBy.RULES
                inputs.answers[sha] = (Recorded(by=by, emptied=emptied),)
        for key, commit in self._commits.items():
            if key in self._upstream and self._upstream[key][1].sha not in self._plan.findings.present:
                self._read_commit(inputs, key, commit, keeps)
        if ResolvedBy.MODEL in keeps:
            self._read_tries(inputs)
        return replace(inputs, is_second_try=self._marker.is_second_try and not self._plan.options.retest)

    def _by_key(self, revert_keys: list[str]) -> dict[str, Commit]:
        """A revert from before its trailer, written by a fork's own template, is known by its place alone."""
        keys = [trailers_of(commit).key for commit in self._ours.series]
        if self._ours.merged_commit and None in keys and len(keys) == 1 + len(revert_keys):
            keys[1:] = revert_keys
        return {key or commit.sha: commit for key, commit in zip(keys, self._ours.series, strict=True)}

    def _culprits(self) -> dict[CommitId, Skip]:
        """A culprit that CI found stays out, since finding it again would take as many builds."""
        plan, marker = self._plan, self._marker
        if plan.options.retest or marker.ci is None:
            return {}
        if plan.policy in _UNRECORDED:
            # Upstream may have mended it, if the merge goes further now.
            failed = marker.failed if plan.request.merge == marker.merge else {}
            return {sha: Skip(PickOutcome.FAILED, reason) for sha, reason in failed.items()}
        return {
            CommitId(revision.sha): Skip(PickOutcome.FAILED, revision.reason.partition(": ")[2])
            for revision in self._ours.revisions
            if revision.outcome == PickOutcome.FAILED
        }

    def _refusals(self) -> dict[CommitId, Skip]:
        """What people have left out, with their reasons and decisions."""
        skips = dict.fromkeys(self._marker.refused, REFUSAL)
        for revision in self._ours.revisions:
            sha = CommitId(revision.sha)
            if decision := _DECISIONS.get(revision.verb):
                skips[sha] = replace(REFUSAL, reason=revision.reason, decision=decision)
            elif sha in skips and revision.outcome:
                skips[sha] = replace(REFUSAL, reason=revision.reason.partition(": ")[2])
        return skips

    def _read_commit(self, inputs: Inputs, key: str, commit: Commit, keeps: set[ResolvedBy]) -> None:
        trailers, repo = trailers_of(commit), self._repo
        by = trailers.resolved_by
        reads_fixups = ResolvedBy.FIXUP in keeps and bool(self._target.settings.fixups)
        if not (by in keeps or (by is None and (reads_fixups or not is_sealed(commit)))):
            return
        raw = self._as_git_makes_it(key, commit)
        rules = self._rules.resolve(raw) if self._marker.resolve and by != ResolvedBy.HAND else ()
        ruled = repo.edit_tree(raw.tree, {each.path: each.blob for each in rules})
        left = tuple(conflict for conflict in raw.conflicts if conflict.path not in {each.path for each in rules})
        paths = {change.path for change in repo.changes(ruled, commit.tree)}
        if by is None and paths and not (is_sealed(commit) or trailers.has_fixups):
            by = ResolvedBy.HAND  # A person has amended it.
        if by:
            inputs.answers[key] = (self._record(key, commit, by, trailers, raw, Merge(ruled, left)),)
        if reads_fixups:
            # Where a resolver was at work too, its edits and those of the fixups cannot be told apart.
            picked = commit.tree if by else ruled
            edits = self._edits(commit, paths, ResolvedBy.FIXUP) if trailers.has_fixups and not by else ()
            complaint = "A fixup failed or did not run." if trailers.lacks_fixups else None
            inputs.fixups[key] = record_of(repo, ResolvedBy.FIXUP, Answer(edits, complaint), picked, picked)

    def _record(
        self, key: str, commit: Commit, by: ResolvedBy, trailers: Trailers, raw: Merge, ruled: Merge
    ) -> Recorded:
        paths = {change.path for change in self._repo.changes(ruled.tree, commit.tree)}
        if not trailers.is_partial:
            paths.update(conflict.path for conflict in ruled.conflicts)
        tried = self._marker.tried.get(key)
        number = tried.answered if tried and by != ResolvedBy.HAND else 1
        if number > 1 and not ruled.conflicts:
            paths.update(conflict.path for conflict in raw.conflicts)
        answer = Answer(self._edits(commit, paths, by), confidence=trailers.confidence)
        answer = replace(answer, usage=tried.usage, doubt=tried.doubt) if tried else answer
        question = fingerprint(self._upstream[key][1], ruled)
        record = record_of(self._repo, by, answer, self._repo.tree_of(commit.parents[0]), question)
        return replace(record, round=number, is_repair=not raw.conflicts)

    def _as_git_makes_it(self, key: str, commit: Commit) -> Merge:
        """git's own result for the pick that a commit of the branch holds."""
        assert self._ours.base
        picker: Picker = self._target.source.picker(self._ours.base)
        (action, upstream), before = self._upstream[key], self._repo.tree_of(commit.parents[0])
        if len(commit.parents) > 1:
            merge = Route(picker, self._ours.base, trailers_of(commit).route).merge(upstream)
        else:
            merge = picker.apply(before, self._plan.patch_of(picker, action, upstream))
        return with_named_sides(self._repo, merge) if merge.conflicts else merge

    def _edits(self, commit: Commit, paths: set[str], by: ResolvedBy) -> tuple[Resolution, ...]:
        listed = {path: (action, reason) for path, action, reason in _LISTED.findall(commit.message)}
        person = " and ".join(trailers_of(commit).people) or None
        return tuple(
            Resolution(path, self._repo.file(commit.tree, path), by, *listed.get(path, _UNLISTED), person)
            for path in sorted(paths)
        )

    def _read_tries(self, inputs: Inputs) -> None:
        """Rounds that gave no commit are known from the marker alone."""
        for key, tried in self._marker.tried.items():
            if inputs.by_hand(key):
                continue
            records = inputs.answers.get(key, ())
            answer = Answer(complaint=tried.complaint, confidence=Confidence.DECLINED, usage=tried.usage)
            inputs.answers[key] = records + tuple(
                Recorded(by=by, answer=answer, question=question, round=tried.round, is_repair=tried.is_repair)
                for by, question in tried.fruitless.items()
                if not any((record.by, record.round) == (by, tried.round) for record in records)
            )
            if tried.findings:
                inputs.retries[key] = Retry(tried.round + 1, tried.findings)


def marker_for(done: Done) -> Marker:
    run, report = done.run, done.report
    plan, request, inputs = run.plan, run.plan.request, run.inputs
    asks_ci = done.is_on_branch or report.verdict == Verdict.PENDING
    local = run.built.local_checks if done.is_on_branch and run.built else report.checks
    tries = ((pick.key, _tried(inputs, pick)) for pick in done.series.picks)
    is_unrecorded = plan.policy in _UNRECORDED
    references = [] if is_unrecorded else [each for change in plan.asked for each in request.references(change)]
    failed = {sha: disarm(skip.reason) for sha, skip in inputs.skips.items() if skip.outcome == PickOutcome.FAILED}
    return Marker(
        prs=tuple(int(each[1:]) for each in references if each.startswith("#")),
        commits=tuple(each for each in references if not each.startswith("#")),
        bundle=plan.policy.is_bundle,
        rebase=plan.policy == Policy.REBASE,
        in_order=plan.policy == Policy.CATCH_UP,
        backout=plan.policy == Policy.BACKOUT,
        with_deps=plan.options.with_deps,
        force=plan.options.force,
        resolve=plan.options.resolve,
        note=plan.options.note,
        source=request.source,
        merge=request.merge,
        asked_at=request.asked_at,
        later=request.later,
        is_unfinished=request.is_unfinished,
        refused=tuple(sha for sha, skip in inputs.skips.items() if skip.is_refusal),
        is_second_try=inputs.is_second_try and asks_ci,
        ci=report.verdict if asks_ci else None,
        local=tuple(_summary(check) for check in local[:_MOST_LOCAL_CHECKS]) if asks_ci else (),
        tried=dict([(key, tried) for key, tried in tries if tried][:_MOST_TRIES]),
        failed=failed if is_unrecorded else {},
    )


def _summary(check: CheckResult) -> CheckResult:
    return CheckResult(check.name, check.verdict, shorten(check.reason, 200), check.blocked, passed=check.passed)


def _tried(inputs: Inputs, pick: Pick) -> Tried | None:
    records = [record for record in inputs.answers.get(pick.key, ()) if record.by != ResolvedBy.HAND]
    retry = inputs.retries.get(pick.key)
    is_due = inputs.has_a_round_due(pick) and pick.is_taken
    # A first try that met a time-out or a rate limit is worth repeating.
    fruitless = [
        record
        for record in records
        if record.round == pick.round
        and not record.answer.resolutions
        and (record.answer.confidence == Confidence.DECLINED or record.round > 1 or record.is_repair)
    ]
    if not (is_due or fruitless or pick.usage or pick.doubt or pick.round > 1):
        return None
    complaint = fruitless[-1].answer.complaint if fruitless else None
    return Tried(
        round=pick.round,
        answered=max((record.round for record in records if record.answer.resolutions), default=1),
        is_repair=not (pick.raw and pick.raw.conflicts),
        fruitless={record.by: record.question for record in fruitless},
        complaint=complaint and shorten(complaint, _COMPLAINT_CHARACTERS),
        usage=pick.usage,
        doubt=pick.doubt,
        findings=shorten(disarm(redact(retry.findings)), _FINDINGS_CHARACTERS) if retry and is_due else None,
    )
