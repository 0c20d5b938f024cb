"""From an event to its work. It writes no commit; on the forge it only answers commands and stops stale auto-merges."""

from collections.abc import Sequence, Set
from contextlib import suppress

from msgspec.structs import replace

from reactor import limits
from reactor.actions.comments import plan_comment
from reactor.actions.labels import Wish, plan_wishes, pushed_wishes, unmet_wishes, wishes_of
from reactor.actions.payload import Event
from reactor.actions.work import Job, Refused, Work
from reactor.engine.engine import Engine
from reactor.engine.upkeep import Upkeep, upkeep_of
from reactor.errors import ReactorError, UsageError
from reactor.forge.protocol import Forge, ForgeError, PullRequest
from reactor.ledger.ledger import Ledger
from reactor.ledger.overview import full_ledger
from reactor.plan.plan import Plan, kind_of_branch
from reactor.plan.queue import Queue, Room, counts_as_draft
from reactor.plan.request import Options, Request
from reactor.remotes.fork import BRANCH_PREFIX
from reactor.render.text import code

_SCHEDULES = ("schedule", "repository_dispatch", "workflow_dispatch")
# They say no more than that CI may have finished.
_WAKE_UPS = ("workflow_run", "status", "check_suite", "check_run")
_TRIGGERS = (*_SCHEDULES, "issue_comment", "push", "pull_request", *_WAKE_UPS)
_AUTO_MERGE_OFF = "Reactor has not tested the commits that were added here, so it has switched auto-merge off."


def forge_of(engine: Engine) -> Forge:
    if engine.fork.forge is None:
        no_forge = UsageError("token", "The bot needs the fork on a forge, and a token.", remedy="Check --remote.")
        raise engine.fork.no_token_error() or no_forge
    return engine.fork.forge


