"""Reads what a fork's commit message says that it did with upstream's commits. A mere mention is no claim."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from reactor.git.repo import Repo
from reactor.ledger.conventions import named_picks
from reactor.ledger.entry import Claim, Detail, Kind
from reactor.ledger.stored_text import commits_named_in_reason, quoted_subjects
from reactor.ledger.upstream import Reference, UpstreamIndex, among_ancestors, known_commits, title_of, without_numbers
from reactor.model import Commit, CommitId, PickOutcome, State, pr_in_subject
from reactor.render.revisions import Revision, Trailer, Verb, revisions_in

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
PICKED_FROM = re.compile(r"\(cherry(?<![^\n]\(cherry)[ -]picked from commit ([0-9a-f]{7,40})\)[ \t\r]*$", re.MULTILINE)
_TAGS = re.compile(r"(?:\[[^\]]{1,40}\] ?){0,12}")
_PICK_TAG = re.compile(r"\[(?:(?:cherry[ -]?)?pick|backport|resolved)\]", re.IGNORECASE)
_PICK_VERB = re.compile(r"(?:cherry[ -]?pick|backport)\b:? ?(?:\([^)]*\) )?", re.IGNORECASE)
_COUNTED_BUNDLE = re.compile(r"(Cherry-pick|Backport) \d+ upstream")
_MERGE_TITLE = re.compile(r"\[Merge\](?:\[\w+\])? Merge \S+ up to ([0-9a-f]{12}) into ")
_SUBJECT_CHARACTERS = 2000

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

_QUOTE_MARKS = re.compile(r"^(?:> ?){1,9}", re.MULTILINE)
# A backport may be picked again, from main to a release branch and on to older ones.
_LONGEST_CHAIN = 4


def claims_in(subject: str, message: str, upstream: UpstreamIndex) -> list[Claim]:
    """Reads a message's claims, at most one for each upstream commit.

    A line with a hash outranks a list, and a list outranks a title.
    """
    subject = subject[:_SUBJECT_CHARACTERS]
    if merged := merge_claims(subject, message, upstream):
        return merged
    tags, title = _split_tags(subject)
    counted = _COUNTED_BUNDLE.match(title)
    is_bundle = "bundle]" in tags.lower() or bool(counted and _PICK_TAG.search(tags))
    in_order = is_bundle and counted is not None and counted[1] == "Cherry-pick"
    revisions = revisions_in(message)
    exact = list(revision_claims(message, upstream, in_order=in_order)) if revisions else []
    if revisions or is_bundle:
        # The rest of such a message is prose about the pick, in which other backports may be named.
        shas = filter(None, map(upstream.with_sha, PICKED_FROM.findall(message)))
        exact = [Claim(sha, State.LANDED, Kind.CHERRY_PICK) for sha in shas] + exact
    rows = list(_row_claims(message, upstream, in_order=in_order)) if "\nReactor-Bundle" in message else []
    if rows:
        # The one Cherry-pick line of such a bundle is a cursor, and the row says what really happened.
        claims = exact + rows if len(revisions) == 1 else rows + exact
    elif is_bundle and "\nReactor-Seal: " not in message:
        claims = _listed_claims(subject, title, message, upstream, in_order=in_order) + exact
    elif revisions:
        # In a pick of another pick, the revision line names the fork's commit, and the title upstream's PR.
        claims = exact or (list(_pick_named_by_title(tags, title, upstream)) if title.startswith("'") else [])
    else:
        claims = _conventional_claims(message, upstream) or list(_pick_named_by_title(tags, title, upstream))
    return list({claim.sha: claim for claim in claims}.values())


def merge_claims(subject: str, message: str, upstream: UpstreamIndex) -> list[Claim]:
    """The claims of one of Reactor's merges whose commits are not the target's ancestors: all up to where it ended."""
    ends = {*Trailer.MERGES.values_in(message), *_MERGE_TITLE.findall(subject)}
    # A revert or a pick of the squash repeats its words, and says nothing of the commits before it.
    if not ends or re.search(r"[\"'].*\[Merge\]", subject) or PICKED_FROM.search(message):
        return []
    shas = set(map(upstream.with_sha, ends))
    count = max((number for number, commit in enumerate(upstream.gap, 1) if commit.sha in shas), default=0)
    kept_out = set(Trailer.REVERTS.values_in(message))
    return [
        Claim(commit.sha, State.REVERTED if commit.sha in kept_out else State.LANDED, Kind.BUNDLE, detail=Detail.MERGE)
        for commit in upstream.gap[:count]
    ]


def _split_tags(subject: str) -> tuple[str, str]:
    """Splits a subject into its leading `[tags]` and the rest."""
    tags = _TAGS.match(subject)
    assert tags
    return tags[0], subject[tags.end() :]


def revision_claims(text: str, upstream: UpstreamIndex, *, in_order: bool = False) -> Iterator[Claim]:
    """The claims of the revision lines in a commit message or a PR's body."""
    revisions = revisions_in(text)
    in_order = in_order or any(revision.verb == Verb.CHERRY_PICK for revision in revisions)
    waits_for = {value[:40]: value[40:] for value in Trailer.WAITS_FOR.values_in(text)}
    for revision in revisions:
        if sha := upstream.with_sha(revision.sha):
            yield _revision_claim(revision, sha, upstream, in_order=in_order, waits_for=waits_for.get(sha, "").split())


