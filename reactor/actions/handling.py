"""The one loop that carries out an event's work and reports on it, for `poll`, `event` and the publish phase alike."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct, field

from reactor.actions.dashboard import agendas_text, keep_dashboard
from reactor.actions.events import EventReader, forge_of
from reactor.actions.runner import Event
from reactor.actions.work import Work
from reactor.engine.attempts import FailedAttempts
from reactor.engine.deciding import record_decisions
from reactor.engine.engine import Engine
from reactor.engine.result import Result
from reactor.engine.upkeep import tidy_up
from reactor.errors import Exit, ReactorError, worst_exit
from reactor.forge.protocol import ForgeError
from reactor.model import PickOutcome
from reactor.plan.request import Options, Origin, Policy, Request
from reactor.render.text import code
from reactor.status.agenda import Agenda


class Handled(Struct):
    work: Work = field(default_factory=Work)
    results: list[Result] = field(default_factory=list)
    errors: list[ReactorError] = field(default_factory=list)
    # What needs a person on each target. Only the schedule gives it.
    agendas: list[Agenda] = field(default_factory=list)
    # The report, in Markdown.
    text: str = ""

    @property
    def exit(self) -> Exit:
        """A conflict, a red gate, and a refusal that was answered, are the bot doing its job."""
        errors = [*self.errors, *(result.error for result in self.results if result.error)]
        if self.work.reply:
            errors = [e for e in errors if e.exit != Exit.BAD_CALL and e.code not in ("branch-has-work", "lfs")]
        return worst_exit(error.exit for error in errors)


def handle(engine: Engine, event: Event, targets: Sequence[str], options: Options) -> Handled:
    """All in one process, which can fill the place of a pick that did not become the PR that was expected."""
    reader = EventReader(engine, event, targets, options)
    work = reader.read()
    tried: set[str] = set()

    def results() -> Iterable[Result]:
        requests = work.requests
        while requests:
            batch = [engine.carry_out(request) for request in requests]
            yield from batch
            requests = [] if options.is_rehearsal else _next_requests(reader, batch, tried)

    return conclude(engine, Handled(work, errors=reader.errors), results(), options)


def _next_requests(reader: EventReader, batch: Sequence[Result], tried: set[str]) -> list[Request]:
    tried.update(commit.sha for result in batch for commit in result.request.commits)
    # A pick that was meant to be a ready PR may have left its place free.
    singles = (each for each in batch if each.request.origin == Origin.SCHEDULE and each.request.policy == Policy.WHOLE)
    refills = sorted({each.request.target for each in singles if not each.delivery.pull or each.delivery.pull.draft})
    # A PR has merged by itself, so it is the next one's turn.
    merged = sorted({result.request.target for result in batch if result.has_merged})
    return [
        *(request for name in refills for request in reader.queued(name, tried)),
        *(request for name in merged for request in reader.kept_up(name)),
    ]


def conclude(engine: Engine, handled: Handled, results: Iterable[Result], options: Options) -> Handled:
    """Takes the runs' results, and does what is left: decisions, tidying, and the report."""
    work, results = handled.work, list(results)
    if not options.is_rehearsal:
        work.remarks += _remember_failed_attempts(engine, results)
    for result in results:
        if result.delivery.remark and result.request.origin.is_automatic and not result.text:
            work.remarks.append(result.delivery.remark)
        else:
            handled.results.append(result)
    for asked in work.decisions:
        try:
            decisions = record_decisions(engine, asked, options)
        except ReactorError as error:
            handled.errors.append(error)
            continue
        for decided in decisions:
            where = decided.delivery.pull.url if decided.delivery.pull else "no new PR was needed"
            work.remarks.append(f"The decision on {code(decided.change.name)} for {code(decided.target)}: {where}")
    for name in [] if options.is_rehearsal else work.untidy:
        work.remarks += tidy_up(engine, name)
    report(engine, handled, options, is_final=True)
    return handled


def _remember_failed_attempts(engine: Engine, results: Sequence[Result]) -> Iterator[str]:
    """For what a schedule would ask for again: its own choices, merges and labels. Gives a remark where that fails."""
    recurring = [
        each
        for each in results
        if each.steps and (each.request.origin == Origin.SCHEDULE or each.request.merge or each.request.source)
    ]
    for name in sorted({result.request.target for result in recurring}):
        try:
            FailedAttempts(engine.workspace.target(name)).record(
                each for each in recurring if each.request.target == name
            )
        except ReactorError as error:
            yield f"What became no PR will be tried again, since it could not be recorded: {code(error.message)}"


def report(engine: Engine, handled: Handled, options: Options, *, is_final: bool) -> None:
    """Writes the report, and tells whoever asked. Unless it `is_final`, a later job has more to tell."""
    work, templates, forge = handled.work, engine.workspace.templates, forge_of(engine.workspace)

    def text(results: Sequence[Result], remarks: Sequence[str], errors: Sequence[str]) -> str:
        planned = 0 if is_final else len(work.requests) + len(work.decisions)
        rows = list(map(_row, results))
        return templates.render("comment.md.j2", results=rows, remarks=remarks, errors=errors, planned=planned)

    errors = [error.message for error in handled.errors]
    if work.reply:
        work.reply.write(forge, text(handled.results, work.remarks, errors), notifies=is_final)
    for answer in work.label_answers if is_final else ():
        results = [result for result in handled.results if answer.is_about(result.request)]
        # A label that is seen again after its backport has landed is no news.
        if answer.mistake or any(result.outcome != PickOutcome.PRESENT for result in results):
            try:
                answer.reply.write(forge, text(results, (), [answer.mistake] if answer.mistake else []))
            except ForgeError as error:
                work.remarks.append(f"Could not answer on #{answer.reply.issue}: {code(error.message)}")
    if is_final and (work.scheduled is not None or handled.results or work.decisions):
        handled.agendas, remarks = keep_dashboard(engine, forge, work.scheduled, writes=not options.is_rehearsal)
        work.remarks += remarks
    is_quiet = not (handled.results or work.remarks or errors) and any(each.concerns for each in handled.agendas)
    handled.text = "" if is_quiet else text(handled.results, work.remarks, errors)
    if handled.agendas:
        handled.text += f"\n{agendas_text(engine.workspace, handled.agendas)}"


def _row(result: Result) -> dict[str, object]:
    return {
        "name": result.steps[0].name if len(result.steps) == 1 else f"{len(result.steps)} changes",
        "target": result.request.target,
        "outcome": result.outcome,
        "left_out": len(result.series.left_out) if result.series else 0,
        "verdict": result.report.verdict if result.text else None,
        "pull_request": result.delivery.pull,
        "notes": _notes(result),
    }


def _notes(result: Result) -> list[str]:
    notes = [result.error.message] if result.error else []
    notes += [f"{pick.name}: {pick.reason}" for pick in result.picks if pick.reason]
    if needs := [commit.name for commit in result.unmet_needs]:
        notes.append(f"It needs {', '.join(needs)}: add --with-deps")
    if advice := result.next_command:
        notes.append(f"By hand: {advice}")
    return [*notes, *result.warnings]
