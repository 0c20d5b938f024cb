"""Hands a stopped run to a person in a worktree, and takes their resolution back to the engine.

Between two commands only the request and the person's inputs are kept. Each `continue` plans again.
"""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reactor.engine.by_hand import WorktreeReader
from reactor.engine.engine import Engine
from reactor.engine.inputs import REFUSAL, Inputs, Skip, keys_of, record_of
from reactor.engine.result import Result
from reactor.engine.run import Run
from reactor.engine.stop import Stop, describe_stop, why_missing
from reactor.engine.store import PauseFiles, paused_like
from reactor.engine.stored import Paused
from reactor.errors import UsageError
from reactor.gate.report import Verdict
from reactor.git.merge import with_conflict_style
from reactor.git.repo import EMPTY_TREE
from reactor.model import CommitId, Merge, PickOutcome, State, TreeId
from reactor.plan.request import Options, Origin, Policy, Request, check_note
from reactor.plan.series import Action, Pick, Series, conflict_reason
from reactor.pulls.trailers import trailers_of
from reactor.pulls.write import Reach
from reactor.render.text import some
from reactor.resolve.resolution import Answer, ResolvedBy
from reactor.workspace import WorkspaceOptions


class Continuation(Struct, frozen=True, kw_only=True):
    """What `continue` does with the pick that the worktree shows, and with the rest of the series."""

    skip: bool = False
    publish: bool = False
    reason: str | None = None
    # With `skip`: the pick is deferred or refused too.
    decision: State | None = None
    options: Options = Options()


class Progressed(Struct, frozen=True):
    result: Result
    # Where the person's work goes on; None once there is nothing left to do there.
    worktree: Path | None = None
    stop: Stop | None = None


def hand_over(engine: Engine, request: Request, own: Inputs) -> Progressed:
    """Carries out a request that may pause. If the same work is paused already, this only says where."""
    repo = engine.workspace.repo
    run = engine.start(replace(request, origin=Origin.PAUSE, moves_to_tip=True), own)
    assert run.plan.request.lease
    files = PauseFiles.of_branch(repo, run.plan.request.lease.branch)
    files = files if files.exists else paused_like(repo, request) or files
    with files.lock(wait=True):
        pause = Pause(engine, files)
        if files.exists:
            return pause.show_again(files.load(engine.workspace), "This is under way already; your edits are kept.")
        result = engine.finish(run, own)
        if result.stop is None or request.options.dry_run:
            return Progressed(result)
        files.worktree.remove()
        return pause.stop_at(result.stop, result, own, on_disk=EMPTY_TREE)


