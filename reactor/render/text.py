"""Makes untrusted text harmless in a commit message, in Markdown and in a log."""

import re
import urllib.parse
from collections.abc import Iterable, Sequence

from reactor.redaction import redact

_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CLOSING = re.compile(
    r"(?<![a-z0-9])((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[*_]{0,3}(?::[*_]{0,3}[ \t]{0,99}|[ \t]{1,99}))"
    r"(?:(?:#|GH-)(\d+)\b|(?=[\w.-]{1,99}/[\w.-]{1,99}#\d|[<\[]?https?://\S{1,300}/(?:issues|pull)/\d|\[#\d))",
    re.IGNORECASE,
)
_SKIP_CI = re.compile(r"\[((?:skip|no)[ _-]ci|ci[ _-]skip|skip actions|actions skip)\]", re.IGNORECASE)
_SKIP_CHECKS = re.compile(r"(skip-checks):(?=[ \t]{0,99}true)", re.IGNORECASE)
# The first three are no references: a code span, a web address, and a link's anchor. Nor is a stack trace's frame.
_BARE_REFERENCE = re.compile(
    r"(?<!`)(?P<ticks>`{1,9}+)(?!`)(?s:.{1,2000}?)(?<!`)(?P=ticks)(?!`)|(?:https?://|\bwww\.)[^\s)>]+|\]\(#"
    r"|(?<![\w/&#\\])#(?P<number>[1-9][0-9]{0,8})\b(?![ \t]{1,9}0x)"
)
_CREDIT = re.compile(r"(?:co-authored-by|signed-off-by):[^<>]{1,300}<[^<>]{0,300}>", re.IGNORECASE)
_STACKED_TITLE = re.compile(r"(?:[^']{0,100}?)\[Cherry-pick\](?:\[[A-Z]+\])* '(.+)'(?: \(#\d+\))*", re.IGNORECASE)
_PLAIN_WORD = re.compile(r"""(?!.*(?:\]\(|www\.|GH-\d|:.))[A-Za-z0-9,.;:'"()\[\]+/=?%-]+""", re.IGNORECASE)
_DIFF_COLUMNS = 88
_CODE_OR_MENTION = re.compile(r"`[^`]*`|(?<![\w`])(@[A-Za-z0-9][\w./-]*)")


def lines_of(text: str) -> list[str]:
    return _LINE_BREAK.split(text)


def one_line(text: object) -> str:
    """Shows line breaks and control characters instead of obeying them."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def quote(text: str) -> str:
    """No line of the result can be taken for one of ours."""
    lines = (line.rstrip() for line in lines_of(text.rstrip()))
    return "\n".join(f"> {line}" if line else "" for line in lines)


def disarm(text: str, project: str = "") -> str:
    """Keeps `Fixes #7` from closing an issue, and `[skip ci]` from stopping the fork's CI.

    `project` is upstream's OWNER/NAME, where known.
    """
    text = _SKIP_CHECKS.sub(r"\1 =", _SKIP_CI.sub(r"(\1)", text))
    return _CLOSING.sub(
        lambda found: (
            f"{found[1]}{'' if found[1][-1].isspace() else ' '}upstream "
            + (f"{project}#{found[2]}" if found[2] else "")
        ),
        text,
    )


def with_qualified_references(message: str, project: str) -> str:
    """Puts OWNER/NAME before each bare `#N` in the prose of a commit's body. The subject and all code stay."""
    lines = lines_of(message)
    start = next((number + 1 for number, line in enumerate(lines) if line.strip()), len(lines))
    head, body = lines[:start], lines[start:]
    if not re.search(r"#[1-9]", "\n".join(body)):
        return message  # Importing the parser costs more than all the rest.
    from markdown_it import MarkdownIt

    def qualified(found: re.Match[str]) -> str:
        return project + found[0] if found["number"] else found[0]

    for block in MarkdownIt("commonmark", {"html": False}).disable("inline").parse("\n".join(body)):
        if block.type == "inline" and block.map:
            prose = slice(*block.map)
            body[prose] = _BARE_REFERENCE.sub(qualified, "\n".join(body[prose])).split("\n")
    return "\n".join([*head, *body])


