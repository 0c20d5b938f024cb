"""From an event to its work, and from the work's results to one report."""

import os
from collections.abc import Callable

from msgspec import Struct, field
from msgspec.structs import replace

from reactor import limits
from reactor.actions.comments import plan_comment
from reactor.actions.merges import plan_push
from reactor.actions.payload import Event
from reactor.actions.queue import Queue
from reactor.actions.reply import edit_reply
from reactor.actions.upkeep import tidy_up
from reactor.actions.work import Work
from reactor.backport.decide import decide
from reactor.backport.job import Job
from reactor.backport.plan import fetched_targets, plan
from reactor.backport.request import Options, Request
from reactor.backport.result import Result
from reactor.backport.road import run_job
from reactor.errors import Exit, ReactorError, UsageError, worst_exit
from reactor.forge.protocol import Forge
from reactor.ledger.overview import full_ledger
from reactor.render.text import code
from reactor.workspace import Workspace

_TRIGGERS = ("schedule", "repository_dispatch", "workflow_dispatch", "issue_comment", "push")
# Every so many runs, a planned queue starts further down, past picks that never become a PR.
_TURN_EVERY = 4


class Handled(Struct):
    work: Work = field(default_factory=Work)
    results: list[Result] = field(default_factory=list)
    errors: list[ReactorError] = field(default_factory=list)
    # The report, in Markdown.
    text: str = ""

    @property
    def exit(self) -> Exit:
        """A conflict, a red gate, and a refusal that was answered, are the bot doing its job."""
        errors = [*self.errors, *(result.error for result in self.results if result.error)]
        refusals = (
            e for e in errors if self.work.reply and (e.exit == Exit.BAD_CALL or e.code in ("branch-has-work", "lfs"))
        )
        return worst_exit(error.exit for error in set(errors).difference(refusals))


def github_of(workspace: Workspace) -> Forge:
    if workspace.fork.forge is None:
        raise UsageError("token", "Events need the fork on GitHub and a token. Set GITHUB_TOKEN, and check --remote.")
    return workspace.fork.forge


def with_options(job: Job, given: Options) -> Job:
    """Adds what the command line says to what the event says."""
    names = ("dry_run", "no_submit", "skip_tests", "skip_lint")
    chosen = {name: getattr(given, name) for name in names}
    return replace(job, options=replace(job.options, **chosen, resolve=job.options.resolve and given.resolve))


def handle(workspace: Workspace, event: Event, asked: Request, *, use_command: bool) -> Handled:
    """All in one process."""

    def run(job: Job, may_open_draft: bool = True) -> Result:
        return run_job(
            workspace, with_options(job, asked.options), may_open_draft=may_open_draft, use_command=use_command
        )

    handled = plan_event(workspace, event, asked, run)
    handled.results += map(run, handled.work.jobs)
    finish(workspace, handled, asked.options)
    return handled


def plan_event(
    workspace: Workspace, event: Event, asked: Request, run_now: Callable[[Job, bool], Result] | None
) -> Handled:
    """With `run_now`, a queue's jobs are run as they are planned, so that it can count what really opens."""
    github, handled = github_of(workspace), Handled()
    work = handled.work
    if event.name not in _TRIGGERS:
        raise UsageError("event", f"Reactor does not handle {event.name} events. It handles {', '.join(_TRIGGERS)}.")
    holder = "inputs" if event.name == "workflow_dispatch" else "client_payload"
    prs = event.words(f"{holder}.pr", f"{holder}.prs")
    targets = event.words(f"{holder}.target", f"{holder}.targets") or asked.targets
    try:
        if event.name == "issue_comment":
            plan_comment(workspace, github, event, work, targets, is_rehearsal=asked.options.is_rehearsal)
        elif event.name == "push":
            handled.errors += plan_push(workspace, github, event, work)
        elif prs:
            work.jobs += plan(workspace, Request(prs, targets=targets))
        else:
            _work_queues(workspace, targets, handled, run_now)
    except ReactorError as error:
        if not (work.reply or handled.results):
            raise
        handled.errors.append(error)
    return handled


def _work_queues(
    workspace: Workspace, targets: tuple[str, ...], handled: Handled, run_now: Callable[[Job, bool], Result] | None
) -> None:
    work = handled.work
    turn, in_between = divmod(int(os.environ.get("GITHUB_RUN_NUMBER") or 0), _TURN_EVERY)
    for ledger in full_ledger(workspace.fork, workspace.source(), fetched_targets(workspace, targets)):
        queue = Queue(workspace, ledger, work, 0 if run_now or in_between else turn)
        for job, draft in queue.jobs():
            if run_now:
                handled.results.append(result := run_now(job, queue.may_open_draft(job)))
                if pull := result.delivery.pull:
                    queue.count(job, draft=pull.draft)
                elif result.delivery.commit and result.job.options.is_rehearsal:
                    queue.count(job, draft=draft)
            elif len(work.jobs) < limits.MATRIX_JOBS:
                work.jobs.append(job)
                work.counted_ready += [job.branch] * (not draft and not queue.is_open(job))
                queue.count(job, draft=draft)
        work.spare_drafts[ledger.target] = queue.room(draft=True)


def finish(workspace: Workspace, handled: Handled, options: Options) -> None:
    """What is left once the jobs are done: decisions, tidying, and the report."""
    work = handled.work
    for asked in work.decisions:
        try:
            decisions = decide(workspace, replace(asked.request, options=options), asked.choice, asked.reason)
        except ReactorError as error:
            handled.errors.append(error)
            continue
        for decided in decisions:
            where = decided.delivery.pull.url if decided.delivery.pull else "no new PR was needed"
            work.remarks.append(f"The decision on {code(decided.change.name)} for {code(decided.target)}: {where}")
    if not options.is_rehearsal:
        work.remarks += tidy_up(workspace, github_of(workspace), work)
    report(workspace, handled)


def report(workspace: Workspace, handled: Handled, *, unfinished: bool = False) -> None:
    rows = [
        {
            "name": result.job.changes[0].name
            if len(result.job.changes) == 1
            else f"{len(result.job.changes)} changes",
            "target": result.job.target,
            "outcome": result.outcome,
            "verdict": result.report.verdict if result.text else None,
            "pull_request": result.delivery.pull,
            "notes": _notes(result),
        }
        for result in handled.results
    ]
    handled.text = workspace.templates.render(
        "comment.md.j2",
        results=rows,
        remarks=handled.work.remarks,
        errors=[error.message for error in handled.errors],
        planned=len(handled.work.jobs) + len(handled.work.decisions) if unfinished else 0,
    )
    if handled.work.reply:
        edit_reply(github_of(workspace), handled.work.reply, handled.text)


def _notes(result: Result) -> list[str]:
    job = result.job
    notes = [f"{pick.name}: {pick.reason}" for pick in result.picks if pick.reason]
    if needs := [commit.name for commit in job.unmet_needs]:
        notes.append(f"It needs {', '.join(needs)}: add --with-deps")
    if result.outcome == "conflict":
        notes.append(f"By hand: reactor resolve {job.asked[0].selector} --target {job.target}")
    return [*([result.error.message] if result.error else []), *notes, *result.warnings]
