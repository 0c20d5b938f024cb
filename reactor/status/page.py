"""The status page: one HTML file that needs no server and loads nothing."""

import base64
import hashlib
import shlex
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from reactor import limits
from reactor.ledger.entry import Entry
from reactor.model import Commit, CommitId, Conflict, Progress, State
from reactor.remotes.location import Project
from reactor.render.templates import Templates
from reactor.render.text import plural
from reactor.status.blockers import Blocker
from reactor.status.lag import day, lag_sentence
from reactor.status.listing import evidence_place, why_it_blocks
from reactor.status.query import Query, Row, Status, Superseded
from reactor.status.trend import charts, lag_over_time, trend_in_words

_HOT_FILES = 8
# Each cause takes a blame, so a fork that is years behind gets those of its blockers and its next picks.
_MOST_CAUSES = 1000
# In a chain each commit holds up all the later ones, and naming them all would make the page quadratic.
_MOST_LINKS = 100


def status_page(templates: Templates, statuses: Sequence[Status], progress: Progress) -> str:
    script = templates.render("status.js.j2")
    ledger = statuses[0].ledger
    return templates.render(
        "status.html.j2",
        upstream=ledger.source.upstream.name,
        fork=ledger.fork.project.slug if ledger.fork.project else "the fork",
        written=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        filters=_filters(statuses[0].query),
        targets=[_TargetView(status, progress).variables() for status in statuses],
        most_picks=limits.PICKS_PER_COMMAND,
        script=script,
        # The page's policy lets this one script run, and no other.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _filters(query: Query) -> str:
    """The options that narrowed the page, as they were given."""
    given = {
        "--pr": [str(number) for number in query.prs],
        "--commit-hash": query.commits,
        "--state": query.states,
        "--path": query.paths,
        "--author": query.authors,
    }
    words = [word for option, values in given.items() for value in values for word in (option, value)]
    if query.follow_ups:
        words.append("--follow-ups")
    return shlex.join(words)


def _url(project: Project | None, pr: int | None, sha: CommitId | None) -> str | None:
    return project.link(pr, sha) if project else None


def _conflicts(row: Row) -> tuple[Conflict, ...]:
    return row.forecast.conflicts if row.forecast else ()


class _TargetView:
    """Turns one target's status into the template's variables."""

    def __init__(self, status: Status, progress: Progress) -> None:
        self._status = status
        self._ledger = ledger = status.ledger
        self._advice = status.advice
        self._listed = {row.entry.commit.sha for row in status.rows}
        self._position = {commit.sha: index for index, commit in enumerate(ledger.gap)}
        self._tried = {commit.sha for commit in status.trial.tried}
        self._held_up = status.trial.held_up()
        for blocker in status.blockers:
            self._held_up[blocker.commit.sha] = {commit.sha for commit in blocker.blocks}
        self._paths = ledger.paths_of([row.entry.commit for row in status.rows])
        by_weight = sorted(status.rows, key=lambda row: -len(self._held_up.get(row.entry.commit.sha, ())))
        conflicts = [(row.entry.commit, each) for row in by_weight for each in _conflicts(row)][:_MOST_CAUSES]
        if conflicts:
            progress(f"Looking for the causes of {plural(len(conflicts), 'conflict')}")
        self._causes = status.causes.of(conflicts)

    def variables(self) -> dict[str, Any]:
        status, ledger, overview = self._status, self._ledger, self._status.overview
        moments = lag_over_time(ledger)
        rows = status.rows
        return {
            "name": ledger.target,
            "tip": ledger.tip,
            "overview": overview,
            "headline": lag_sentence("", overview).strip(),
            "oldest": self._link(overview.oldest_waiting) if overview.oldest_waiting else None,
            "frontier": self._link(overview.frontier),
            "pulls": status.pulls_to_review,
            "trend": trend_in_words(moments),
            "charts": charts(moments),
            "states": Counter(row.entry.state for row in rows),
            "forecasts": Counter(row.forecast.outcome for row in rows if row.forecast),
            "hot_files": Counter(each.path for row in rows for each in _conflicts(row)).most_common(_HOT_FILES),
            "carried": [
                {"sha": each.sha, "subject": each.subject, "url": _url(ledger.fork.project, None, each.sha)}
                for each in (status.carried.commits[::-1] if status.carried else ())
            ],
            "carried_files": status.carried.conflicts[:_HOT_FILES] if status.carried else (),
            "markers": [
                self._link(row.entry.commit) | {"files": row.entry.markers} for row in rows if row.entry.markers
            ],
            "blockers": self._blockers(),
            "follow_ups": self._follow_ups(),
            "clean": self._clean(),
            # The script names the rows in view, and ends its command with this.
            "bundle_options": self._advice.bundle_options,
            "rows": [self._row(row) for row in reversed(rows)],
        }

    def _link(self, commit: Commit) -> dict[str, Any]:
        """An upstream commit that the page mentions."""
        return {
            "name": commit.name,
            "subject": commit.subject_without_pr,
            "date": day(commit.committed),
            "state": self._ledger.entry(commit).state,
            "row": commit.sha[:12] if commit.sha in self._listed else None,
            "url": _url(self._ledger.source.upstream.project, commit.pr, commit.sha),
        }

    def _blockers(self) -> dict[str, Any]:
        ledger, blockers = self._ledger, self._status.blockers
        items = []
        for blocker in blockers:
            item = {
                "commit": self._link(blocker.commit),
                "count": len(blocker.blocks),
                "why": why_it_blocks(blocker, ledger.entry(blocker.commit)),
                "first": self._link(blocker.first_blocked) if blocker.is_passed_over else None,
            }
            items.append(item)
        due = [entry for entry in map(ledger.entry, self._status.trial.tried) if entry.state != State.OPEN]
        # A catch-up would take more than a narrowed page lists.
        offers_catch_up = bool(due) and not self._status.query.is_narrowed
        return {
            "largest_first": items,
            "held": len({commit.sha for blocker in blockers for commit in blocker.blocks}),
            "largest_command": self._advice.unblock(blockers[0], ledger) if blockers else None,
            "command": self._advice.catch_up(len(due)) if offers_catch_up else None,
        }

    def _follow_ups(self) -> dict[str, Any]:
        items = []
        for commit, fixes in reversed(self._status.missing_follow_ups):
            for fix in fixes:
                is_revert = fix == self._ledger.reverts.get(commit.sha)
                items.append({"fix": self._link(fix), "of": self._link(commit), "is_revert": is_revert})
        fixes_to_take = self._status.fixes_to_take
        command = self._advice.take(fixes_to_take, "--with-deps") if fixes_to_take else None
        return {"newest_first": items, "command": command}

    def _clean(self) -> dict[str, Any]:
        commits = [row.entry.commit for row in self._status.rows if row.is_ready]
        barrier = next((blocker for blocker in self._status.blockers if blocker.is_barrier), None)
        return {
            "newest_first": [self._link(commit) for commit in reversed(commits)],
            "barrier": self._link(barrier.commit) if barrier else None,
            "past_barrier": len(set(commits).intersection(barrier.blocks)) if barrier else 0,
            "command": self._advice.take(commits) if commits else None,
        }

    def _row(self, row: Row) -> dict[str, Any]:
        entry, commit = row.entry, row.entry.commit
        conflicts = [self._conflict(commit, conflict) for conflict in _conflicts(row)]
        lacks = row.forecast.lacks if row.forecast else ()
        needed = {each.sha for each in (*entry.waits_for, *(name.commit for name in lacks))}
        for conflict in _conflicts(row):
            if cause := self._causes.get((commit.sha, conflict.path)):
                needed.update(each.sha for each in cause.needs)
        left_out = self._status.trial.left_out.get(commit.sha)
        if left_out:
            needed.update(left_out.needs)
        last_word = row.superseded.by if row.superseded else None
        held_up = self._held_up.get(commit.sha, set())
        blocker = next((each for each in self._status.blockers if each.commit.sha == commit.sha), None)
        return {
            **self._link(commit),
            "name": f"#{row.pr}" if row.pr else commit.sha[:10],
            "url": _url(self._ledger.source.upstream.project, row.pr, commit.sha),
            "state": entry.state,
            "pr": row.pr,
            "sha": commit.sha,
            "author": commit.author_name,
            "evidence": self._evidence(row),
            "forecast": row.forecast.outcome if row.forecast else None,
            "missing_names": list(dict.fromkeys(each.name for each in lacks)),
            "is_ready": row.is_ready,
            "is_blocker": blocker is not None,
            "is_barrier": blocker is not None and blocker.is_barrier,
            "applies_in_order": bool(conflicts) and commit.sha in self._tried and left_out is None,
            "conflicts": conflicts,
            "needs": self._links_in_order(needed),
            "holds_up": len(held_up),
            "first_held_up": self._links_in_order(held_up),
            "superseded_by": self._link(last_word) if last_word else None,
            "is_relanded": row.superseded is not None and row.superseded.is_reland,
            "follow_ups": [self._link(fix) for fix in row.follow_ups if fix != last_word],
            "lacks_follow_up": bool(row.missing_follow_ups),
            "missing_parts": [self._link(part) for part in entry.missing_parts],
            "markers": entry.markers,
            "files": self._paths[commit.sha],
            "commands": self._commands(row, blocker),
        }

    def _links_in_order(self, shas: set[CommitId]) -> list[dict[str, Any]]:
        positions = sorted(self._position[sha] for sha in shas if sha in self._position)
        return [self._link(self._ledger.gap[position]) for position in positions[:_MOST_LINKS]]

    def _conflict(self, commit: Commit, conflict: Conflict) -> dict[str, Any]:
        cause = self._causes.get((commit.sha, conflict.path))
        fork_commit = None
        if cause and cause.fork_commit:
            own = cause.fork_commit
            fork_commit = {
                "name": own.sha[:10],
                "subject": own.subject,
                "url": _url(self._ledger.fork.project, None, own.sha),
                "is_pick": bool(self._ledger.picked_by.get(own.sha)),
            }
        return {
            "path": conflict.path,
            "kind": conflict.kind,
            "was_examined": cause is not None,
            "needs": [self._link(each) for each in cause.needs] if cause else [],
            "fork_commit": fork_commit,
        }

    def _evidence(self, row: Row) -> dict[str, Any] | None:
        evidence = row.entry.evidence
        if evidence is None:
            return None
        return {
            "kind": evidence.kind,
            "detail": evidence.detail or "",
            "place": evidence_place(evidence),
            "url": _url(self._ledger.fork.project, evidence.pull_request, evidence.commit),
            "reason": evidence.reason,
            "sure": evidence.sure,
        }

    def _net_effect(self, entry: Entry, superseded: Superseded) -> list[tuple[str, str]]:
        """The command for a change that upstream took back. There is none once the fork has dealt with the outcome."""
        if entry.state == State.OPEN or not self._ledger.entry(superseded.by).state.is_up_for_picking:
            return []
        if superseded.is_reland:
            return [("Take the reland", self._advice.take([superseded.by], "--with-deps"))]
        return [("Take it with its revert", self._advice.take([entry.commit, superseded.by]))]

    def _commands(self, row: Row, blocker: Blocker | None) -> list[tuple[str, str]]:
        """The commands that a row offers, each with a label, the likeliest first."""
        advice, entry, commit = self._advice, row.entry, row.entry.commit
        commands = []
        if entry.state == State.LANDED:
            if row.missing_follow_ups:
                commands.append(("Take its missing follow-ups", advice.take(row.missing_follow_ups, "--with-deps")))
            if entry.is_in_doubt:
                commands.append(("Pick what is missing", advice.take([commit])))
        elif entry.state == State.WONT_PORT:
            commands.append(("Take the decision back", advice.command("wont-port", [commit], "--undo")))
        elif row.superseded:
            commands += self._net_effect(entry, row.superseded)
        elif _conflicts(row):
            commands.append(("Take it with what it needs", advice.take([commit], "--with-deps")))
            commands.append(("Resolve it by hand", advice.resolve(entry)))
        elif row.forecast and row.forecast.lacks:
            origins = dict.fromkeys(name.commit for name in row.forecast.lacks)
            commands.append(("Take it with what it needs", advice.take([*origins, commit], "--with-deps")))
        elif entry.state != State.OPEN:
            commands.append(("Take it", advice.take([commit])))
        if blocker and blocker.is_passed_over:
            first = self._ledger.entry(blocker.first_blocked)
            commands.append((f"Do without it, and adapt {first.commit.name}", advice.resolve(first)))
        if blocker and entry.state.is_up_for_picking:
            reason = f"{commit.name} holds up the catch-up"
            defer = advice.command("defer", [commit], "--and-blocked", "--reason", reason)
            commands.append(("Defer it, and the picks that need it", defer))
        return commands
