"""Turns the slash commands of a comment into requests and answers."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from reactor.actions.labels import own_pull_requests
from reactor.actions.runner import Event
from reactor.actions.slash import SlashCommand, commands_in
from reactor.actions.work import REPLY_MARK, Reply, Work
from reactor.engine.deciding import DecisionRequest
from reactor.engine.engine import Engine
from reactor.errors import UsageError
from reactor.forge.protocol import BRANCH_PREFIX, Forge, ForgeError, PullRequest
from reactor.ledger.decisions import Choice
from reactor.plan.request import Options, Origin, Request, pr_numbers
from reactor.pulls.marker import marker_in
from reactor.render.text import code, shorten
from reactor.status.lag import lag_sentence
from reactor.status.query import Query, status_json, status_of


def commands_of(event: Event) -> list[SlashCommand]:
    """The commands of a new comment. An edit has none, as it would run them twice, and nor has Reactor's own reply."""
    body = event.get("comment.body")
    if event.get("action") != "created" or not isinstance(body, str) or body.startswith(REPLY_MARK):
        return []
    return commands_in(body)


def read_comment(
    engine: Engine, forge: Forge, event: Event, work: Work, targets: Sequence[str], options: Options
) -> list[Request]:
    """`targets` are for commands that name none. A rehearsal writes nothing to the forge."""
    issue, comment = event.need("issue.number", int), event.need("comment.id", int)
    refusal = _refusal(forge, event.get("comment.user.login"))
    if not options.is_rehearsal:
        with suppress(ForgeError):  # A reaction is a courtesy.
            forge.react(comment, "-1" if refusal else "eyes")
        work.reply = Reply(issue, str(comment), event.get("comment.user.login"))
        if not refusal:
            work.reply.write(forge, "Working on it.", notifies=False)
    if refusal:
        work.remarks.append(refusal)
        return []
    pull = issue if event.get("issue.pull_request") is not None else None
    reader = _CommandReader(engine, forge, pull, work, tuple(targets), options)
    for command in commands_of(event):
        try:
            reader.add(command)
        except UsageError as error:
            work.remarks.append(f"Refused: {code(error.message)}")
    return reader.requests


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


class _CommandReader:
    def __init__(
        self, engine: Engine, forge: Forge, pull: int | None, work: Work, targets: tuple[str, ...], options: Options
    ) -> None:
        self.requests: list[Request] = []
        self._engine = engine
        self._workspace = engine.workspace
        self._forge = forge
        self._number = pull
        self._work = work
        self._targets = targets
        self._options = options

    def add(self, command: SlashCommand) -> None:
        flags = command.flags
        resolve = self._options.resolve and "--no-resolve" not in flags
        options = replace(self._options, with_deps="--with-deps" in flags, resolve=resolve)
        if command.verb == "backport" and (command.prs or command.commits):
            targets = self._workspace.fetched_targets(command.targets or self._targets)
            requests, bundle = self._engine.requests, "--bundle" in flags
            self.requests += requests.named(targets, command.prs, command.commits, options, bundle=bundle)
        elif command.verb == "backport":
            self._backport_this(command, options)
        elif command.verb == "retry":
            self._retry()
        elif command.verb in ("defer", "wont-port"):
            choice = Choice.NONE if "--undo" in flags else Choice(command.verb)
            self._work.decisions.append(
                DecisionRequest(
                    choice=choice,
                    reason=command.reason,
                    prs=command.prs,
                    commits=command.commits,
                    targets=self._targets,
                )
            )
        elif command.verb == "backout":
            for target in self._workspace.fetched_targets(self._targets):
                with_reason = replace(options, note=command.reason)
                self.requests.append(self._engine.requests.backout(target, command.prs, command.commits, with_reason))
        elif command.verb == "status":
            self._status(command.prs, command.commits)
        else:
            mistake = command.mistake and shorten(command.mistake, 200)
            self._work.remarks.append(self._workspace.templates.render("help.md.j2", mistake=mistake))

    def _this_pull(self, purpose: str) -> PullRequest:
        pull = self._forge.pull(self._number) if self._number else None
        if pull is None:
            raise UsageError("not-a-pr", f"{purpose} works on a pull request, and this is an issue. See /reactor help.")
        return pull

    def _backport_this(self, command: SlashCommand, options: Options) -> None:
        pull, targets = self._this_pull("/backport with no PR number"), command.targets
        if not pull.is_open:
            self.requests += own_pull_requests(self._engine, pull, targets, options, bundle="--bundle" in command.flags)
            return
        if command.flags:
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
        request = None
        if pull.head_is_pushable and pull.head.startswith(BRANCH_PREFIX) and not pull.merged:
            # The PR may be closed, and then gets a successor.
            ours = self._engine.observer.pulls.at(pull.base, pull.head)
            named = replace(ours, pull=pull, marker=marker_in(pull.body))
            request = self._engine.requests.again(named, Origin.UPDATE, replace(self._options, retest=True))
            request = request and replace(request, lease=ours.lease)
        if request is None:
            raise UsageError(
                "not-a-backport", "/reactor retry works on a backport PR of Reactor's that has not merged."
            )
        self.requests.append(request)

    def _status(self, prs: tuple[str, ...], commits: tuple[str, ...]) -> None:
        workspace = self._workspace
        query = Query(pr_numbers(prs, workspace.upstream.project), commits, forecast=bool(prs or commits))
        statuses = []
        for target in workspace.fetched_targets(self._targets):
            status = status_of(self._engine.observer.ledger(target), target, query, workspace.progress)
            statuses.append(status_json(status) | {"lag": lag_sentence(code(target.name), status.overview)})
        self._work.remarks.append(workspace.templates.render("status.md.j2", targets=statuses, named=query.forecast))