def credit_lines(messages: Iterable[str]) -> list[str]:
    """The co-authors and sign-offs, each once."""
    credits: dict[str, str] = {}
    for message in messages:
        for line in map(str.strip, lines_of(message)):
            if _CREDIT.fullmatch(line):
                credits.setdefault(line.lower(), one_line(line))
    return list(credits.values())


def bare_subject(subject: str) -> str:
    """The subject without the tags of earlier backports."""
    while inner := _STACKED_TITLE.fullmatch(subject):
        subject = inner[1]
    return subject


def without_mentions(title: str) -> str:
    """GitHub notifies nobody for a name inside backticks."""
    return _CODE_OR_MENTION.sub(lambda found: f"`{found[1]}`" if found[1] else found[0], title)


def _ticks_around(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: object) -> str:
    """A Markdown code span: no markup, mention or reference works inside it."""
    shown = disarm(one_line(text))
    ticks = _ticks_around(shown, 1)
    return f"{ticks} {shown} {ticks}" if len(ticks) > 1 or not shown else f"`{shown}`"


def prose(text: object) -> str:
    """Text that reads as text and can wrap. Only the words that could be markup, a mention or a link are code."""
    words = disarm(one_line(text)).split()
    return " ".join(word if _PLAIN_WORD.fullmatch(word) else code(word) for word in words)


def narrow_diff(text: str, most_lines: int) -> str:
    """A diff in a block that needs no sideways scrolling. A long line goes on below, behind its first column."""
    lines = []
    for line in map(one_line, disarm(redact(text)).expandtabs(4).split("\n")):
        lines += [line[:_DIFF_COLUMNS]]
        lines += (
            f"{line[0]} ↪ {line[at : at + _DIFF_COLUMNS - 4]}"
            for at in range(_DIFF_COLUMNS, len(line), _DIFF_COLUMNS - 4)
        )
    if len(lines) > most_lines:
        lines[most_lines:] = [f"# {len(lines) - most_lines} more lines. `reactor review` shows them all."]
    return fenced("\n".join(lines), "diff")


def cell(text: object) -> str:
    """A code span for a table, where even code ends at a vertical bar."""
    return code(text).replace("|", "\\|")


def link(url: str | None, label: str) -> str:
    """A Markdown link in brackets, after a space. Empty for anything but a web address."""
    if not url or not url.startswith(("https://", "http://")):
        return ""
    return f" ([{label}]({urllib.parse.quote(url, safe=':/?=&%#~+,;', errors='replace')}))"


def fenced(text: str, language: str = "") -> str:
    shown = "\n".join(one_line(line) for line in lines_of(text))
    ticks = _ticks_around(shown, 3)
    return f"{ticks}{language}\n{shown}\n{ticks}"


def excerpt(text: str, most: int = 3000) -> str:
    """Output or source code in a block whose lines are neither revision lines nor closing keywords."""
    shown = shorten(disarm(redact(text)).strip("\n"), most)
    return fenced("\n".join(f"  {line}".rstrip() for line in lines_of(shown)))


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def some(items: Iterable[str], most: int = 5) -> str:
    listed = list(items)
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more


def bullets(items: Sequence[str], most: int) -> str:
    more = [f"and {len(items) - most} more"] if len(items) > most else []
    return "\n".join(f"- {item}".rstrip() for item in [*items[:most], *more])


def for_log(text: str) -> str:
    """Neither a terminal nor an Actions runner obeys anything in the result."""
    lines = (one_line(line).replace("##[", "## [") for line in lines_of(redact(text)))
    return "\n".join(re.sub(r"^(\s*)::", r"\1: :", line) for line in lines)