class Pause:
    """One paused run and its worktree. The caller holds the lock of `files`."""

    def __init__(self, engine: Engine, files: PauseFiles) -> None:
        self._engine = engine
        self._files = files
        self._repo = engine.workspace.repo
        self._worktree = files.worktree
        engine.picks.update(files.load_picks())

    def resume(self, choice: Continuation) -> Progressed:
        check_note(choice.options.note)
        check_note(choice.reason, "--reason")
        paused, folder = self._files.load(self._engine.workspace), self._files.folder
        if choice.skip and not paused.request.policy.leaves_out:
            remedy = "To give up, run `reactor abort`. Then `reactor defer` or `reactor wont-port` records a decision."
            raise UsageError("usage", "Only a bundle can leave a pick out.", remedy=remedy)
        if choice.decision and not paused.request.policy.is_bundle:
            raise UsageError("usage", "Only upstream's commits can be deferred or refused.", remedy="Use --skip.")
        if paused.switching_from or not self._worktree.exists:
            if paused.request.policy == Policy.WHOLE and not paused.switching_from:
                raise UsageError("worktree-gone", f"{folder} is gone.", remedy="Run `reactor resolve` again.")
            return self.show_again(paused, "The worktree was not whole, and has been set up again. Look at it first.")
        paused = replace(
            paused, request=replace(paused.request, options=_combined(paused.request.options, choice.options))
        )
        reader = WorktreeReader(self._repo, self._worktree, paused.shown, paused.head)
        # Between two resolutions the person has to choose, or their own would replace the published one.
        hands_over = choice.publish and not choice.skip and reader.is_untouched and not paused.shown.is_contested
        if complaint := reader.complaint(skips=choice.skip or hands_over):
            return Progressed(_standing(paused, complaint), folder)
        if unnamed := [] if choice.skip or hands_over else sorted(reader.ignored_files() - paused.named_ignored):
            self._files.store(replace(paused, named_ignored=paused.named_ignored.union(unnamed)))
            advice = "Take it with `git add --force`, or continue again to leave it out."
            return Progressed(_standing(paused, f"git ignores {some(unnamed, 20)}. {advice}"), folder)
        if not hands_over:
            paused = (
                _without_shown(paused, choice) if choice.skip else self._with_resolution(paused, reader, choice.reason)
            )
        if not choice.options.dry_run:
            # First of all: from here on the worktree may be switched, and it holds the only other copy.
            self._files.store(paused)
        result = self._go_on(paused, publishes=choice.publish, hands_over=hands_over)
        if hands_over and result.text is None and result.error is None:
            return Progressed(_standing(paused, "Nothing comes before this stop, so nothing was published."), folder)
        if choice.options.dry_run:
            return Progressed(result, folder)
        return self._after(paused, result, reader.snapshot, keeps_going=not choice.publish)

    def stop_at(
        self, pick: Pick, result: Result, own: Inputs, *, on_disk: TreeId, named: Iterable[str] = ()
    ) -> Progressed:
        """Switches the worktree to a pick of the result."""
        assert result.plan
        run, seen = Run(plan=result.plan, inputs=result.inputs), dict(own.seen)
        keys = {pick.key, *keys_of([pick.change] if result.plan.policy.leaves_out else [])}
        # A merge is shown with the resolution of the published one, wherever that ends.
        for key in keys.union(result.inputs.resolved_by_hand if pick.action == Action.MERGE else ()):
            known = (result.inputs.by_hand(key), result.inputs.rivals.get(key) if key == pick.key else None)
            seen[key] = (*seen.get(key, ()), *(each for each in known if each and each not in seen.get(key, ())))
        shown = self._as_shown(pick)
        paused = Paused(
            place=self._portable_place(),
            request=result.request,
            inputs=replace(own.with_tools_work(result.inputs), seen=seen, skips=_still_skipped(own, pick)),
            shown=shown,
            head=self._repo.scratch_commit(pick.before, result.plan.base),
            switching_from=on_disk,
            named_ignored=frozenset(named),
        )
        self._show(paused, shown.tree)
        self._files.store_picks(self._engine.picks)
        if result.stop and result.series:
            result = replace(result, series=replace(result.series, picks=(*result.picks[:-1], shown)), stop=shown)
        if pick.change.sha in own.skips:
            remark = f"Someone has resolved {pick.name} meanwhile. To leave it out all the same, skip it again."
            result = replace(result, warnings=(*result.warnings, remark))
        return Progressed(result, self._files.folder, self._stop(run, shown))

    def show_again(self, paused: Paused, remark: str) -> Progressed:
        if not self._worktree.has_index():
            self._show(paused, paused.shown.tree)
        elif paused.switching_from:
            self._show(paused, self._with_edits_made_meanwhile(paused.shown.tree, paused.switching_from))
        run = Run(plan=self._engine.observer.plan(paused.request), inputs=paused.inputs)
        return Progressed(_standing(paused, remark), self._files.folder, self._stop(run, paused.shown))

    def _go_on(self, paused: Paused, *, publishes: bool, hands_over: bool) -> Result:
        engine, own = self._engine, paused.inputs
        request = engine.requests.resumed(paused.request)
        run = engine.start(request, own)
        if publishes:
            # The rest of the shown change has to be resolved first, since a bundle takes a change only whole.
            rest = keys_of([paused.shown.change] if request.policy.leaves_out and not hands_over else [])
            own = replace(own, pauses_at_any=False, pauses=rest, requested=frozenset())
            run = engine.start(self._cut_at(run, paused.shown, takes_it=not hands_over), own)
        return engine.finish(run, own)

    def _cut_at(self, run: Run, shown: Pick, *, takes_it: bool) -> Request:
        """The request up to the shown pick. Nothing is cut off that the PR holds, or that a person has resolved."""
        request, steps = run.plan.request, run.plan.asked
        assert request.lease
        ours = self._engine.observer.pulls.at(request.target, request.lease.branch)
        on_branch = {*(each.sha for each in ours.revisions), *(trailers_of(each).key for each in ours.series)}
        kept = on_branch | run.inputs.resolved_by_hand
        ends = [number for number, step in enumerate(steps, 1) if not kept.isdisjoint(keys_of([step]))]
        ends += (number + takes_it for number, step in enumerate(steps) if shown.commit in step.commits)
        rest = steps[max(ends) :] if ends and request.policy.leaves_out else []
        return replace(
            request,
            changes=tuple(change for change in request.changes if keys_of([change]).isdisjoint(keys_of(rest))),
            later=(*(reference for step in rest for reference in request.references(step)), *request.later),
            is_unfinished=True,
        )

    def _after(self, paused: Paused, result: Result, snapshot: TreeId, *, keeps_going: bool) -> Progressed:
        """Moves the worktree on to the next stop, or removes it if all is done."""
        folder, own = self._files.folder, paused.inputs
        if edited := self._edited_since(snapshot):
            warning = f"{some(edited)} changed while Reactor was at work. Run `reactor continue` again to take that."
            return Progressed(replace(result, warnings=(*result.warnings, warning)), folder)
        culprit = result.culprit if keeps_going and result.culprit and result.culprit.key != paused.shown.key else None
        if pick := result.stop or (culprit and self._before_fixups(culprit)):
            # What `--publish` cut off is still part of the series.
            going_on = (
                result if keeps_going else replace(result, request=replace(paused.request, lease=result.request.lease))
            )
            return self.stop_at(pick, going_on, own, on_disk=snapshot, named=paused.named_ignored)
        is_red = keeps_going and result.report.verdict == Verdict.FAILED and bool(result.series and result.series.taken)
        if result.error or is_red or (result.text and result.delivery.reach == Reach.NOWHERE):
            self._files.store(replace(paused, inputs=own.with_tools_work(result.inputs)))
            return Progressed(result, folder)
        remarks = self._keep_unpublished(own, result)
        self._files.discard()
        return Progressed(replace(result, warnings=(*result.warnings, *remarks)))

    def _keep_unpublished(self, own: Inputs, result: Result) -> list[str]:
        """Moves what the person made and the PR lacks to a folder that outlives the worktree."""
        picks = result.picks
        settled = {pick.key for pick in picks if pick.emptied or pick.change.sha in own.skips}
        used = {(pick.key, each.path) for pick in picks if pick.is_taken for each in pick.resolutions}
        # The resolution of a merge moves along to the commit that it ends at, unless upstream has dropped its own.
        in_merge = {each.path for pick in picks if pick.action == Action.MERGE for each in pick.resolutions}
        used.update((key, path) for key in keys_of(result.steps) for path in in_merge)
        unused = [
            (key, edit)
            for key in own.resolved_by_hand - settled
            for edit in own.answers[key][0].answer.resolutions
            if edit.blob and edit.blob.is_regular and (key, edit.path) not in used
        ]
        ignored = self._worktree.ignored()
        if not (unused or ignored):
            return []
        place, remarks = self._files.new_keeping_place(), []
        for key, edit in unused:
            assert edit.blob
            _prepared(place / "resolutions" / key[-40:][:12] / edit.path).write_bytes(self._repo.content(edit.blob))
        for path in ignored:
            (self._files.folder / path).rename(_prepared(place / "ignored" / path))
        if unused:
            paths = some(dict.fromkeys(edit.path for _, edit in unused))
            remarks.append(f"Your resolution of {paths} did not go into the PR. It is kept in {place}.")
        if ignored:
            remarks.append(f"git ignores {some(ignored)}, so the PR lacks that. It is kept in {place}.")
        return remarks

    def _edited_since(self, snapshot: TreeId) -> list[str]:
        if not self._worktree.exists:
            return []
        changes = self._repo.changes(snapshot, self._worktree.snapshot())
        return [*(change.path for change in changes), *self._worktree.untracked()]

    def _with_resolution(self, paused: Paused, reader: WorktreeReader, reason: str | None) -> Paused:
        """The person has seen what was resolved already, so that is part of their resolution."""
        shown, own = paused.shown, paused.inputs
        by_path = {each.path: each for each in (*shown.resolutions, *reader.resolutions(reason))}
        resolutions, answers, seen = tuple(by_path.values()), {}, {}
        if resolutions:
            record = record_of(self._repo, ResolvedBy.HAND, Answer(resolutions), shown.before)
            answers[shown.key] = (replace(record, is_repair=not (shown.raw and shown.raw.conflicts)),)
            # The fork's branch may come to hold an earlier try of this person's own.
            seen[shown.key] = (*own.seen.get(shown.key, ()), *filter(None, [own.by_hand(shown.key)]))
        outcome = PickOutcome.RESOLVED if resolutions else shown.outcome
        return replace(
            paused,
            shown=replace(
                shown, outcome=outcome, tree=reader.snapshot, reason="", conflicts=(), resolutions=resolutions
            ),
            inputs=replace(
                own,
                answers=own.answers | answers,
                seen=own.seen | seen,
                skips=_still_skipped(own, shown),
                requested=own.requested - {shown.key},
            ),
        )

    def _as_shown(self, pick: Pick) -> Pick:
        """Someone who asks for a conflict that a tool has resolved whole wants to do it otherwise."""
        raw = pick.raw
        if raw and raw.conflicts and not pick.conflicts and pick.resolved_by != ResolvedBy.HAND:
            pick = replace(pick, outcome=PickOutcome.CONFLICT, tree=raw.tree, conflicts=raw.conflicts, resolutions=())
        styled = with_conflict_style(self._repo, Merge(pick.tree, pick.conflicts), self._worktree.conflict_style())
        return replace(pick, tree=styled.tree)

    def _before_fixups(self, pick: Pick) -> Pick:
        """The pick with its tree as the person left it."""
        assert pick.raw
        edits = {resolution.path: resolution.blob for resolution in pick.resolutions}
        return replace(pick, tree=self._repo.edit_tree(pick.raw.tree, edits), fixups=())

    def _show(self, paused: Paused, tree: TreeId) -> None:
        if paused.head is None or not self._repo.has(paused.head):
            paused = replace(paused, head=self._repo.scratch_commit(paused.shown.before))
        assert paused.head
        self._files.store(replace(paused, switching_from=paused.switching_from or EMPTY_TREE))
        self._engine.workspace.fork.complete(tree)
        self._worktree.show(paused.head, Merge(tree, paused.shown.conflicts), paused.shown.commit.subject)
        self._files.store(replace(paused, switching_from=None))

    def _with_edits_made_meanwhile(self, wanted: TreeId, earlier: TreeId) -> TreeId:
        """After a kill, a file that is neither the old stop's nor the new one's is the person's."""
        changes = self._repo.changes(wanted, self._worktree.snapshot())
        edits = {c.path: c.new for c in changes if c.new and c.new != self._repo.file(earlier, c.path)}
        return self._repo.edit_tree(wanted, edits)

    def _stop(self, run: Run, pick: Pick) -> Stop:
        target = self._engine.observer.target_of(run.plan.request)
        task = self._engine.replayer(target).resolving(run).task(pick, Merge(pick.tree, pick.conflicts))
        ledger = self._engine.observer.ledger(target) if task.missing else None
        skips = run.inputs.skips
        reasons = {
            commit.sha: why_missing(ledger.entry(commit), skips.get(commit.sha)) for commit in task.missing if ledger
        }
        return describe_stop(target, run.plan, pick, task, reasons, self._files.brief)

    def _portable_place(self) -> WorkspaceOptions:
        """The same clone, settings and upstream, wherever `continue` is run."""
        workspace, repo = self._engine.workspace, self._repo
        place = workspace.place
        is_in_a_pick = repo.git.folder.is_relative_to(self._files.folder.parent)
        return replace(
            place,
            repo=str(repo.git_dir if is_in_a_pick else repo.git.folder),
            config=str(Path(place.config).resolve()) if place.config else None,
            upstream=workspace.upstream.address if place.upstream else None,
        )


