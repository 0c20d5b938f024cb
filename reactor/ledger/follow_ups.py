"""Finds the later upstream commits that say they fix or revert an earlier one."""

import re
from collections.abc import Iterator, Mapping

from msgspec import Struct

from reactor.ledger.reverts import reverted_title
from reactor.ledger.upstream import UpstreamIndex, without_numbers
from reactor.model import Commit

_PROJECT = r"[\w.-]{1,100}/[\w.-]{1,100}"
_REFERENCE = re.compile(
    rf"https?://[^\s/]{{1,100}}/(?P<linked_project>{_PROJECT})/(?:-/)?"
    r"(?:(?:pulls?|merge_requests)/(?P<linked_pr>\d{1,9})|commit/(?P<linked_sha>[0-9a-f]{7,40}))\b"
    rf"|(?<![\w./-])(?:(?P<project>{_PROJECT})?#|(?:gh|GH)-|PR )(?P<pr>\d{{1,9}})\b"
    r"|(?<![\w./-])(?P<sha>[0-9a-f]{7,40})\b"
)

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
_BEFORE = re.compile(
    rf"\b(?:{'|'.join(_PHRASES_BEFORE)}):? ?"
    r"(?:the |upstream ){0,2}(?:(?:commits?|PRs?|pull request):? )?[\[(`'\"<]?$",
    re.IGNORECASE,
)
_AFTER = re.compile(rf"[\])`'\">]? (?:{'|'.join(_PHRASES_AFTER)})\b", re.IGNORECASE)
_NEXT_IN_LIST = re.compile(r"(?:,? and|,| &| \+)? ?(?:commit )?|\]\(")
_PHRASE_CHARACTERS = 100


class Reference(Struct, frozen=True):
    """How a message names a commit. Just one field is set."""

    sha: str = ""
    pr: int = 0
    subject: str = ""


def fixed_by(commit: Commit, project: str | None) -> Iterator[Reference]:
    """What a commit says that it fixes or reverts. `project` is upstream's OWNER/NAME, where known."""
    text = " ".join(commit.message.split())  # A phrase may be wrapped over two lines.
    end_of_last = None
    for found in _REFERENCE.finditer(text):
        start, end = found.span()
        continues_list = end_of_last is not None and _NEXT_IN_LIST.fullmatch(text, end_of_last, start)
        if not (
            continues_list or _BEFORE.search(text, max(0, start - _PHRASE_CHARACTERS), start) or _AFTER.match(text, end)
        ):
            continue
        end_of_last = end
        named_project = found["project"] or found["linked_project"]
        if named_project and project and named_project.lower() != project.lower():
            continue
        if number := found["pr"] or found["linked_pr"]:
            yield Reference(pr=int(number))
        else:
            yield Reference(sha=found["sha"] or found["linked_sha"])
    if end_of_last is None and (title := reverted_title(commit)):
        yield Reference(subject=title)


class FollowUps:
    """The follow-ups among upstream's commits since the merge base, of any commit."""

    def __init__(self, upstream: UpstreamIndex, project: str | None, reverts: Mapping[str, Commit]) -> None:
        self._upstream = upstream
        self._reverts = reverts
        self._by_name: dict[str | int, list[tuple[Reference, Commit]]] = {}
        #: Every reference, with the commit that makes it.
        self.references = [
            (reference, commit)
            for merge in upstream.gap
            for commit in (*upstream.parts_of(merge), merge)
            for reference in fixed_by(commit, project)
        ]
        for reference, commit in self.references:
            name = reference.pr or reference.sha[:7] or without_numbers(reference.subject)
            self._by_name.setdefault(name, []).append((reference, commit))

    def of(self, commit: Commit) -> tuple[Commit, ...]:
        """First-parent commits, oldest first. A fix that upstream took back again is none."""
        upstream = self._upstream
        merge = upstream.merge_of(commit)
        found: dict[str, Commit] = {}
        for fixed in (commit, *upstream.parts_of(commit)):
            fixes = list(self._naming(fixed))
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

    def _naming(self, commit: Commit) -> Iterator[Commit]:
        for name in (commit.pr, commit.sha[:7], without_numbers(commit.subject)):
            for reference, fix in self._by_name.get(name or 0, ()):
                if commit.sha.startswith(reference.sha) and commit.subject.startswith(reference.subject):
                    yield fix
