"""The status page: one HTML file that needs no server and loads nothing."""

import base64
import hashlib
import shlex
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from reactor.model import Change
from reactor.status.query import Row, Status
from reactor.status.trend import Moment, lag_over_time
from reactor.workspace import Workspace

_HOT_FILES = 10
_CHART_HEIGHT = 100


def status_page(workspace: Workspace, statuses: Sequence[Status]) -> str:
    script = workspace.templates.render("status.js.j2")
    return workspace.templates.render(
        "status.html.j2",
        upstream=workspace.upstream.name,
        fork=workspace.fork.project.slug if workspace.fork.project else "the fork",
        targets=[_target(workspace, status) for status in statuses],
        script=script,
        # The page's policy lets this one script run, and no other.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _day(timestamp: int) -> str:
    return datetime.fromtimestamp(timestamp, UTC).strftime("%Y-%m-%d")


def _target(workspace: Workspace, status: Status) -> dict[str, Any]:
    ledger = status.ledger
    moments = lag_over_time(ledger)
    conflicts = Counter(path for row in status.rows if row.forecast for path in row.forecast.conflicts)
    return {
        "name": ledger.target,
        "tip": ledger.tip,
        "overview": status.overview,
        "forecasts": Counter(row.forecast.outcome for row in status.rows if row.forecast),
        "charts": [
            _chart("Days behind upstream", moments, [moment.lag_days for moment in moments]),
            _chart("Commits waiting", moments, [moment.waiting for moment in moments]),
        ]
        if moments
        else [],
        "hot_files": conflicts.most_common(_HOT_FILES),
        "rows": [_row(workspace, ledger.target, row) for row in reversed(status.rows)],
    }


def _chart(title: str, moments: Sequence[Moment], values: Sequence[float]) -> dict[str, Any]:
    top = max(1, *values)
    step = 100 / (len(values) - 1)
    points = " ".join(f"{at * step:.1f},{_CHART_HEIGHT * (1 - value / top):.1f}" for at, value in enumerate(values))
    dates = [_day(moments[at].time) for at in (0, len(moments) // 2, -1)]
    return {"title": title, "points": points, "top": round(top), "now": int(values[-1]), "dates": dates}


def _row(workspace: Workspace, target: str, row: Row) -> dict[str, Any]:
    commit, evidence = row.entry.commit, row.entry.evidence
    upstream, fork = workspace.upstream.project, workspace.fork.project
    which = Change((commit,), row.pr).selector
    verb = "status" if row.entry.is_settled or row.entry.state == "open" else "backport"
    with_deps = " --with-deps" if verb == "backport" and row.forecast and row.forecast.conflicts else ""
    number = evidence.pull_request if evidence else None
    return {
        "name": f"#{row.pr}" if row.pr else commit.sha[:10],
        "url": upstream.link(row.pr, commit.sha) if upstream else None,
        "sha": commit.sha,
        "subject": commit.subject,
        "author": commit.author_name,
        "date": _day(commit.committed),
        "state": row.entry.state,
        "evidence": evidence and f"{evidence.kind} {f'#{number}' if number else (evidence.commit or '')[:10]}",
        "evidence_url": fork.link(number, evidence.commit) if fork and evidence else None,
        "reason": evidence.reason if evidence else "",
        "forecast": row.forecast,
        "command": f"reactor {verb} {which} -t {shlex.quote(target)}{with_deps}",
    }
