"""Finds the later upstream commits that say they fix or revert an earlier one."""

import re
from collections.abc import Iterator, Mapping

from reactor.ledger.references import NEXT_IN_LIST, Reference, reference_in, references_in
from reactor.ledger.reverts import reapplied_title, reverted_title
from reactor.ledger.upstream import UpstreamIndex, without_numbers
from reactor.model import Commit, pr_in_subject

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


def fixed_by(commit: Commit, project: str | None) -> Iterator[Reference]:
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
    """The follow-ups among upstream's commits since the merge base, of any commit."""

    def __init__(self, upstream: UpstreamIndex, reverts: Mapping[str, Commit]) -> None:
        self._upstream = upstream
        self._reverts = reverts
        self._by_name: dict[str | int, list[tuple[Reference, Commit]]] = {}
        self._found: dict[str, tuple[Commit, ...]] = {}
        #: Every reference, with the commit that makes it.
        self.references = [
            (reference, commit)
            for merge in upstream.gap
            for commit in (*upstream.parts_of(merge), merge)
            for reference in fixed_by(commit, upstream.project)
        ]
        for reference, commit in self.references:
            name = reference.pr or reference.sha[:7] or without_numbers(reference.subject)
            self._by_name.setdefault(name, []).append((reference, commit))

    def of(self, commit: Commit) -> tuple[Commit, ...]:
        """First-parent commits, oldest first. A fix that upstream took back again is none."""
        if commit.sha not in self._found:
            self._found[commit.sha] = self._find(commit)
        return self._found[commit.sha]

    def _find(self, commit: Commit) -> tuple[Commit, ...]:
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
        subject = commit.subject
        for name in (pr_in_subject(subject), commit.sha[:7], without_numbers(subject)):
            for reference, fix in self._by_name.get(name or 0, ()):
                if commit.sha.startswith(reference.sha) and subject.startswith(reference.subject):
                    yield fix