class EventPlanner:
    def __init__(self, engine: Engine, event: Event, asked: Request, turn: int | None = None) -> None:
        """`asked` has what the command line adds to the event. For `turn`, see `Queue.choose`."""
        if event.name not in _TRIGGERS:
            raise UsageError(
                "event", f"Reactor does not handle {event.name} events. It handles {', '.join(_TRIGGERS)}."
            )
        self.work = Work()
        self.errors: list[ReactorError] = []
        self._engine = engine
        self._forge = forge_of(engine)
        self._event = event
        self._options = asked.options
        self._turn = turn
        holder = "inputs" if event.name == "workflow_dispatch" else "client_payload"
        self._prs = event.words(f"{holder}.pr", f"{holder}.prs")
        self._targets = event.words(f"{holder}.target", f"{holder}.targets") or asked.targets
        self._queues: dict[str, Queue] = {}

    def plan(self) -> Work:
        try:
            self._plan()
        except ReactorError as error:
            if not self.work.reply:
                raise
            self.errors.append(error)
        return self.work

    def more(self, tried: Set[str]) -> list[Job]:
        """What the queues take next, in the room that is left once the jobs so far have been published."""
        return [job for target in self._queues for job in self._queued(target, tried)]

    def after_a_merge(self, target: str) -> list[Job]:
        """A PR has merged by itself, so it is the next one's turn."""
        self._engine.fork.current_tip(target)
        upkeep = upkeep_of(self._engine, target, self._forge.open_pulls(), renews_drafts=False)
        return [Job(replace(run, plan=self._with_options(run.plan))) for run in upkeep.runs]

    def _plan(self) -> None:
        name = self._event.name
        if name == "issue_comment":
            rehearses = self._options.is_rehearsal
            for plan in plan_comment(
                self._engine, self._forge, self._event, self.work, self._targets, is_rehearsal=rehearses
            ):
                self._add(plan)
        elif name == "push":
            self._plan_push()
        elif name == "pull_request":
            pull = self._forge.pull(self._event.need("pull_request.number", int))
            self._add_wishes(wishes_of([pull] if pull else []))
        elif name in _WAKE_UPS:
            self._keep_up(self._forge.open_pulls(), renews_drafts=False)
        elif self._prs:
            for plan in self._engine.plan(Request(prs=self._prs, targets=self._targets)):
                self._add(plan)
        else:
            self._plan_schedule()

    def _plan_push(self) -> None:
        ref = self._event.need("ref", str)
        branch = ref.removeprefix("refs/heads/")
        if branch == ref or self._event.get("deleted") or branch.startswith(BRANCH_PREFIX):
            return
        if self._engine.fork.own_branches(branch):
            self._keep_up(self._forge.open_pulls(), renews_drafts=False)
        self._add_wishes(pushed_wishes(self._engine, self._forge, self._event, branch))

    def _plan_schedule(self) -> None:
        engine, work = self._engine, self.work
        targets = engine.workspace.fetched_targets(self._targets)
        ledgers = full_ledger(engine.fork, engine.workspace.source(), targets)
        has_branches = any(name.startswith(BRANCH_PREFIX) for name in engine.fork.listing.branches)
        pulls = [pull for pull in self._forge.open_pulls() if pull.head_is_ours] if has_branches else []
        self._keep_up(pulls, renews_drafts=True)
        pulls = [pull for pull in pulls if all(closing.pull.number != pull.number for closing in work.to_close)]
        for ledger in ledgers:
            self._note_merged_branches(ledger, pulls)
            own = [pull for pull in pulls if pull.base == ledger.target]
            work.room[ledger.target] = Room.beside(own, ledger.target, engine.settings.watch)
            if not work.room[ledger.target].has(draft=False):
                work.jobs = [job for job in work.jobs if not self._would_turn_ready(job, ledger.target)]
            self._queues[ledger.target] = Queue(ledger, engine.planner(), engine.settings, pulls, engine.will_be_draft)
            for job in self._queued(ledger.target, frozenset()):
                if self._turn is None or len(work.jobs) < limits.MATRIX_JOBS:
                    work.add(job)
        self._add_wishes(unmet_wishes(engine, self._forge))

    def _would_turn_ready(self, job: Job, target: str) -> bool:
        """A draft that is picked again may need a ready PR's place. CI's verdict on one is told in any case."""
        run = job.run
        if not job.holds_a_draft or run.plan.target != target or run.newer_tip or run.retries:
            return False
        return (
            run.published is not None
            and run.published.base != run.plan.base
            and not self._engine.will_be_draft(run.plan)
        )

    def _queued(self, target: str, tried: Set[str]) -> list[Job]:
        queue = self._queues[target]
        choices = queue.choose(self.work.room[target], tried, self._turn)
        jobs = [self._job(choice.plan, choice.is_draft) for choice in choices]
        self.work.remarks += [remark for remark in dict.fromkeys(queue.remarks) if remark not in self.work.remarks]
        return [job for job in jobs if job]

    def _keep_up(self, pulls: Sequence[PullRequest], *, renews_drafts: bool) -> None:
        branches = self._engine.fork.listing.branches
        targets = {pull.base for pull in pulls if kind_of_branch(pull.head, pull.base) and pull.base in branches}
        for target in sorted(targets.intersection(self._targets or targets)):
            upkeep = upkeep_of(self._engine, target, pulls, renews_drafts=renews_drafts)
            if not self._options.is_rehearsal:
                self._stop_auto_merges(upkeep)
            drafts = {pull.head for pull in pulls if counts_as_draft(pull)}
            for run in upkeep.runs:
                run = replace(run, plan=self._with_options(run.plan))
                self.work.add(Job(run, holds_a_draft=run.plan.branch in drafts))
            self.work.to_close += upkeep.to_close
            self.work.remarks += upkeep.remarks

    def _stop_auto_merges(self, upkeep: Upkeep) -> None:
        """At once, because testing them again may take an hour."""
        for pull in upkeep.to_hold_back:
            with suppress(ForgeError):  # Publishing does it too, and may hold more rights.
                self._forge.disable_auto_merge(pull)
        for pull in upkeep.taken_over:
            # Only once: after that, auto-merge is the person's own choice.
            if all(comment.body != _AUTO_MERGE_OFF for comment in self._forge.comments(pull.number)):
                self._forge.disable_auto_merge(pull)
                self._forge.add_comment(pull.number, _AUTO_MERGE_OFF)

    def _note_merged_branches(self, ledger: Ledger, open_pulls: Sequence[PullRequest]) -> None:
        fork = self._engine.fork
        idle = set(fork.own_branches(ledger.target)) - {pull.head for pull in open_pulls}
        for pull in ledger.pulls:
            if pull.merged and pull.head in idle and fork.listing.branches[pull.head] == pull.head_sha:
                self.work.merged_branches[pull.head] = pull.head_sha

    def _add_wishes(self, wishes: Sequence[Wish]) -> None:
        plans, mistakes = plan_wishes(self._engine, wishes)
        self.errors += mistakes
        for plan in plans:
            self._add(plan)

    def _add(self, plan: Plan) -> None:
        if job := self._job(plan, None):
            self.work.add(job)

    def _job(self, plan: Plan, is_draft: bool | None) -> Job | None:
        plan = self._with_options(plan)
        try:
            return Job(self._engine.start(plan), is_draft)
        except ReactorError as error:
            if is_draft is None:
                self.work.refused.append(Refused(plan, error.code, error.message))
            else:
                self.work.remarks.append(f"Passed over {code(plan.steps[0].name)}: {code(error.message)}")
            return None

    def _with_options(self, plan: Plan) -> Plan:
        given: Options = self._options
        options = replace(
            plan.options,
            dry_run=given.dry_run,
            no_submit=given.no_submit,
            skip_tests=given.skip_tests,
            skip_lint=given.skip_lint,
            resolve=plan.options.resolve and given.resolve,
        )
        return replace(plan, options=options)
