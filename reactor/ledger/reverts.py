"""Finds the commits that revert, reapply or fix an earlier one, in the forms of git, GitHub and Phabricator."""

import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from reactor.ledger.upstream import (
    NEXT_IN_LIST,
    Reference,
    UpstreamIndex,
    listed_at,
    reference_in,
    references_in,
    title_of,
    without_numbers,
)
from reactor.model import Commit, CommitId, pr_in_subject
from reactor.render.revisions import Trailer

_PREFIX = r"(?:\[[^\]]{1,40}\] ?){0,6}(?:[\w./-]{1,30}: )??"
_REVERT_TITLE = re.compile(
    rf'{_PREFIX}(?:(?:Revert|Back ?out(?: D\d+)?):? "(.+)"|Revert D\d+: (.+)|Revert D\d+)', re.IGNORECASE
)
_REAPPLY_TITLE = re.compile(rf'{_PREFIX}(?:Re-?apply|Re-?land|Restore):? "(.+)"', re.IGNORECASE)
_RELAND = r"\bre-?(?:land|appl(?:y|ie))(?:s|d|ed|ing)?\b"
_RELAND_WORD = re.compile(rf"{_RELAND}|^Restore\b", re.IGNORECASE)
_RELAND_OF = re.compile(rf"{_RELAND}:? (?:of )?(?:(?:commit|PR) )?", re.IGNORECASE)
_NOT_OF_THE_TITLE = re.compile(rf"{_RELAND}|\b(?:revert|restore)\b|\(#\d+\)", re.IGNORECASE)
_BY_SHA = re.compile(r"^This reverts commit ([0-9a-f]{7,40})\b", re.MULTILINE)
_BY_DIFF = re.compile(r"(?:Revert|Back ?out) (D\d+)")
_BY_PR = re.compile(r"^Reverts ([\w.-]{1,100}/[\w.-]{1,100})?#(\d{1,9})[ \t\r]*$", re.MULTILINE)
_OWN_DIFF = re.compile(r"^Differential Revision:[ \t]{1,9}\S{0,200}?(D\d+)", re.MULTILINE)
_LAST_NUMBER = re.compile(r" \(#\d{1,9}\)$")
_ORIGINAL_DIFF = re.compile(r"^Original Phabricator Diff: (D\d+)", re.MULTILINE)

# What stands before the reference in a message that fixes it. Add a project's phrase here.
_PHRASES_BEFORE = (
    r"fix(?:e[sd]|ing)?(?:[- ]?(?:up|forward))?(?: (?:for|of|to|after))?",
    r"(?:forward[- ]|hot)fix(?:es)?(?: (?:for|of|to))?",
    r"follow(?:s|ing)?[- ]?ups?(?: (?:fix|fixes|PR|patch|change))?(?: (?:to|for|of|on|from|after|based on))?",
    r"(?:introduced|caused|broken|broke|regressed|exposed|missed|overlooked)(?: [\w-]{1,20}){0,3} (?:by|in|with|since)"
    r"(?: the [\w-]{1,20} in)?",
    r"(?:regressions?|breakage|bugs?|fallout|typos?|oversight|mistake)(?: is| was)? (?:from|in|of|since|after|due to)",
    r"bisected to",
    r"amend(?:s|ing|ment to)?",
    r"revert(?:s|ed|ing)?(?: (?:parts? )?of)?",
    r"re-?(?:land|lands|landing|apply|applies)(?: of)?",
)
# And what stands after it.
_PHRASES_AFTER = (
    r"(?:[a-z]{1,15}ly )?(?:broke|regressed)",
    r"(?:caused|introduced) (?:[\w-]{1,20} ){0,3}(?:regressions?|bugs?|crash|failures?|leak|race|typo)",
)
# Compiled on first use, which most backports never reach.
_BEFORE = (
    rf"(?i)\b(?:{'|'.join(_PHRASES_BEFORE)}):? ?"
    r"(?:the |upstream ){0,2}(?:(?:commits?|PRs?|pull request):? )?[\[(`'\"<]?$"
)
_AFTER = rf"(?i)[\])`'\">]? (?:{'|'.join(_PHRASES_AFTER)})\b"
_PHRASE_CHARACTERS = 100


def looks_like_revert(commit: Commit) -> bool:
    """Whether a commit's message says that it reverts or reapplies another."""
    subject, message = commit.subject, commit.message
    has_title = _REVERT_TITLE.match(subject) or _REAPPLY_TITLE.match(subject)
    return bool(has_title or reverted_shas(commit) or ("\nReverts " in message and _BY_PR.search(message)))


def may_be_reland(commit: Commit) -> bool:
    """Whether its message has one of the forms in which a commit brings a reverted change back."""
    return looks_like_revert(commit) or bool(_RELAND_WORD.search(commit.message))


def reverted_shas(commit: Commit) -> list[str]:
    message = commit.message
    return Trailer.REVERTS.values_in(message) or (_BY_SHA.findall(message) if "This reverts commit" in message else [])