def _standing(paused: Paused, remark: str) -> Result:
    shown = paused.shown
    return Result(request=paused.request, series=Series((shown,), shown.before), stop=shown, warnings=(remark,))


def _without_shown(paused: Paused, choice: Continuation) -> Paused:
    shown, own = paused.shown, paused.inputs
    # A conflict that the series stopped at by itself stays out for as long as it conflicts.
    is_plain_conflict = bool(shown.conflicts) and shown.key not in own.requested and not own.seen.get(shown.key)
    skip = Skip(PickOutcome.CONFLICT, conflict_reason(shown.conflicts)) if is_plain_conflict else REFUSAL
    if reason := " ".join((choice.reason or "").split()):
        skip = replace(
            REFUSAL, reason=reason if choice.decision else f"{REFUSAL.reason}: {reason}", decision=choice.decision
        )
    own = replace(own, skips=own.skips | {shown.change.sha: skip}, requested=own.requested - keys_of([shown.change]))
    return replace(paused, inputs=own)


def _still_skipped(own: Inputs, shown: Pick) -> dict[CommitId, Skip]:
    return {sha: skip for sha, skip in own.skips.items() if sha != shown.change.sha}


def _combined(first: Options, now: Options) -> Options:
    return replace(
        first,
        dry_run=now.dry_run,
        retest=now.retest,
        no_submit=first.no_submit or now.no_submit,
        skip_tests=first.skip_tests or now.skip_tests,
        skip_lint=first.skip_lint or now.skip_lint,
        note=now.note or first.note,
    )


def _prepared(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
