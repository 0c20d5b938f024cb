"""Hands a stopped run to a person in a worktree, and takes their resolution back to the engine."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reactor.engine.engine import Engine
from reactor.engine.paused import Paused, PausedRun
from reactor.engine.paused_v1 import PausedV1, migrated
from reactor.engine.reopening import rejoined
from reactor.engine.resolving import record_of
from reactor.engine.result import Result
from reactor.engine.run import REFUSED, Run, Skip
from reactor.engine.waiting import building_on, dependencies_of
from reactor.errors import UsageError
from reactor.gate.report import Verdict
from reactor.git.merge import with_conflict_style
from reactor.git.repo import EMPTY_TREE
from reactor.model import Commit, CommitId, Merge, PickOutcome, TreeId
from reactor.plan.plan import Plan, Policy
from reactor.plan.request import Options, check_note
from reactor.plan.series import Action, Pick, Series
from reactor.publish.delivery import Reach
from reactor.render.text import some
from reactor.resolve.brief import fork_causes, write_brief
from reactor.resolve.by_hand import answer_by_hand
from reactor.resolve.resolution import Answer, ResolvedBy, fingerprint
from reactor.settings.patterns import matcher
from reactor.workspace import WorkspaceOptions


class Continuation(Struct, frozen=True, kw_only=True):
    """What `continue` does with the pick that the worktree shows, and with the rest of the series."""

    skip: bool = False
    publish: bool = False


class Stop(Struct, frozen=True, kw_only=True):
    """Where a series stands, and why."""

    pick: Pick
    # From 1.
    position: int
    total: int
    # The fork's commits that wrote the other side, and the upstream commits that it lacks.
    causes: tuple[Commit, ...]
    missing: tuple[Commit, ...]
    waiting: tuple[Commit, ...]
    brief: Path


class Progressed(Struct, frozen=True):
    result: Result
    # Where the person's work goes on; None once there is nothing left to do there.
    worktree: Path | None = None
    stop: Stop | None = None


def hand_over(engine: Engine, run: Run) -> Progressed:
    """Advances a run that may pause. If it is paused already, this only says where."""
    files = PausedRun.of_branch(engine.workspace.repo, run.plan.branch)
    with files.lock(wait=True):
        handover = Handover(engine, files)
        if files.exists:
            return handover.show_again(
                handover.current(files.load()), "This is under way already; your edits are kept."
            )
        # CI's builds would be stale by the time that the person has finished.
        result = engine.advance(replace(run, published=None))
        if result.stop is None or run.plan.options.dry_run:
            return Progressed(result)
        files.worktree.remove()
        return handover.pause(result, result.stop, TreeId(EMPTY_TREE))


class Handover:
    """The caller holds the lock of `files`."""

    def __init__(self, engine: Engine, files: PausedRun) -> None:
        self._engine = engine
        self._files = files
        self._repo = engine.workspace.repo
        self._worktree = files.worktree
        self._cache = files.load_cache()
        engine.picks.update(self._cache.picks)

    def current(self, stored: Paused | PausedV1) -> Paused:
        if isinstance(stored, PausedV1):
            run, shown = migrated(self._engine, stored)
            return Paused(place=stored.place, run=run, shown=shown)
        return stored

    def resume(
        self, stored: Paused | PausedV1, choice: Continuation, options: Options, reason: str | None
    ) -> Progressed:
        check_note(options.note)
        check_note(reason, "--reason")
        paused = self.current(stored)
        plan = paused.run.plan
        if choice.skip and not plan.leaves_out:
            raise UsageError("usage", "Only a bundle can leave a pick out.", remedy="To give up, run `reactor abort`.")
        if not self._worktree.exists and plan.policy == Policy.WHOLE and not paused.switching_from:
            raise UsageError("worktree-gone", f"{self._files.folder} is gone.", remedy="Run `reactor resolve` again.")
        if paused.switching_from or not self._worktree.exists:
            return self.show_again(paused, "The worktree was not whole, and has been set up again. Look at it first.")
        snapshot = self._worktree.snapshot()
        if choice.skip:
            run = _without(paused.run, paused.shown)
        else:
            answer = self._answer(paused.shown, snapshot, reason)
            if answer.complaint:
                return Progressed(_standing(paused, answer.complaint), self._files.folder)
            paused = replace(paused, shown=_as_resolved(paused.shown, answer, snapshot))
            run = self._with_resolution(paused.run, paused.shown)
        handled = run.handled_here | {paused.shown.key, paused.shown.change.sha}
        run = replace(run, plan=replace(plan, options=_combined(plan.options, options)), handled_here=handled)
        if not options.dry_run:
            # First of all: from here on the worktree may be switched, and it holds the only other copy.
            self._files.store(replace(paused, run=run))
        # The PR may have been changed, closed or opened while the person was at work.
        run = rejoined(self._engine, run)
        pull = self._engine.planner(plan.source).open_pull_from(plan.branch, run.plan.options)
        run = replace(run, plan=replace(run.plan, pull=pull))
        run = run if choice.publish else self._on_current_tip(run)
        result = self._engine.advance(_cut_after(run, paused.shown) if choice.publish else run)
        if options.dry_run:
            return Progressed(result, self._files.folder)
        return self._after(replace(paused, run=run), result, snapshot, keeps_going=not choice.publish)

    def pause(self, result: Result, pick: Pick, on_disk: TreeId) -> Progressed:
        paused = Paused(
            place=self._portable_place(), run=result.run, shown=self._as_shown(pick), switching_from=on_disk
        )
        self._show(paused, paused.shown.tree)
        stop = self._stop(paused)
        self._files.store_cache(replace(self._cache, picks=dict(self._engine.picks)))
        if result.stop and result.series:
            series = replace(result.series, picks=(*result.picks[:-1], paused.shown), stop=paused.shown)
            result = replace(result, series=series)
        return Progressed(result, self._files.folder, stop)

    def show_again(self, paused: Paused, remark: str) -> Progressed:
        if not self._worktree.has_index():
            self._show(paused, paused.shown.tree)
        elif paused.switching_from:
            self._show(paused, self._with_edits_made_meanwhile(paused.shown.tree, paused.switching_from))
        return Progressed(_standing(paused, remark), self._files.folder, self._stop(paused))

    def _after(self, paused: Paused, result: Result, snapshot: TreeId, *, keeps_going: bool) -> Progressed:
        """Moves the worktree on to the next stop, or removes it if all is done."""
        folder, delivery = self._files.folder, result.delivery
        is_delivered = delivery.reach != Reach.NOWHERE
        if is_delivered:
            written = {"replaces": delivery.commit, "read_tip": delivery.commit}
            result = replace(result, run=replace(result.run, **written))
            kept = replace(paused.run, answers=result.run.answers, fixups=result.run.fixups, **written)
            self._files.store(replace(paused, run=kept))
        if edited := self._edited_since(snapshot):
            warning = f"{some(edited)} changed while Reactor was at work. Run `reactor continue` again to take that."
            return Progressed(replace(result, warnings=(*result.warnings, warning)), folder)
        if result.stop:
            return self.pause(result, result.stop, snapshot)
        if keeps_going and result.culprit and result.culprit.key != paused.shown.key:
            return self.pause(result, _before_fixups(result.culprit, self._engine), snapshot)
        is_red = keeps_going and result.report.verdict == Verdict.FAILED and bool(result.series and result.series.taken)
        if result.error or is_red or (result.text and not is_delivered):
            return Progressed(result, folder)
        self._files.discard()
        return Progressed(result)

    def _on_current_tip(self, run: Run) -> Run:
        """The target may have moved for days. Only the last `continue` follows it, since that replays every pick."""
        plan, replayer = run.plan, self._engine.replayer(run.plan)
        tip = CommitId(self._engine.fork.tip(plan.target))
        if tip == plan.base or plan.merge:
            return run
        run, series = replayer.replay(run)
        if series.stop:
            return run
        picker = self._engine.workspace.source(plan.source).picker(plan.base)
        would_conflict = picker.merge_trees(plan.base_tree, self._repo.tree_of(tip), series.tree).conflicts
        return replayer.on_base(run, tip) if plan.leaves_out or would_conflict else run

    def _edited_since(self, snapshot: TreeId) -> list[str]:
        if not self._worktree.exists:
            return []
        changes = self._repo.changes(snapshot, self._worktree.snapshot())
        return [*(change.path for change in changes), *self._worktree.untracked()]

    def _answer(self, shown: Pick, snapshot: TreeId, reason: str | None) -> Answer:
        conflicts = shown.raw.conflicts if shown.raw else ()
        merge = Merge(shown.tree, shown.conflicts)
        return answer_by_hand(self._repo, self._worktree, snapshot, merge, conflicts, reason)

    def _with_resolution(self, run: Run, shown: Pick) -> Run:
        raw = shown.raw or Merge(shown.tree)
        answer = Answer(shown.resolutions)
        record = record_of(self._repo, ResolvedBy.HAND, answer, fingerprint(shown.commit, raw), shown.before)
        answers = {shown.key: (replace(record, is_repair=not raw.conflicts),)} if shown.resolutions else {}
        return replace(
            run,
            answers=run.answers | answers,
            retries={key: retry for key, retry in run.retries.items() if key != shown.key},
            skips={sha: skip for sha, skip in run.skips.items() if sha != shown.change.sha},
            needless={key: reason for key, reason in run.needless.items() if key != shown.key},
            requested=run.requested - {shown.key},
        )

    def _as_shown(self, pick: Pick) -> Pick:
        """Someone who asks for a conflict that a tool has resolved whole wants to do it otherwise."""
        if pick.raw and pick.raw.conflicts and not pick.conflicts and pick.resolved_by != ResolvedBy.HAND:
            raw = pick.raw
            pick = replace(
                pick, outcome=PickOutcome.CONFLICT, tree=TreeId(raw.tree), conflicts=raw.conflicts, resolutions=()
            )
        styled = with_conflict_style(self._repo, Merge(pick.tree, pick.conflicts), self._worktree.conflict_style())
        return replace(pick, tree=TreeId(styled.tree))

    def _show(self, paused: Paused, tree: TreeId) -> None:
        plan, pick = paused.run.plan, paused.shown
        head = plan.base if pick.before == plan.base_tree else self._repo.scratch_commit(pick.before, plan.base)
        self._files.store(replace(paused, switching_from=paused.switching_from or TreeId(EMPTY_TREE)))
        self._engine.fork.complete(tree)
        self._worktree.show(head, Merge(tree, pick.conflicts))
        self._files.store(replace(paused, switching_from=None))

    def _with_edits_made_meanwhile(self, wanted: TreeId, earlier: TreeId) -> TreeId:
        """After a kill, a file that is neither the old stop's nor the new one's is the person's."""
        changes = self._repo.changes(wanted, self._worktree.snapshot())
        edits = {c.path: c.new for c in changes if c.new and c.new != self._repo.file(earlier, c.path)}
        return self._repo.edit_tree(wanted, edits)

    def _stop(self, paused: Paused) -> Stop:
        run, pick = paused.run, paused.shown
        plan = run.plan
        picker = self._engine.workspace.source(plan.source).picker(plan.base)
        task = self._engine.replayer(plan).task(run, pick)
        causes = fork_causes(picker, task)
        self._files.brief.parent.mkdir(exist_ok=True)
        self._files.brief.write_text(write_brief(picker, task, causes=causes), encoding="utf-8", errors="replace")
        is_pick = pick.action == Action.PICK
        position = plan.commits.index(pick.commit) + 1 if is_pick else len(plan.commits)
        return Stop(
            pick=pick,
            position=position,
            total=len(plan.commits),
            causes=tuple(causes),
            missing=task.missing,
            waiting=tuple(self._waiting_on(pick, plan, plan.commits[position:])),
            brief=self._files.brief,
        )

    def _waiting_on(self, pick: Pick, plan: Plan, later: list[Commit]) -> list[Commit]:
        paths = (change.path for change in self._repo.changes_of(pick.commit))
        is_barrier = plan.policy == Policy.CATCH_UP and any(map(matcher(self._engine.settings.paths.barrier), paths))
        if is_barrier or not later:
            return later
        dependencies = self._cache.dependencies
        if later[-1].sha not in dependencies or pick.commit.sha not in dependencies:
            dependencies.update(dependencies_of(self._repo, [pick.commit, *later]))
        return building_on(pick.commit, later, dependencies)

    def _portable_place(self) -> WorkspaceOptions:
        """The same clone, settings and upstream, wherever `continue` is run."""
        workspace = self._engine.workspace
        place = workspace.place
        is_in_a_pick = workspace.repo.git.folder.is_relative_to(self._files.folder.parent)
        return replace(
            place,
            repo=str(workspace.repo.git_dir if is_in_a_pick else workspace.repo.git.folder),
            config=str(Path(place.config).resolve()) if place.config else None,
            upstream=workspace.upstream.address if place.upstream else None,
        )