def reverted_title(commit: Commit) -> str | None:
    """The title that a revert's subject quotes. It is empty if there is none, and None for any other subject."""
    titled = _REVERT_TITLE.match(commit.subject)
    return (titled[1] or titled[2] or "") if titled else None


def reapplied_title(commit: Commit) -> str | None:
    titled = _REAPPLY_TITLE.match(commit.subject)
    return titled[1] if titled else None


class Revert(Struct, frozen=True):
    """A commit that takes something back, or brings it back, with the earlier commits that it means."""

    commit: Commit
    # As `reverted_title`, `reapplied_title` and `reverted_shas` give them.
    title: str | None
    reapplied_title: str | None
    hashes: list[str]
    undoes: list[Commit]
    reapplies: list[Commit]


def reverts_among(commits: Sequence[Commit], project: str | None) -> dict[CommitId, Revert]:
    """Finds the reverts among `commits`, which are oldest first. `project` is their OWNER/NAME."""
    earlier = _EarlierCommits(project)
    reverts = {}
    for commit in commits:
        if looks_like_revert(commit):
            reapplied = reapplied_title(commit)
            reverts[commit.sha] = Revert(
                commit,
                title=reverted_title(commit),
                reapplied_title=reapplied,
                hashes=reverted_shas(commit),
                # A reland is a new version. It is a revert of the revert only where it says so by hash.
                undoes=earlier.named_by_hash(commit) if reapplied else earlier.undone_by(commit),
                reapplies=earlier.titled(reapplied or ""),
            )
        earlier.add(commit)
    return reverts


class _EarlierCommits:
    """An index of the commits seen so far, under every name that a revert may use for them."""

    def __init__(self, project: str | None) -> None:
        self._project = (project or "").lower()
        self._by_start: dict[str, Commit] = {}
        self._by_name: dict[str, Commit] = {}

    def add(self, commit: Commit) -> None:
        self._by_start[commit.sha[:7]] = commit
        subject = commit.subject
        names = [subject]
        if number := pr_in_subject(subject):
            names += [f"#{number}", commit.subject_without_pr]
        if len(commit.parents) > 1:
            names.append(title_of(commit))
        if (start := commit.message.rfind("\nDifferential Revision")) >= 0:
            names += _OWN_DIFF.findall(commit.message, start)
        for name in names:
            self._by_name[name] = commit

    def named_by_hash(self, revert: Commit) -> list[Commit]:
        named = ((sha, self._by_start.get(sha[:7])) for sha in reverted_shas(revert))
        return [commit for sha, commit in named if commit and commit.sha.startswith(sha)]

    def titled(self, title: str) -> list[Commit]:
        found = self._by_name.get(title) or self._by_name.get(_LAST_NUMBER.sub("", title))
        return [found] if title and found else []

    def undone_by(self, revert: Commit) -> list[Commit]:
        # Reactor's trailer names the one upstream commit that is meant, whatever else its pick was squashed with.
        if (exact := self.named_by_hash(revert)) or Trailer.REVERTS.values_in(revert.message):
            return exact
        diff = _BY_DIFF.match(revert.subject)
        pulls = [f"#{n}" for project, n in _BY_PR.findall(revert.message) if self._may_be_ours(project)]
        # In a revert of a revert, only the subject names the right diff.
        diffs = [diff[1]] if diff else _ORIGINAL_DIFF.findall(revert.message)
        for names in (diffs, pulls):
            if found := [self._by_name[name] for name in names if name in self._by_name]:
                return found
        return self.titled(reverted_title(revert) or "")

    def _may_be_ours(self, project: str) -> bool:
        return not project or not self._project or project.lower() == self._project


class RevertChains:
    """Upstream's reverts and relands. Each undoes the one before it, so only a chain's last step says what holds."""

    def __init__(self, commits: Sequence[Commit], project: str | None) -> None:
        """`commits` are oldest first."""
        reverts = reverts_among(commits, project)
        #: For each reland, the steps before it, oldest first. If the change itself is older than `commits`, they
        #: begin with its revert.
        self.relands: dict[Commit, list[Commit]] = {}
        undone_by: dict[CommitId, Commit] = {}
        waiting: dict[Commit, list[Commit]] = {}
        for commit in commits:
            undoes = reverts[commit.sha].undoes if commit.sha in reverts else []
            relanded = [revert for revert in waiting if revert in undoes] or _relanded_by(commit, waiting, project)
            undone_by |= {undone.sha: commit for undone in (*undoes, *relanded)}
            if relanded:
                self.relands[commit] = [step for revert in relanded for step in (*waiting.pop(revert), revert)]
            elif commit.sha in reverts and not reverts[commit.sha].reapplied_title:
                waiting[commit] = [step for undone in undoes for step in (*self.relands.get(undone, ()), undone)]
        #: The commits that upstream has undone and not brought back, each with the commit that undid it.
        self.reverts: dict[CommitId, Commit] = {}
        for commit in reversed(commits):
            if commit.sha in undone_by and undone_by[commit.sha].sha not in self.reverts:
                self.reverts[commit.sha] = undone_by[commit.sha]


