"""Carries an event's work out, and reports on it."""

from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct, field
from msgspec.structs import replace

from reactor.actions.payload import Event
from reactor.actions.planning import EventPlanner, forge_of
from reactor.actions.reply import edit_reply
from reactor.actions.work import Job, Work
from reactor.engine.deciding import decide
from reactor.engine.engine import Engine
from reactor.engine.result import Result
from reactor.engine.run import Run
from reactor.errors import Exit, ReactorError, worst_exit
from reactor.git.transport import BranchMovedError
from reactor.plan.queue import Room, counts_as_draft
from reactor.plan.request import Options, Request
from reactor.render.text import code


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
        if self.work.reply:
            errors = [e for e in errors if e.exit != Exit.BAD_CALL and e.code not in ("branch-has-work", "lfs")]
        return worst_exit(error.exit for error in errors)


def handle(engine: Engine, event: Event, asked: Request) -> Handled:
    """All in one process, which can fill the place of a pick that became no PR."""
    planner = EventPlanner(engine, event, asked)
    handled = Handled(planner.plan(), errors=planner.errors)
    jobs = handled.work.jobs
    tried: set[str] = set()
    while jobs:
        results = [carry_out(handled, job, engine.advance) for job in jobs]
        queued = [pair for pair in zip(jobs, results, strict=True) if pair[0].queued_as_draft is not None]
        tried.update(commit.sha for job, _ in queued for commit in job.run.plan.commits)
        has_surprises = any(_took_place(job, result) != job.queued_as_draft for job, result in queued)
        jobs = planner.more(tried) if has_surprises else []
        for target in sorted({result.plan.target for result in results if result and result.has_merged}):
            jobs += planner.after_a_merge(target)
    finish(engine, handled, asked.options)
    return handled


def carry_out(handled: Handled, job: Job, advance: Callable[..., Result]) -> Result | None:
    """Publishes a job if the schedule still has room for it, and counts what came of it."""
    work, target = handled.work, job.run.plan.target
    if job.queued_as_draft is None:
        result = advance(job.run)
        handled.results.append(result)
        if job.holds_a_draft and target in work.room and _took_place(job, result) is False:
            work.room[target] = Room(work.room[target].ready - 1, work.room[target].drafts + 1)
        return result
    if not work.room[target].has(draft=job.queued_as_draft):
        return None
    result = advance(job.run, may_open_draft=work.room[target].has(draft=True))
    handled.results.append(result)
    if (is_draft := _took_place(job, result)) is not None:
        work.room[target] = work.room[target].less(draft=is_draft)
    return result


def _took_place(job: Job, result: Result | None) -> bool | None:
    """Whether the job became a draft or a ready PR. None if it became neither."""
    if result and result.delivery.pull:
        return counts_as_draft(result.delivery.pull)
    is_rehearsed = result is not None and result.delivery.commit and result.plan.options.is_rehearsal
    return job.queued_as_draft if is_rehearsed else None


def finish(engine: Engine, handled: Handled, options: Options) -> None:
    """What is left once the jobs are done: decisions, tidying, and the report."""
    work = handled.work
    handled.results += [
        Result(run=Run(plan=each.plan), error=ReactorError(each.code, each.message)) for each in work.refused
    ]
    for asked in work.decisions:
        request = replace(asked.request, options=options)
        try:
            decisions = decide(engine, request, asked.choice, asked.reason)
        except ReactorError as error:
            handled.errors.append(error)
            continue
        for decided in decisions:
            where = decided.delivery.pull.url if decided.delivery.pull else "no new PR was needed"
            work.remarks.append(f"The decision on {code(decided.change.name)} for {code(decided.target)}: {where}")
    if not options.is_rehearsal:
        _tidy_up(engine, work)
    report(engine, handled)


def _tidy_up(engine: Engine, work: Work) -> None:
    fork, forge = engine.fork, forge_of(engine)
    branches = dict(work.merged_branches)
    for closing in work.to_close:
        pull = closing.pull
        if fork.listing.branches.get(pull.head) == pull.head_sha:
            forge.close_pull(pull.number)
            forge.add_comment(pull.number, f"Closed, because {closing.because}.")
            branches[pull.head] = pull.head_sha
            work.remarks.append(f"Closed {pull.url}, because {closing.because}.")
    for branch, tip in branches.items():
        with suppress(BranchMovedError):  # Someone has a use for it.
            fork.push(branch, None, tip)
            work.remarks.append(f"Deleted the branch {code(branch)}.")


def report(engine: Engine, handled: Handled, *, unfinished: bool = False) -> None:
    work = handled.work
    rows = [
        {
            "name": result.plan.steps[0].name if len(result.plan.steps) == 1 else f"{len(result.plan.steps)} changes",
            "target": result.plan.target,
            "outcome": result.outcome,
            "left_out": len(result.series.left_out) if result.series else 0,
            "verdict": result.report.verdict if result.text else None,
            "pull_request": result.delivery.pull,
            "notes": _notes(result),
        }
        for result in handled.results
    ]
    handled.text = engine.workspace.templates.render(
        "comment.md.j2",
        results=rows,
        remarks=work.remarks,
        errors=[error.message for error in handled.errors],
        planned=len(work.jobs) + len(work.decisions) if unfinished else 0,
    )
    if work.reply:
        edit_reply(forge_of(engine), work.reply, handled.text)


def _notes(result: Result) -> list[str]:
    plan = result.plan
    notes = [result.error.message] if result.error else []
    notes += [f"{pick.name}: {pick.reason}" for pick in result.picks if pick.reason]
    if needs := [commit.name for commit in plan.unmet_needs]:
        notes.append(f"It needs {', '.join(needs)}: add --with-deps")
    if advice := result.next_command:
        notes.append(f"By hand: {advice}")
    return [*notes, *result.warnings]