def _standing(paused: Paused, remark: str) -> Result:
    shown = paused.shown
    return Result(run=paused.run, series=Series((shown,), shown.before, shown), warnings=(remark,))


def _as_resolved(shown: Pick, answer: Answer, snapshot: TreeId) -> Pick:
    """The person has seen what was resolved already, so that is part of their resolution."""
    by_path = {each.path: each for each in (*shown.resolutions, *answer.resolutions)}
    outcome = PickOutcome.RESOLVED if by_path else shown.outcome
    return replace(shown, outcome=outcome, tree=snapshot, reason="", conflicts=(), resolutions=tuple(by_path.values()))


def _without(run: Run, shown: Pick) -> Run:
    paths = some((conflict.path for conflict in shown.conflicts), 3)
    # A conflict that the series stopped at by itself stays out for as long as it conflicts.
    is_plain_conflict = bool(shown.conflicts) and shown.key not in run.requested
    skip = Skip(PickOutcome.CONFLICT, f"it conflicts in {paths}") if is_plain_conflict else REFUSED
    keys = {commit.sha for commit in shown.change.commits}
    return replace(run, skips=run.skips | {shown.change.sha: skip}, requested=run.requested - keys)


def _cut_after(run: Run, shown: Pick) -> Run:
    plan = run.plan
    # Nothing that the PR holds already, or that a person has resolved, is cut off.
    kept = {shown.commit.sha} | run.resolved_by_hand | run.read_commits
    ends = [number for number, step in enumerate(plan.steps, 1) if any(each.sha in kept for each in step.commits)]
    end = max(ends) if ends and plan.leaves_out else len(plan.steps)
    later = (*map(plan.reference, plan.steps[end:]), *run.later)
    return replace(
        run,
        plan=replace(plan, steps=plan.steps[:end]),
        pauses=frozenset(),
        requested=frozenset(),
        later=later,
        is_unfinished=True,
    )


def _before_fixups(pick: Pick, engine: Engine) -> Pick:
    """The tree as the person left it."""
    assert pick.raw
    edits = {resolution.path: resolution.blob for resolution in pick.resolutions}
    return replace(pick, tree=engine.workspace.repo.edit_tree(pick.raw.tree, edits), fixups=())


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
