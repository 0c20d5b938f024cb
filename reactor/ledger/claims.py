"""Reads what a fork's commit message says it did with upstream's commits. A mention says nothing."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from reactor.ledger.entry import Kind
from reactor.ledger.upstream import UpstreamIndex
from reactor.model import PickOutcome, State
from reactor.render.revisions import Revision, revisions_in

_STATE_OF_VERB: dict[str, State] = {"Defer": "deferred", "WontPort": "wont-port", "Undo": "pending"}
_STATE_OF_SKIP: dict[str, State] = {"present": "landed", "excluded": "wont-port"}
_STATE_OF_HEADING: dict[str, State] = {
    "picked": "landed",
    "applied": "landed",
    "deferred": "deferred",
    "wontport": "wont-port",
}

_PICKED_FROM = re.compile(r"^\(cherry[ -]picked from commit ([0-9a-f]{7,40})\)[ \t\r]*$", re.MULTILINE)
_TAGS = re.compile(r"(?:\[[^\]]{1,40}\] ?){0,12}")
_PICK_TAG = re.compile(r"\[(?:(?:cherry-?)?pick|backport|resolved)\]", re.IGNORECASE)
_PICK_VERB = re.compile(r"(?:cherry-?pick|backport)\b:? ?(?:\([^)]*\) )?", re.IGNORECASE)
_COUNTED_BUNDLE = re.compile(r"(Cherry-pick|Backport) \d+ upstream")
_LIST_ROW = re.compile(r"- \[\d+\] (?:([0-9a-f]{7,40}) )?PR (?:[\w./-]+)?#(\d{1,9})\b.*' (?:—|-+) ([A-Z][A-Z/-]*)(.*)")
_HEADING = re.compile(
    r"(?:#+ (?:(?:Still|Dependents) )?)?\**(picked|applied|deferred|won.?t.?port)\**(?= \(|:|$) ?(?:\([^)]*\))?(.*)",
    re.IGNORECASE,
)
_ITEM = re.compile(r"[-*] +(?:\*\*[A-Z]\w*\*\* *: )?|(?=#\d)")
_AND_MORE = re.compile(r"\(#\d+ and (\d+) more\)")
_NUMBER_RUN = re.compile(r"\**(?:#?\d{1,9}\b\**(?:,? and |, ?| \+ | |/|$)?\**)+")
_SENTENCE_LIST = re.compile(r"Bundle cherry-pick of \d+ upstream [^:]{0,100}: (.*)")
# GitHub and Phabricator cut a longer subject wherever they like, even inside a number.
_CUT_SUBJECT = 240


class Claim(Struct, frozen=True):
    sha: str
    state: State
    kind: Kind
    reason: str = ""
    # Part of the work that goes through upstream's history in order.
    in_order: bool = False
    outcome: PickOutcome | None = None


def claims_in(subject: str, message: str, upstream: UpstreamIndex) -> list[Claim]:
    """At most one claim for each upstream commit. A line with a hash outranks a list, and a list a title."""
    tags = _TAGS.match(subject)
    assert tags
    rest = subject[tags.end() :]
    counted = _COUNTED_BUNDLE.match(rest)
    is_bundle = "bundle]" in tags[0].lower() or bool(counted and _PICK_TAG.search(tags[0]))
    in_order = is_bundle and counted is not None and counted[1] == "Cherry-pick"
    revisions = revisions_in(message)
    exact = list(revision_claims(revisions, upstream, in_order=in_order))
    if "picked from commit" in message:
        shas = filter(None, map(upstream.with_sha, _PICKED_FROM.findall(message)))
        exact = [Claim(sha, "landed", Kind.CHERRY_PICK) for sha in shas] + exact
    rows = list(_listed_rows(message, upstream, in_order)) if "\nReactor-Bundle" in message else []
    if rows:
        # The one Cherry-pick line of such a bundle is a cursor, and the row says what really happened.
        claims = exact + rows if len(revisions) == 1 else rows + exact
    elif is_bundle and "\nReactor-Seal: " not in message:
        claims = [
            *_titled_bundle(subject, rest, upstream, in_order),
            *_counted_items(rest, message, upstream, in_order),
        ]
        claims += [*_sections(message, upstream, in_order), *exact]
    else:
        claims = exact or (
            [] if revisions and not _is_second_hand(rest) else list(_titled_pick(tags[0], rest, upstream))
        )
    return list({claim.sha: claim for claim in claims}.values())


def revision_claims(
    revisions: Iterable[Revision], upstream: UpstreamIndex, *, in_order: bool = False
) -> Iterator[Claim]:
    revisions = list(revisions)
    in_order = in_order or any(revision.verb == "Cherry-pick" for revision in revisions)
    for revision in revisions:
        if revision.is_pick:
            state: State = "landed"
        elif revision.verb == "Skipped":
            state = _STATE_OF_SKIP.get(revision.reason.partition(":")[0], "left-out")
        else:
            state = _STATE_OF_VERB[revision.verb]
        if sha := upstream.with_sha(revision.sha):
            yield Claim(sha, state, Kind.TRAILER, revision.reason, in_order, revision.outcome)


def _is_second_hand(title: str) -> bool:
    """A pick of another pick: its revision line names the fork's commit, and its title upstream's PR."""
    return title.startswith("'")


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"\(#\d+\)|\[[^\]]*\]", " ", text).lower()))


def _titled_pick(tags: str, title: str, upstream: UpstreamIndex) -> Iterator[Claim]:
    """The title has to say that it is a pick, and be upstream's, since the fork numbers its own PRs too."""
    verb = _PICK_VERB.match(title)
    if not verb and not _PICK_TAG.search(tags):
        return
    title = title[verb.end() :] if verb else title
    ours = _words(title)
    for number in reversed(re.findall(r"\(#(\d{1,9})\)", title)):
        for commit in upstream.with_pr(int(number)):
            theirs = _words(commit.subject)
            if 2 * len(ours & theirs) > max(len(ours), len(theirs)) and ("revert" in ours) == ("revert" in theirs):
                yield Claim(commit.sha, "landed", Kind.TITLE)
                return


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
        yield from _by_numbers(_leading_numbers(listed), "landed", upstream, in_order)


