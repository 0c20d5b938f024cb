"""The phrases that the terminal and the page share."""

from datetime import UTC, datetime

from reactor.ledger.entry import Entry, Evidence
from reactor.ledger.overview import Overview
from reactor.model import State
from reactor.render.text import plural
from reactor.status.blockers import Blocker


def day(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).strftime("%Y-%m-%d")


def headline(overview: Overview) -> str:
    if not overview.waiting:
        return "up to date"
    age = plural(overview.oldest_waiting_days, "day") if overview.oldest_waiting_days else "less than a day"
    if overview.waiting == 1:
        return f"1 commit waits, {age} old"
    return f"{overview.waiting} commits wait, the oldest {age} old"


def lag(days: int) -> str:
    """Never "0 days behind", which reads as if nothing waited."""
    return f"{plural(days, 'day')} behind" if days else "within a day of upstream"


def evidence_place(evidence: Evidence) -> str:
    """The fork's PR or commit that is the evidence."""
    return f"#{evidence.pull_request}" if evidence.pull_request else (evidence.commit or "")[:10]


def why_it_blocks(blocker: Blocker, entry: Entry) -> str:
    reasons = []
    if blocker.is_barrier:
        reasons.append("a barrier")
    if entry.state != State.PENDING:
        reasons.append(entry.state)
    elif blocker.is_passed_over:
        reasons.append("passed over")
    if blocker.conflicts:
        reasons.append(f"conflicts in {plural(len(blocker.conflicts), 'file')}")
    return ", ".join(reasons) or "git fails on it"
