"""Reads what a fork's commit message says it did with upstream's commits. A mention says nothing."""

import re
from collections.abc import Iterable, Iterator

from reactor.ledger.bundles import listed_claims, row_claims
from reactor.ledger.conventions import named_picks
from reactor.ledger.entry import Claim, Kind
from reactor.ledger.references import Reference
from reactor.ledger.upstream import UpstreamIndex, title_of
from reactor.model import PickOutcome, State
from reactor.render.revisions import Revision, Verb, revisions_in

_STATE_OF_VERB: dict[Verb, State] = {
    Verb.BACKPORT: State.LANDED,
    Verb.CHERRY_PICK: State.LANDED,
    Verb.DEFER: State.DEFERRED,
    Verb.WONT_PORT: State.WONT_PORT,
    Verb.UNDO: State.PENDING,
    Verb.SKIPPED: State.LEFT_OUT,
}
_STATE_OF_SKIP: dict[PickOutcome | None, State] = {
    PickOutcome.PRESENT: State.LANDED,
    PickOutcome.EXCLUDED: State.WONT_PORT,
}

# A whole line. With the look behind in place of `^`, the search can jump from one bracket to the next.
_PICKED_FROM = re.compile(r"\(cherry(?<![^\n]\(cherry)[ -]picked from commit ([0-9a-f]{7,40})\)[ \t\r]*$", re.MULTILINE)
_TAGS = re.compile(r"(?:\[[^\]]{1,40}\] ?){0,12}")
_PICK_TAG = re.compile(r"\[(?:(?:cherry[ -]?)?pick|backport|resolved)\]", re.IGNORECASE)
_PICK_VERB = re.compile(r"(?:cherry[ -]?pick|backport)\b:? ?(?:\([^)]*\) )?", re.IGNORECASE)
_COUNTED_BUNDLE = re.compile(r"(Cherry-pick|Backport) \d+ upstream")
_SUBJECT_CHARACTERS = 2000


def claims_in(subject: str, message: str, upstream: UpstreamIndex) -> list[Claim]:
    """At most one claim for each upstream commit. A line with a hash outranks a list, and a list a title."""
    subject = subject[:_SUBJECT_CHARACTERS]
    tags, title = split_tags(subject)
    counted = _COUNTED_BUNDLE.match(title)
    is_bundle = "bundle]" in tags.lower() or bool(counted and _PICK_TAG.search(tags))
    in_order = is_bundle and counted is not None and counted[1] == "Cherry-pick"
    revisions = revisions_in(message)
    exact = list(revision_claims(revisions, upstream, in_order=in_order))
    if revisions or is_bundle:
        # The rest of such a message is prose about the pick, in which other backports may be named.
        shas = filter(None, map(upstream.with_sha, _PICKED_FROM.findall(message)))
        exact = [Claim(sha, State.LANDED, Kind.CHERRY_PICK) for sha in shas] + exact
    rows = list(row_claims(message, upstream, in_order=in_order)) if "\nReactor-Bundle" in message else []
    if rows:
        # The one Cherry-pick line of such a bundle is a cursor, and the row says what really happened.
        claims = exact + rows if len(revisions) == 1 else rows + exact
    elif is_bundle and "\nReactor-Seal: " not in message:
        claims = listed_claims(subject, title, message, upstream, in_order=in_order) + exact
    elif revisions:
        # In a pick of another pick, the revision line names the fork's commit, and the title upstream's PR.
        claims = exact or (list(_titled_pick(tags, title, upstream)) if title.startswith("'") else [])
    else:
        claims = _conventional_claims(message, upstream) or list(_titled_pick(tags, title, upstream))
    return list({claim.sha: claim for claim in claims}.values())


def split_tags(subject: str) -> tuple[str, str]:
    """The leading `[tags]`, and the rest."""
    tags = _TAGS.match(subject)
    assert tags
    return tags[0], subject[tags.end() :]


def revision_claims(
    revisions: Iterable[Revision], upstream: UpstreamIndex, *, in_order: bool = False
) -> Iterator[Claim]:
    revisions = list(revisions)
    in_order = in_order or any(revision.verb == Verb.CHERRY_PICK for revision in revisions)
    for revision in revisions:
        if sha := upstream.with_sha(revision.sha):
            yield revision_claim(revision, sha, in_order=in_order)


def revision_claim(revision: Revision, sha: str, *, in_order: bool = False) -> Claim:
    state = _STATE_OF_SKIP.get(revision.outcome, _STATE_OF_VERB[revision.verb])
    in_order = in_order and revision.verb != Verb.UNDO
    return Claim(sha, state, Kind.TRAILER, reason=revision.reason, in_order=in_order, outcome=revision.outcome)


def _conventional_claims(message: str, upstream: UpstreamIndex) -> list[Claim]:
    by_hash, by_number = [], []
    named: dict[Reference, str] = {}
    for convention, reference in named_picks(message, upstream.project):
        named.setdefault(reference, convention)
    words = _words(message) if named else set()
    for reference, convention in named.items():
        for commit in upstream.named_by(reference):
            if reference.sha:
                detail = "" if convention == "picked-from" else convention
                by_hash.append(Claim(commit.sha, State.LANDED, Kind.CHERRY_PICK, detail=detail))
            else:
                # The fork numbers its own PRs too. Without upstream's title, the change itself has to tell.
                theirs = _words(title_of(commit))
                has_title = 2 * len(words & theirs) > len(theirs)
                by_number.append(Claim(commit.sha, State.LANDED, Kind.TITLE, sure=has_title, detail=convention))
    # A hash says which commit of a PR was taken, so the PR's number adds nothing to it.
    exact = {upstream.merge_of(upstream.by_sha[claim.sha]).sha for claim in by_hash}
    return [claim for claim in by_number if claim.sha not in exact] + by_hash


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"\(#\d+\)|\[[^\]\[]*\]", " ", text).lower()))


def _titled_pick(tags: str, title: str, upstream: UpstreamIndex) -> Iterator[Claim]:
    """The title has to say that it is a pick, and be upstream's, since the fork numbers its own PRs too."""
    verb = _PICK_VERB.match(title)
    if not verb and not _PICK_TAG.search(tags):
        return
    title = title[verb.end() :] if verb else title
    ours = _words(title)
    for number in reversed(re.findall(r"#(\d{1,9})\b", title)):
        for commit in upstream.with_pr(int(number)):
            theirs = _words(title_of(commit))
            if 2 * len(ours & theirs) > max(len(ours), len(theirs)) and ("revert" in ours) == ("revert" in theirs):
                yield Claim(commit.sha, State.LANDED, Kind.TITLE, sure=False)
                return
