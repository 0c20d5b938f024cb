"""Keeps the one issue that says how far behind each target is, and what needs a person."""

import re
from collections.abc import Sequence
from contextlib import suppress

from reactor import limits
from reactor.engine.attempts import FailedAttempts
from reactor.engine.engine import Engine
from reactor.errors import ReactorError
from reactor.forge.protocol import Forge, ForgeError, Issue
from reactor.model import Branch
from reactor.pulls.text import text_length
from reactor.render.text import code
from reactor.status.agenda import Agenda, Mention, agenda_of, agenda_of_pulls
from reactor.status.lag import day
from reactor.storage import from_json, to_json
from reactor.workspace import Workspace

_TITLE = "Backport dashboard"
_LABEL = "reactor-dashboard"
# It lists the targets that only `--target` names, so that a run for one target does not drop the others.
_MARK = re.compile(r"^<!-- reactor dashboard (\[.*\]) -->$", re.MULTILINE)
# Tried in turn until the text fits: how many concerns of a target are told in full, and how many commits get a link.
_BUDGETS = ((500, 500), (100, 20), (30, 0), (5, 0), (0, 0))
_ROOM = limits.PR_BODY_CHARACTERS - 2000


def keep_dashboard(
    engine: Engine, forge: Forge, scheduled: Sequence[Branch] | None, *, writes: bool
) -> tuple[list[Agenda], list[str]]:
    """Gives the agendas for a scheduled run's report, and remarks. Other runs only bring the issue up to date."""
    workspace, agendas = engine.workspace, dict[Branch, Agenda]()
    settings = workspace.settings

    def agendas_of(followed: Sequence[Branch]) -> list[Agenda]:
        names = dict.fromkeys((*followed, *engine.observer.pulls.targets()))
        for name in names.keys() - agendas.keys():
            agendas[name] = _agenda(engine, name, is_followed=name in followed)
        return [agendas[name] for name in names if name in followed or agendas[name].concerns]

    engine.observer.pulls.look_again()
    told = agendas_of(scheduled) if scheduled else []
    if not writes or not (settings.watch.dashboard or any(each.watch.dashboard for each in settings.target.values())):
        return told, []
    try:
        issue = _find(forge)
        if issue is None and not forge.has_issues():
            return told, ["There is no dashboard, because the repository's issues are switched off."]
        followed = {*_targets_in(issue), *settings.targets, *(scheduled or ())} or workspace.target_names(())
        names = [Branch(name) for name in sorted(followed) if name in workspace.fork.listing.branches]
        agendas = {name: agenda for name, agenda in agendas.items() if agenda.lag or name not in names}
        shown = [each for each in agendas_of(names) if settings.for_target(each.target).watch.dashboard]
        unlisted = to_json([name for name in names if name not in settings.targets]).replace(">", "\\u003e")
        return told, _write(forge, issue, f"{agendas_text(workspace, shown)}\n<!-- reactor dashboard {unlisted} -->")
    except ReactorError as error:
        return told, [f"The dashboard was not updated: {code(error.message)}"]


def agendas_text(workspace: Workspace, agendas: Sequence[Agenda]) -> str:
    """The dashboard's Markdown. It holds no time of day, so it changes only when its subject does."""
    project = workspace.upstream.project

    def link(commit: Mention) -> str:
        return (
            f"[{code(commit.name)}]({project.link(commit.pr, commit.sha, quiet=True)})"
            if project
            else code(commit.name)
        )

    for items, links in _BUDGETS:
        text = workspace.templates.render(
            "dashboard.md.j2", agendas=agendas, items=items, links=links, link=link, day=day
        )
        if text_length(text) <= _ROOM:
            return text
    return text[: _ROOM // 2].rpartition(",")[0] + "\n\nThe rest was cut. `reactor status --all` lists every commit.\n"


def _agenda(engine: Engine, name: Branch, *, is_followed: bool) -> Agenda:
    workspace, pulls = engine.workspace, engine.observer.pulls.open_on(name)
    if not is_followed:
        return agenda_of_pulls(workspace, name, pulls)
    target = workspace.target(name)
    failed = {sha: attempt.reason for sha, attempt in FailedAttempts(target).by_commit.items() if not attempt.conflicts}
    return agenda_of(workspace, engine.observer.ledger(target), pulls, failed)


def _find(forge: Forge) -> Issue | None:
    """Anyone can open an issue with the mark, and go on editing it. So it needs the label, or the bot as its author."""
    for label in (_LABEL, None):
        marked = (issue for issue in forge.issues(label) if _MARK.search(issue.body))
        ours = [each for each in marked if _LABEL in each.labels or each.by_bot or each.author == forge.own_login()]
        if ours:
            return min(ours, key=lambda issue: (not issue.is_open, issue.number))
    return None


def _targets_in(issue: Issue | None) -> list[str]:
    with suppress(ValueError):
        return from_json(_MARK.findall(issue.body)[-1], list[str]) if issue else []
    return []


def _write(forge: Forge, issue: Issue | None, body: str) -> list[str]:
    if issue is None:
        issue = forge.create_issue(_TITLE, body)
        with suppress(ForgeError):  # It is known by its author too.
            forge.add_labels(issue.number, [_LABEL])
        return [f"Opened the dashboard: {issue.url}"]
    if issue.body.strip() != body.strip():
        forge.edit_issue(issue.number, body=body, **({} if issue.is_open else {"state": "open"}))
    return []