def versions_and_reverts(steps: Sequence[Commit]) -> tuple[Sequence[Commit], Sequence[Commit]]:
    """Splits the steps before a reland, newest first. They lack a first version that is older than the gap."""
    return steps[-2::-2], steps[::-2]


def _relanded_by(commit: Commit, waiting: Mapping[Commit, Sequence[Commit]], project: str | None) -> list[Commit]:
    """Those of the reverts whose change the commit says that it brings back. Each comes with the steps before it."""
    if not waiting or reverted_title(commit) is not None or not _RELAND_WORD.search(commit.message):
        return []
    text = " ".join(commit.message.split())
    named = [each for word in _RELAND_OF.finditer(text) for each in listed_at(text, word.end(), project)]
    title = _title_words(commit.subject) if _RELAND_WORD.search(commit.subject) else None
    return [
        revert
        for revert, steps in waiting.items()
        if title == _title_words(revert.subject)
        or any(
            name.pr == step.pr if name.pr else step.sha.startswith(name.sha)
            for name in named
            for step in (*steps, revert)
        )
    ][-1:]


def _title_words(subject: str) -> list[str]:
    """The words that a change's title keeps through its reverts and relands."""
    return re.findall(r"[^\W_]+", _NOT_OF_THE_TITLE.sub(" ", subject).lower())


def _fixed_by(commit: Commit, project: str | None) -> Iterator[Reference]:
    """What a commit says that it fixes or reverts. `project` is upstream's OWNER/NAME, where known."""
    subject, _, body = commit.message.partition("\n")
    # A phrase may be wrapped over two lines.
    text = " ".join(f"{without_numbers(subject)} {body}".split())
    end_of_last = None
    for found in references_in(text):
        start, end = found.span()
        continues_list = end_of_last is not None and NEXT_IN_LIST.fullmatch(text, end_of_last, start)
        before, after = text[max(0, start - _PHRASE_CHARACTERS) : start], text[end : end + _PHRASE_CHARACTERS]
        if not (continues_list or re.search(_BEFORE, before) or re.match(_AFTER, after)):
            continue
        end_of_last = end
        if reference := reference_in(found, project):
            yield reference
    if end_of_last is None and (title := reverted_title(commit)):
        yield Reference(subject=title)
    if title := reapplied_title(commit):
        yield Reference(subject=title)
        yield Reference(subject=f'Revert "{title}"')


class FollowUps:
    """Finds, for any commit, the upstream commits since the merge base that say they fix or revert it."""

    def __init__(self, upstream: UpstreamIndex, reverts: Mapping[CommitId, Commit]) -> None:
        self._upstream = upstream
        self._reverts = reverts
        self._by_name: dict[str | int, list[tuple[Reference, Commit]]] = {}
        self._found: dict[CommitId, tuple[Commit, ...]] = {}
        #: Every reference, with the commit that makes it.
        self.references = [
            (reference, commit)
            for merge in upstream.gap
            for commit in (*upstream.parts_of(merge), merge)
            for reference in _fixed_by(commit, upstream.project)
        ]
        for reference, commit in self.references:
            name = reference.pr or reference.sha[:7] or without_numbers(reference.subject)
            self._by_name.setdefault(name, []).append((reference, commit))

    def of(self, commit: Commit) -> tuple[Commit, ...]:
        """The commit's first-parent follow-ups, oldest first. A fix that upstream reverted again does not count."""
        if commit.sha not in self._found:
            self._found[commit.sha] = self._find(commit)
        return self._found[commit.sha]

    def _find(self, commit: Commit) -> tuple[Commit, ...]:
        upstream = self._upstream
        merge = upstream.merge_of(commit)
        found: dict[CommitId, Commit] = {}
        for fixed in (commit, *upstream.parts_of(commit)):
            fixes = list(self._commits_naming(fixed))
            if fixed.sha in self._reverts:
                fixes.append(self._reverts[fixed.sha])
            for fix in fixes:
                fix_merge = upstream.merge_of(fix)
                if (
                    upstream.position(fix) <= upstream.position(fixed)
                    or {fix.sha, fix_merge.sha} & self._reverts.keys()
                ):
                    continue
                if fix_merge != merge:
                    found[fix_merge.sha] = fix_merge
                elif merge not in (commit, fix):
                    found[fix.sha] = fix  # The commit was asked about alone, and its own PR mends it.
        return tuple(sorted(found.values(), key=upstream.position))

    def _commits_naming(self, commit: Commit) -> Iterator[Commit]:
        subject = commit.subject
        for name in (pr_in_subject(subject), commit.sha[:7], without_numbers(subject)):
            for reference, fix in self._by_name.get(name or 0, ()):
                if commit.sha.startswith(reference.sha) and subject.startswith(reference.subject):
                    yield fix
