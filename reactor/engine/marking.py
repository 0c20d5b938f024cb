"""Writes into a PR's marker what a later run cannot read from its branch."""

from reactor.engine.run import Run
from reactor.engine.verifying import Verification
from reactor.gate.report import CheckResult, Verdict
from reactor.model import PickOutcome
from reactor.plan.marker import Marker, Tried
from reactor.plan.plan import Policy
from reactor.plan.series import Pick
from reactor.redaction import redact
from reactor.render.text import disarm, shorten
from reactor.resolve.resolution import Confidence, ResolvedBy

_MOST_LOCAL_CHECKS = 20
_MOST_TRIES = 50
_FINDINGS_CHARACTERS = 4000
_COMPLAINT_CHARACTERS = 200


def marker_for(verification: Verification) -> Marker:
    run, report = verification.run, verification.report
    plan = run.plan
    asks_ci = verification.is_of_branch or report.verdict == Verdict.PENDING
    local = run.published.local_checks if verification.is_of_branch and run.published else report.checks
    tries = ((pick.key, _tried(run, pick)) for pick in verification.series.picks)
    references = [] if plan.merge else [plan.reference(change) for change in plan.asked]
    return Marker(
        prs=tuple(int(each[1:]) for each in references if each.startswith("#")),
        commits=tuple(each for each in references if not each.startswith("#")),
        bundle=plan.leaves_out,
        in_order=plan.policy == Policy.CATCH_UP,
        with_deps=plan.options.with_deps,
        resolve=plan.options.resolve,
        note=plan.options.note,
        source=plan.source,
        merge=plan.merge,
        later=run.later,
        is_unfinished=run.is_unfinished,
        refused=tuple(sha for sha, skip in run.skips.items() if skip.is_refusal),
        is_second_try=run.is_second_try,
        ci=report.verdict if asks_ci else None,
        local=tuple(_summary(check) for check in local[:_MOST_LOCAL_CHECKS]) if asks_ci else (),
        tried=dict([(key, tried) for key, tried in tries if tried][:_MOST_TRIES]),
        failed={
            sha: disarm(skip.reason)
            for sha, skip in run.skips.items()
            if plan.merge and skip.outcome == PickOutcome.FAILED
        },
    )


def _summary(check: CheckResult) -> CheckResult:
    return CheckResult(check.name, check.verdict, shorten(check.reason, 100), check.blocked, passed=check.passed)


def _tried(run: Run, pick: Pick) -> Tried | None:
    records = [record for record in run.answers.get(pick.key, ()) if record.by != ResolvedBy.HAND]
    retry = run.retries.get(pick.key)
    is_due = retry is not None and retry.round > pick.round and pick.is_taken
    # A first try that met a time-out or a rate limit is worth repeating.
    fruitless = [
        record
        for record in records
        if record.round == pick.round
        and not record.answer.resolutions
        and (record.answer.confidence == Confidence.DECLINED or record.round > 1 or record.is_repair)
    ]
    if not (is_due or fruitless or pick.usage or pick.round > 1):
        return None
    complaint = fruitless[-1].answer.complaint if fruitless else None
    return Tried(
        round=pick.round,
        answered=max((record.round for record in records if record.answer.resolutions), default=1),
        is_repair=not (pick.raw and pick.raw.conflicts),
        fruitless={record.by: record.question for record in fruitless},
        complaint=complaint and shorten(complaint, _COMPLAINT_CHARACTERS),
        usage=pick.usage,
        findings=shorten(disarm(redact(retry.findings)), _FINDINGS_CHARACTERS) if retry and is_due else None,
    )
