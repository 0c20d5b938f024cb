"""Plans what the slash commands of a comment ask for."""

from contextlib import suppress

from reactor.actions.labels import own_pull_request
from reactor.actions.payload import Event
from reactor.actions.reply import MARK, start_reply
from reactor.actions.slash import Command, commands_in
from reactor.actions.work import DecisionRequest, Work
from reactor.engine.engine import Engine
from reactor.engine.reopening import plan_again
from reactor.errors import UsageError
from reactor.forge.protocol import Forge, ForgeError, PullRequest
from reactor.ledger.decisions import Choice
from reactor.plan.marker import marker_in
from reactor.plan.plan import Plan
from reactor.plan.request import Options, Request, pr_numbers
from reactor.remotes.fork import BRANCH_PREFIX
from reactor.render.text import code, shorten
from reactor.status.query import Query, status_json, status_of


def commands_of(event: Event) -> list[Command]:
    """None for an edit, which would run a command twice, or for Reactor's own reply, whoever's token wrote it."""
    body = event.get("comment.body")
    if event.get("action") != "created" or not isinstance(body, str) or body.startswith(MARK):
        return []
    return commands_in(body)


def plan_comment(
    engine: Engine, forge: Forge, event: Event, work: Work, targets: tuple[str, ...], *, is_rehearsal: bool
) -> list[Plan]:
    """`targets` are for commands that name none. A rehearsal writes nothing to the forge."""
    issue, comment = event.need("issue.number", int), event.need("comment.id", int)
    refusal = _refusal(forge, event.get("comment.user.login"))
    if not is_rehearsal:
        with suppress(ForgeError):  # A reaction is a courtesy.
            forge.react(comment, "-1" if refusal else "eyes")
        work.reply = start_reply(forge, issue, comment, refusal or "Working on it.")
    if refusal:
        work.remarks.append(refusal)
        return []
    planner = _Planner(engine, forge, issue if event.get("issue.pull_request") is not None else None, work, targets)
    for command in commands_of(event):
        try:
            planner.add(command)
        except UsageError as error:
            work.remarks.append(f"Refused: {code(error.message)}")
    return planner.plans


def _refusal(forge: Forge, login: object) -> str | None:
    if not isinstance(login, str):
        return "Refused: the comment has no author whose permission could be checked."
    try:
        permission = forge.permission(login)
    except ForgeError as error:
        return f"Refused, because the permission of {code(login)} could not be checked: {code(error.message)}"
    if permission not in ("admin", "write"):
        return f"Refused: commands need write permission here, and {code(login)} has {code(permission)}."
    return None


class _Planner:
    def __init__(self, engine: Engine, forge: Forge, pull: int | None, work: Work, targets: tuple[str, ...]) -> None:
        self._targets = targets
        self.plans: list[Plan] = []
        self._engine = engine
        self._workspace = engine.workspace
        self._forge = forge
        self._number = pull
        self._work = work

    def add(self, command: Command) -> None:
        flags = command.flags
        options = Options(
            with_deps="--with-deps" in flags, bundle="--bundle" in flags, resolve="--no-resolve" not in flags
        )
        if command.verb == "backport" and command.prs:
            self._plan(Request(prs=command.prs, targets=command.targets or self._targets, options=options))
        elif command.verb == "backport":
            self._backport_this(command.targets, options)
        elif command.verb == "retry":
            self._retry()
        elif command.verb in ("defer", "wont-port"):
            choice = Choice.NONE if "--undo" in flags else Choice(command.verb)
            self._work.decisions.append(
                DecisionRequest(Request(prs=command.prs, targets=self._targets), choice, command.reason)
            )
        elif command.verb == "status":
            self._status(command.prs)
        else:
            mistake = command.mistake and shorten(command.mistake, 200)
            self._work.remarks.append(self._workspace.templates.render("help.md.j2", mistake=mistake))

    def _plan(self, request: Request) -> None:
        self.plans += self._engine.plan(request)

    def _this_pull(self, purpose: str) -> PullRequest:
        pull = self._forge.pull(self._number) if self._number else None
        if pull is None:
            raise UsageError("not-a-pr", f"{purpose} works on a pull request, and this is an issue. See /reactor help.")
        return pull

    def _backport_this(self, targets: tuple[str, ...], options: Options) -> None:
        pull = self._this_pull("/backport with no PR number")
        if not pull.is_open:
            self._plan(own_pull_request(pull, targets, options))
            return
        if options != Options():
            raise UsageError(
                "options", "A label cannot remember options. Leave them out, or ask again after the merge."
            )
        for target in targets:
            self._workspace.fork.tip(target)
        labels = [f"backport {target}" for target in targets]
        if self._work.reply:
            self._forge.add_labels(pull.number, labels)
        self._work.remarks.append(
            f"Once this merges, it will be backported. Remembered as {', '.join(map(code, labels))}."
        )

    def _retry(self) -> None:
        pull = self._this_pull("/reactor retry")
        marker = marker_in(pull.body) if pull.head_is_ours and pull.head.startswith(BRANCH_PREFIX) else None
        request = marker.request(pull, retest=True) if marker else None
        if request is None or pull.merged:
            raise UsageError(
                "not-a-backport", "/reactor retry works on a backport PR of Reactor's that has not merged."
            )
        self.plans.append(plan_again(self._engine, request))

    def _status(self, prs: tuple[str, ...]) -> None:
        workspace = self._workspace
        query = Query(pr_numbers(prs, workspace.upstream.project), forecast=bool(prs))
        statuses = map(status_json, status_of(workspace, workspace.fetched_targets(self._targets), query))
        self._work.remarks.append(workspace.templates.render("status.md.j2", targets=list(statuses), named=bool(prs)))
