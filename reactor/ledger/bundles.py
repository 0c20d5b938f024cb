"""Reads the lists by which a bundle's message names its picks: in the title, in rows, or under headings."""

import re
from collections.abc import Iterable, Iterator

from reactor.ledger.entry import Claim, Kind
from reactor.ledger.upstream import UpstreamIndex
from reactor.model import State

_LIST_ROW = re.compile(r"- \[\d+\] (?:([0-9a-f]{7,40}) )?PR (?:[\w./-]+)?#(\d{1,9})\b.*' (?:—|-+) ([A-Z][A-Z/-]*)(.*)")
_HEADING = re.compile(
    r"(?:#+ (?:(?:Still|Dependents) )?)?\**"
    r"(?:picked|applied|(?P<deferred>deferred)|(?P<refused>won['\u2019]?t[ _-]?port))"
    r"\**(?= \(|:|$) ?(?:\([^)]*\))?(?P<items>.*)",
    re.IGNORECASE,
)
_ITEM = re.compile(r"[-*] +(?:\*\*[A-Z]\w*\*\* *: )?|(?=#\d)")
_AND_MORE = re.compile(r"\(#\d{1,9} and (\d{1,9}) more\)")
_NUMBER_RUN = re.compile(r"\**(?:#?\d{1,9}\b\**(?:,? and |, ?| \+ | |/|$)?\**)+")
_SENTENCE_LIST = re.compile(r"Bundle cherry-pick of \d+ upstream [^:]{0,100}: (.*)")
# GitHub and Phabricator cut a longer subject wherever they like, even inside a number.
_CUT_SUBJECT = 240
_LINE_CHARACTERS = 5000


def listed_claims(subject: str, title: str, message: str, upstream: UpstreamIndex, *, in_order: bool) -> list[Claim]:
    """From the title and the prose. `title` is the subject without its tags."""
    return [
        *_titled_bundle(subject, title, upstream, in_order),
        *_counted_items(title, message, upstream, in_order),
        *_sections(message, upstream, in_order),
    ]


def _lines(message: str) -> list[str]:
    return [line[:_LINE_CHARACTERS].rstrip() for line in message.split("\n")]


def _by_numbers(numbers: Iterable[str], state: State, upstream: UpstreamIndex, in_order: bool) -> Iterator[Claim]:
    for number in numbers:
        for commit in upstream.with_pr(int(number)):
            yield Claim(commit.sha, state, Kind.BUNDLE, in_order=in_order)


def _leading_numbers(text: str) -> list[str]:
    """The numbers that a list item is about. Those later in its prose are only mentioned."""
    run = _NUMBER_RUN.match(text.lstrip(" :"))
    if not run or ("#" not in run[0] and " " not in run[0].strip()):
        return []
    return re.findall(r"#(\d+)" if "#" in run[0] else r"\d+", run[0])


def _titled_bundle(subject: str, title: str, upstream: UpstreamIndex, in_order: bool) -> Iterator[Claim]:
    title = re.sub(r" \(#\d+\)$", "", title)  # The fork's own PR.
    if len(subject) >= _CUT_SUBJECT or title.endswith(("...", "…")):
        title = re.sub(r"#\d+(?:\.\.\.|…)?$", "", title)
    listed = title[title.find("(") + 1 :] if "(" in title else title
    if listed.startswith("#"):
        yield from _by_numbers(_leading_numbers(listed), State.LANDED, upstream, in_order)


def row_claims(message: str, upstream: UpstreamIndex, *, in_order: bool) -> Iterator[Claim]:
    """From rows such as `- [1] PR #7 'Title' — CLEAN`."""
    for row in filter(None, map(_LIST_ROW.match, _lines(message))):
        written, number, result, why = row.groups()
        sha = upstream.with_sha(written) if written else None
        state: State = State.LANDED if re.match("CLEAN|RESOLVED|ADOPTED", result) else State.LEFT_OUT
        state = State.DEFERRED if result.startswith("DEFER") else state
        for each in [sha] if sha else [commit.sha for commit in upstream.with_pr(int(number))]:
            yield Claim(each, state, Kind.BUNDLE, "" if state == State.LANDED else (result + why)[:200], in_order)


def _counted_items(title: str, message: str, upstream: UpstreamIndex, in_order: bool) -> Iterator[Claim]:
    """`(#12 and 3 more)` vouches for the list items that start with a number, if there are just so many."""
    if more := _AND_MORE.search(title):
        numbers = set(re.findall(r"^[-*] #(\d{1,9}) ", message, re.MULTILINE))
        if len(numbers) == int(more[1]):
            yield from _by_numbers(numbers, State.LANDED, upstream, in_order)


def _sections(message: str, upstream: UpstreamIndex, in_order: bool) -> Iterator[Claim]:
    """Lists under headings such as `Picked (12):` and `### Deferred (3)`."""
    state: State | None = None
    for line in _lines(message)[1:]:
        # Inside brackets stand reasons, which name other PRs.
        plain = re.sub(r"\([^()]*\)", "", line)
        if heading := _HEADING.match(line):
            state = State.DEFERRED if heading["deferred"] else State.WONT_PORT if heading["refused"] else State.LANDED
            items = re.sub(r"\([^()]*\)", "", heading["items"])
        elif state and (start := _ITEM.match(plain)):
            items = plain[start.end() :]
        else:
            state = None if line else state
            # A sentence that lists the picks, or the rest of a subject that was cut.
            sentence = _SENTENCE_LIST.match(line)
            if sentence or line.startswith("...#"):
                yield from _by_numbers(
                    _leading_numbers(sentence[1] if sentence else line[3:]), State.LANDED, upstream, in_order
                )
            continue
        for item in items.split("; "):
            yield from _by_numbers(_leading_numbers(item), state, upstream, in_order)
            if re.search(r" — |\d\**: ", item):
                break  # Prose follows.