def _listed_rows(message: str, upstream: UpstreamIndex, in_order: bool) -> Iterator[Claim]:
    for row in filter(None, map(_LIST_ROW.match, message.split("\n"))):
        written, number, result, why = row.groups()
        sha = upstream.with_sha(written) if written else None
        state: State = "landed" if re.match("CLEAN|RESOLVED|ADOPTED", result) else "left-out"
        state = "deferred" if result.startswith("DEFER") else state
        for each in [sha] if sha else [commit.sha for commit in upstream.with_pr(int(number))]:
            yield Claim(each, state, Kind.BUNDLE, "" if state == "landed" else (result + why)[:200], in_order)


def _counted_items(title: str, message: str, upstream: UpstreamIndex, in_order: bool) -> Iterator[Claim]:
    """`(#12 and 3 more)` vouches for the list items that start with a number, if there are just so many."""
    if more := _AND_MORE.search(title):
        numbers = set(re.findall(r"^[-*] #(\d{1,9}) ", message, re.MULTILINE))
        if len(numbers) == int(more[1]):
            yield from _by_numbers(numbers, "landed", upstream, in_order)


def _sections(message: str, upstream: UpstreamIndex, in_order: bool) -> Iterator[Claim]:
    """Lists under headings such as `Picked (12):` and `### Deferred (3)`."""
    state: State | None = None
    for line in map(str.rstrip, message.split("\n")[1:]):
        # Inside brackets stand reasons, which name other PRs.
        plain = re.sub(r"\([^()]*\)", "", line)
        if heading := _HEADING.match(line):
            state = _STATE_OF_HEADING[re.sub(r"[^a-z]", "", heading[1].lower())]
            items = re.sub(r"\([^()]*\)", "", heading[2])
        elif state and (start := _ITEM.match(plain)):
            items = plain[start.end() :]
        else:
            state = None if line else state
            # A sentence that lists the picks, or the rest of a subject that was cut.
            sentence = _SENTENCE_LIST.match(line)
            if sentence or line.startswith("...#"):
                yield from _by_numbers(
                    _leading_numbers(sentence[1] if sentence else line[3:]), "landed", upstream, in_order
                )
            continue
        for item in items.split("; "):
            yield from _by_numbers(_leading_numbers(item), state, upstream, in_order)
            if re.search(r" — |\d\**: ", item):
                break  # Prose follows.
