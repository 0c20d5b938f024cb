"""Finds the commands in a comment. Every argument is used, or the command is a mistake."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from reactor import limits
from reactor.plan.request import is_pr_reference
from reactor.render.text import lines_of

_COMMAND = re.compile(r"/(reactor|backport)(?:[:\s]+(.*))?", re.IGNORECASE)
_CODE_OR_HIDDEN = re.compile(r"(?<!`)(`+)(?!`).*?(?:(?<!`)\1(?!`))|<!--.*?(?:-->|\Z)", re.DOTALL)
_COMMIT = re.compile(r"(?:https?://\S+/commit/)?([0-9a-fA-F]{7,40})")
_FLAGS = ("--with-deps", "--bundle", "--no-resolve")


class SlashCommand(Struct, frozen=True):
    verb: Literal["backport", "retry", "defer", "wont-port", "backout", "status", "help"]
    # PRs and commits, as they were written.
    changes: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    reason: str = ""
    # What was wrong, where "help" stands in for a command that was not understood.
    mistake: str | None = None

    @property
    def prs(self) -> tuple[str, ...]:
        return tuple(word for word in self.changes if not _hash_in(word))

    @property
    def commits(self) -> tuple[str, ...]:
        return tuple(filter(None, map(_hash_in, self.changes)))


def _hash_in(word: str) -> str | None:
    """No project has a million PRs, so seven digits are a hash. `#` makes them a number."""
    found = _COMMIT.fullmatch(word)
    return found[1] if found else None


def _names_a_change(word: str) -> bool:
    return is_pr_reference(word) or _hash_in(word) is not None


def commands_in(comment: str) -> list[SlashCommand]:
    commands = []
    for line in _plain_lines(comment[: limits.PR_BODY_CHARACTERS]):
        if found := _COMMAND.fullmatch(line.strip()):
            words = found[2] or ""
            commands.append(_parse(words if found[1].lower() == "reactor" else f"backport {words}"))
    return list(dict.fromkeys(commands))


def _plain_lines(comment: str) -> Iterator[str]:
    """The lines that begin as ordinary text: not in a quote, a list, code or HTML."""
    from markdown_it import MarkdownIt

    tokens = MarkdownIt("commonmark").disable(["lheading", "inline", "text_join"]).parse(comment)
    for before, token in pairwise(tokens):
        if before.type == "paragraph_open" and before.level == 0:
            masked = _CODE_OR_HIDDEN.sub(lambda found: re.sub(r"[^\n]", "x", found[0]), token.content)
            pairs = zip(lines_of(token.content), lines_of(masked), strict=False)
            yield from (line for line, mask in pairs if mask.lstrip().startswith("/"))


def _parse(text: str) -> SlashCommand:
    verb, rest = [*re.split(r"[:\s]+", text.strip(), maxsplit=1), ""][:2]
    verb = verb.lower()
    words = [word.strip("<>`") for word in re.split(r"[,\s]+", rest) if word]
    if verb == "backport":
        return _backport(words)
    for taking_a_reason in ("defer", "wont-port", "backout"):
        if verb == taking_a_reason:
            return _with_reason(taking_a_reason, rest)
    if verb == "status" and all(map(_names_a_change, words)) and len(words) <= limits.PRS_PER_COMMENT:
        return SlashCommand("status", tuple(words))
    if verb in ("retry", "help", "") and not words:
        return SlashCommand("retry" if verb == "retry" else "help")
    return SlashCommand("help", mistake=f"/reactor {text}")


def _backport(words: list[str]) -> SlashCommand:
    flags = tuple(word.lower() for word in words if word.lower() in _FLAGS)
    plain = [word for word in words if word.lower() not in _FLAGS]
    to = next((at for at, word in enumerate(plain) if word.lower() == "to"), len(plain))
    prs, targets = plain[:to], plain[to + 1 :]
    if odd := [word for word in prs if not _names_a_change(word)] + [word for word in targets if word.startswith("-")]:
        return SlashCommand("help", mistake=f"{odd[0]} is neither a PR, a commit nor an option")
    if not targets and (not prs or to < len(plain)):
        return SlashCommand("help", mistake="it names no PR or no branch")
    if len(prs) + len(targets) > limits.PRS_PER_COMMENT:
        return SlashCommand("help", mistake=f"one command takes at most {limits.PRS_PER_COMMENT} PRs and branches")
    return SlashCommand("backport", tuple(prs), tuple(targets), flags)


def _with_reason(verb: Literal["defer", "wont-port", "backout"], text: str) -> SlashCommand:
    first, reason = [*text.split(None, 1), "", ""][:2]
    prs = tuple(filter(None, first.strip("<>:").split(",")))
    if (
        not prs
        or not all(map(_names_a_change, prs))
        or not reason
        or (first.endswith(",") and _names_a_change(reason.split()[0]))
    ):
        return SlashCommand("help", mistake=f"{verb} takes one PR, then a reason")
    if reason.lower() == "--undo":
        if verb == "backout":
            return SlashCommand("help", mistake="to take a back-out back, backport the change again")
        return SlashCommand(verb, prs, flags=("--undo",))
    return SlashCommand(verb, prs, reason=reason)
