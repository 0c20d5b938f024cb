"""The last two stages: looks at the world once more, has `decide` rule on a finished run, and makes its writes."""

from msgspec.structs import replace

from reactor.engine.drift import with_drift
from reactor.engine.observe import Observer
from reactor.engine.recovery import marker_for
from reactor.engine.result import Delivery, Result
from reactor.engine.review import reviewed
from reactor.engine.run import Done
from reactor.errors import ReactorError
from reactor.gate.ci import with_local_checks
from reactor.git.transport import BranchMovedError
from reactor.model import Commit
from reactor.plan.plan import Plan
from reactor.plan.planner import descends_from
from reactor.plan.request import Options
from reactor.pulls.case import Proposal, Ruling, World
from reactor.pulls.commits import CommitWriter
from reactor.pulls.decide import PlanAgain, bisects_on_own_branch, decide
from reactor.pulls.read import OurPull, probe_branch
from reactor.pulls.text import Describer
from reactor.pulls.wording import Wording
from reactor.pulls.write import Reach, Writer
from reactor.render.text import some
from reactor.workspace import Target, Workspace


class Publisher:
    def __init__(self, workspace: Workspace, observer: Observer) -> None:
        self._workspace = workspace
        self._observer = observer

    def publish(self, done: Done) -> Result | PlanAgain:
        run, request = done.run, done.run.plan.request
        target, observer = self._observer.target_of(request), self._observer
        # The review may take a while, so it comes before the last look.
        done = replace(done, series=reviewed(target, run.plan, done.series))
        if not request.options.dry_run:
            observer.look_again(target)
        now = run.plan if observer.digest(request) == run.planned_from else observer.plan(request)
        if now.wanted == run.plan.wanted:
            # The picks are the same, and what is said of them is today's.
            done = replace(done, run=replace(run, plan=now.on(run.plan.base, run.plan.base_tree)))
        world = with_drift(self.world(now), target, done, observer.pulls)
        proposal = self._proposal(target, done, world)
        result = Result.of(done.run, done.series, report=proposal.report, culprit=done.culprit)
        try:
            ruled = self.rule(proposal, world)
        except ReactorError as error:
            return replace(result, error=error)
        if isinstance(ruled, PlanAgain):
            return ruled
        ruling, delivery = ruled
        return replace(
            result,
            delivery=delivery,
            text=ruling.text,
            warnings=(*ruling.warnings, *delivery.warnings, *_cost_of_a_dry_run(done)),
            error=ruling.error,
        )

    def world(self, plan: Plan) -> World:
        """Our PR and the others, as they are now."""
        request, pulls = plan.request, self._observer.pulls
        target = self._observer.target_of(request)
        assert request.lease
        branch, reach = request.lease.branch, _reach(target, request.options)
        others = pulls.beside(target.name, branch)
        if reach == Reach.LOCAL_BRANCH:
            ours = pulls.local(target.name, branch)
        else:
            ours = pulls.at(target.name, branch, even_if_absent=reach == Reach.PULL_REQUEST)
        tip, merged = target.fork.tip(target.name), ours.merged_commit
        return World(
            reach=reach,
            target_tip=tip,
            ours=ours,
            others=tuple(others),
            aside=pulls.at(target.name, probe_branch(branch)),
            wanted=tuple(plan.wanted),
            has_merged_commit=merged is not None and descends_from(target.fork.repo, tip, merged),
            accepts_signature=ours.tip is None or self._workspace.committer.would_accept(ours.tip),
        )

    def rule(self, proposal: Proposal, world: World) -> tuple[Ruling, Delivery] | PlanAgain:
        """Decides and writes. If another run pushes first, it decides again on what that one has pushed."""
        target = self._observer.target_of(proposal.plan.request)
        try:
            return self._rule(target, proposal, world)
        except BranchMovedError:
            now = self.world(proposal.plan)
            return self._rule(target, proposal, replace(world, ours=now.ours, accepts_signature=now.accepts_signature))

    def wording(self, target: Target) -> Wording:
        return Wording(self._workspace.templates, target.settings.message, target.source)

    def commit_writer(self, target: Target) -> CommitWriter:
        return CommitWriter(self._workspace.committer, self.wording(target))

    def _rule(self, target: Target, proposal: Proposal, world: World) -> tuple[Ruling, Delivery] | PlanAgain:
        ruling = decide(proposal, world, target.settings)
        if isinstance(ruling, PlanAgain):
            return ruling
        pulls = [each.pull for each in (*world.others, world.ours) if each.pull]
        writer = Writer(target.fork, pulls, target.settings, self._workspace.progress)
        try:
            writer.write(ruling.writes)
        finally:
            if ruling.writes:
                self._observer.pulls.look_again()
        branch, warnings = world.ours.branch, list(dict.fromkeys(writer.warnings))
        if ruling.reach == Reach.PUSHED and (no_token := target.fork.no_token_error()):
            warnings.append(f"No PR was opened. {no_token.message}")
        return ruling, Delivery(
            reach=ruling.reach,
            commit=ruling.commit,
            pull=writer.pulls[branch] if ruling.reach == Reach.PULL_REQUEST else ruling.covered_by,
            created=branch in writer.opened,
            remark=ruling.remark,
            warnings=(*warnings, *filter(None, [ruling.remark])),
        )

    def _proposal(self, target: Target, done: Done, world: World) -> Proposal:
        run, series, report = done.run, done.series, done.report
        if done.is_on_branch and run.built:
            shas, report = run.built.commits, with_local_checks(report, run.built.local_checks)
        else:
            shas = tuple(self.commit_writer(target).series(run.plan, series))
        return Proposal(
            plan=run.plan,
            series=series,
            report=report,
            commits=tuple(target.fork.repo.commits(shas)),
            marker=marker_for(done),
            describe=Describer(
                self.wording(target), target.settings, target.fork.project, run.plan, series, report
            ).text,
            is_on_branch=done.is_on_branch,
            is_bisecting=done.is_bisecting,
            probe=self._probe(target, done, world.ours, world.aside),
            by_hand=run.must_keep,
            is_futile=run.is_futile,
        )

    def _probe(self, target: Target, done: Done, ours: OurPull, aside: OurPull | None) -> Commit | None:
        """The commit for the next step of a bisection: on top of our branch, or of the steps that went aside."""
        probe, base = done.probe, done.run.plan.base
        if probe is None or ours.tip is None:
            return None
        if bisects_on_own_branch(ours, target.settings):
            parent, lacking = ours.tip, probe.lacking
        else:
            parent, lacking = aside.tip if aside and aside.tip and aside.base == base else base, ()
        return target.fork.repo.commit(self.commit_writer(target).probe(parent, probe.tree, probe.what, lacking))


def _reach(target: Target, options: Options) -> Reach:
    if options.dry_run:
        return Reach.NOWHERE
    if options.no_submit or target.fork.transport is None:
        return Reach.LOCAL_BRANCH
    return Reach.PULL_REQUEST if target.fork.forge else Reach.PUSHED


def _cost_of_a_dry_run(done: Done) -> list[str]:
    spent = [pick.usage for pick in done.series.picks if pick.usage] if done.run.plan.options.dry_run else []
    if not spent:
        return []
    return [f"A dry run asks the model too, which costs money ({some(spent, 3)}). --no-resolve avoids that."]