def _revision_claim(
    revision: Revision, sha: CommitId, upstream: UpstreamIndex, *, in_order: bool, waits_for: Sequence[str] = ()
) -> Claim:
    """Makes the claim of one revision line. `waits_for` are the hashes from its Reactor-Waits-For trailer, if any."""
    needs: tuple[Reference, ...] = ()
    if revision.outcome == PickOutcome.BLOCKED:
        needs = tuple(Reference(sha=each) for each in waits_for)
        needs = needs or commits_named_in_reason(revision.reason, upstream.project)
    return Claim(
        sha,
        _STATE_OF_SKIP.get(revision.outcome, _STATE_OF_VERB[revision.verb]),
        Kind.TRAILER,
        reason=revision.reason,
        in_order=in_order and revision.verb != Verb.UNDO,
        outcome=revision.outcome,
        needs=needs,
    )


def _conventional_claims(message: str, upstream: UpstreamIndex) -> list[Claim]:
    """The picks that a message names in the style of another project."""
    by_hash, by_number = [], []
    named: dict[Reference, Detail] = {}
    for convention, reference in named_picks(message, upstream.project):
        named.setdefault(reference, convention)
    words = _words(message) if named else set()
    for reference, convention in named.items():
        for commit in upstream.named_by(reference):
            if reference.sha:
                detail = None if convention == Detail.PICKED_FROM else convention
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


def _pick_named_by_title(tags: str, title: str, upstream: UpstreamIndex) -> Iterator[Claim]:
    """The pick that a title names. The fork numbers its own PRs too, so the words must be upstream's as well."""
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


def _listed_claims(subject: str, title: str, message: str, upstream: UpstreamIndex, *, in_order: bool) -> list[Claim]:
    """The picks that a bundle lists in its title and its prose. `title` is the subject without its tags."""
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


def _row_claims(message: str, upstream: UpstreamIndex, *, in_order: bool) -> Iterator[Claim]:
    """The picks that a bundle lists in rows such as `- [1] PR #7 'Title' — CLEAN`."""
    for row in filter(None, map(_LIST_ROW.match, _lines(message))):
        written, number, result, why = row.groups()
        sha = upstream.with_sha(written) if written else None
        state: State = State.LANDED if re.match("CLEAN|RESOLVED|ADOPTED", result) else State.LEFT_OUT
        state = State.DEFERRED if result.startswith("DEFER") else state
        for each in [sha] if sha else [commit.sha for commit in upstream.with_pr(int(number))]:
            yield Claim(each, state, Kind.BUNDLE, "" if state == State.LANDED else (result + why)[:200], in_order)


def _counted_items(title: str, message: str, upstream: UpstreamIndex, in_order: bool) -> Iterator[Claim]:
    """Takes the list items that start with a number for picks, if a title's `(#12 and 3 more)` counts just those."""
    if more := _AND_MORE.search(title):
        numbers = set(re.findall(r"^[-*] #(\d{1,9}) ", message, re.MULTILINE))
        if len(numbers) == int(more[1]):
            yield from _by_numbers(numbers, State.LANDED, upstream, in_order)


def _sections(message: str, upstream: UpstreamIndex, in_order: bool) -> Iterator[Claim]:
    """The picks and decisions that a bundle lists under headings such as `Picked (12):` and `### Deferred (3)`."""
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


