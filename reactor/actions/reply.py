"""Keeps one status comment for each command, and edits it as the work goes on."""

from msgspec import Struct

from reactor import limits
from reactor.forge.protocol import Forge

MARK = "<!-- reactor reply to "


class Reply(Struct, frozen=True):
    """The one status comment that answers a command."""

    issue: int
    command: int
    comment: int


def start_reply(forge: Forge, issue: int, command: int, text: str) -> Reply:
    """A run that is repeated finds its earlier comment. Anyone can type the mark, so the author counts too."""
    mark = _body(command, "").strip()
    marked = [comment for comment in forge.comments(issue) if comment.body.startswith(mark)]
    ours = next((comment for comment in marked if comment.by_bot or comment.author == forge.own_login()), None)
    return Reply(issue, command, ours.id if ours else forge.add_comment(issue, _body(command, text)))


def edit_reply(forge: Forge, reply: Reply, text: str) -> None:
    forge.edit_comment(reply.comment, _body(reply.command, text))


def _body(command: int, text: str) -> str:
    room = limits.PR_BODY_CHARACTERS // 2
    if len(text) > room:
        text = text[:room].rpartition("\n")[0] + "\n\nThe rest was cut. The run's log has it all."
    return f"{MARK}{command} -->\n{text}"