class IndirectNames:
    """Follows hashes that are not upstream's today, because upstream rewrote them or they are other backports."""

    def __init__(self, repo: Repo, upstream: UpstreamIndex, upstream_tip: CommitId) -> None:
        self._repo = repo
        self._upstream = upstream
        self._upstream_tip = upstream_tip
        self._commits: dict[str, Commit] = {}
        self._asked: set[str] = set()
        self._successors: dict[str, CommitId] = {}
        self._sources: dict[str, list[str]] = {}

    def load(self, commits: Iterable[Commit]) -> None:
        """Reads all that these commits name, with a few git calls in place of one for each."""
        for _ in range(_LONGEST_CHAIN):
            hashes = set()
            for commit in commits:
                hashes.update(self._picked_hashes(commit))
                hashes.update(revision.sha for revision in revisions_in(commit.message))
            commits = self._look_up(hashes)

    def sources(self, commit: Commit) -> list[Commit]:
        """The commits outside upstream that a loaded commit is a pick of."""
        return [self._commits[sha] for sha in self._picked_hashes(commit) if sha in self._commits]

    def claims(self, commit: Commit) -> list[Claim]:
        """What a loaded commit says through hashes that upstream does not have."""
        claims = self._claims_of_picked_backports(commit, _LONGEST_CHAIN)
        revisions = revisions_in(commit.message)
        in_order = any(revision.verb == Verb.CHERRY_PICK for revision in revisions)
        subjects = quoted_subjects(commit.message)
        for revision in revisions:
            if self._upstream.with_sha(revision.sha):
                continue
            if revision.verb in (Verb.DEFER, Verb.WONT_PORT, Verb.UNDO):
                sha = self.decided(revision.sha, pr=None, writer=commit if len(revisions) == 1 else None)
            else:
                sha = self._same_commit(revision.sha, subjects.get(revision.sha, ""))
            if sha:
                # A Reactor-Waits-For trailer is of no use here, since upstream may have replaced its hashes too.
                claim = _revision_claim(revision, sha, self._upstream, in_order=in_order)
                claims.append(replace(claim, detail=Detail.REWRITTEN))
        return claims

    def decided(self, sha: str, *, pr: int | None, writer: Commit | None) -> CommitId | None:
        """Finds the upstream commit that a decision is about today, even if its hash was rewritten.

        `writer` is the fork's commit that recorded the decision, if its subject quotes upstream's.
        """
        if found := self._upstream.with_sha(sha) or self._successors.get(sha):
            return found
        self._look_up({sha})
        old = self._commits.get(sha)
        subject = old.subject if old else _quoted_title(writer.subject) if writer else ""
        in_pr = self._upstream.with_pr(pr or pr_in_subject(subject) or 0)
        candidates = (
            in_pr if len(in_pr) == 1 else [c for c in self._upstream.with_subject(subject) if c.subject == subject]
        )
        if len(candidates) != 1 or (old and among_ancestors(self._repo, [old], self._upstream_tip)):
            return None
        self._successors[sha] = candidates[0].sha
        return candidates[0].sha

    def _same_commit(self, sha: str, quoted_subject: str) -> CommitId | None:
        """A fresh clone lacks the commit that upstream replaced, and knows it only by the pick's quote."""
        old = self._commits.get(sha)
        subject = old.subject if old else quoted_subject
        same = [
            new
            for new in self._upstream.with_subject(subject)
            if new.subject == subject and (new.pr or (old and new.author_date == old.author_date))
        ]
        return same[0].sha if len(same) == 1 else None

    def _claims_of_picked_backports(self, commit: Commit, steps: int) -> list[Claim]:
        """A pick of a backport brings what that backport picked, but not what it skipped or decided."""
        claims: list[Claim] = []
        for sha in self._picked_hashes(commit) if steps else ():
            if source := self._commits.get(sha):
                for held in (*self._branch_of(source), source):
                    claims += claims_in(held.subject, held.message, self._upstream) or self._claims_of_picked_backports(
                        held, steps - 1
                    )
            elif not self._upstream.with_sha(sha):
                # The clone lacks it, but Reactor quotes the message of what it picks.
                claims += revision_claims(_QUOTE_MARKS.sub("", commit.message), self._upstream)
        picks = {claim.sha: claim for claim in claims if claim.is_pick}
        return [replace(claim, in_order=False, detail=Detail.SECOND_HAND) for claim in picks.values()]

    def _branch_of(self, source: Commit) -> Sequence[Commit]:
        if len(source.parents) < 2 or "Merge pull request" not in source.subject:
            return ()
        return self._repo.log("--reverse", source.parents[1], f"^{source.parents[0]}")

    def _picked_hashes(self, commit: Commit) -> list[str]:
        if commit.sha not in self._sources:
            if revisions := revisions_in(commit.message):
                hashes = [revision.sha for revision in revisions if revision.is_pick]
            elif "picked from" in commit.message:
                hashes = [name.sha for _, name in named_picks(commit.message, self._upstream.project) if name.sha]
            else:
                hashes = []
            self._sources[commit.sha] = list(dict.fromkeys(hashes))
        return self._sources[commit.sha]

    def _look_up(self, hashes: set[str]) -> list[Commit]:
        wanted = {sha for sha in hashes - self._asked if re.fullmatch("[0-9a-f]{7,40}", sha)}
        self._asked |= wanted
        found = known_commits(self._repo, {sha for sha in wanted if not self._upstream.with_sha(sha)})
        self._commits |= found
        return list(found.values())


def _quoted_title(subject: str) -> str:
    """Takes upstream's subject out of one such as `[WontPort] 'Its subject (#7)' (#501)`."""
    _, title = _split_tags(without_numbers(subject))
    return title.partition("'")[2].removesuffix("'") if title.endswith("'") else ""
