"""Finds picks that name nothing: by their patches, by their lines, and by their subjects."""

import re
from collections.abc import Callable, Iterator, Sequence

from reactor.ledger.contents import Contents, Presence
from reactor.ledger.entry import Claim, Kind
from reactor.ledger.lines import common, size, telling
from reactor.ledger.references import reference_in, references_in
from reactor.ledger.upstream import UpstreamIndex, without_numbers
from reactor.model import Commit, State

#: A commit of the fork, and what was found in it.
Finding = tuple[Commit, Claim]

# What projects put before a subject that they keep: `[3.12] `, `release-23.1: `, `UPSTREAM: `.
_PREFIX = re.compile(r"\[[^\]]{1,40}\] ?|[\w./-]{1,30}: ")
_MOST_PREFIXES = 4
_NUMBER = re.compile(r"#(\d{1,9})\b")
_HASH_START = re.compile(r"commit ([0-9a-f]{7})")
_CHANGE_ID = re.compile(r"^Change-Id: (I[0-9a-f]{40})$", re.MULTILINE)
# A shorter subject, such as "Fix typo", is written again and again.
_WORDS_OF_A_TELLING_SUBJECT = 3
_SHARE_OF_LINES = 0.8


def with_the_same_files(originals: Sequence[Commit], own: Sequence[Commit], contents: Contents) -> list[Commit]:
    """Only these can have the same patch, and files are far cheaper to list."""
    files = {commit.sha: tuple(contents.paths(commit)) for commit in (*originals, *own)}
    shared = {files[commit.sha] for commit in originals} & {files[commit.sha] for commit in own}
    return [commit for commit in (*originals, *own) if files[commit.sha] in shared]


def same_patches(originals: Sequence[Commit], own: Sequence[Commit], contents: Contents) -> Iterator[Finding]:
    """The fork's commits that repeat one of upstream's, in the same place. Both lists are oldest first."""
    ids = contents.patch_ids(with_the_same_files(originals, own, contents))
    waiting: dict[str, list[Commit]] = {}
    for original in originals:
        if original.sha in ids:
            waiting.setdefault(ids[original.sha], []).append(original)
    matched: set[str] = set()
    for commit in own:
        # Upstream may have landed one patch twice, with a revert between. One pick accounts for one of them.
        twins = waiting.get(ids.get(commit.sha, ""), [])
        for twin in sorted(twins, key=lambda twin: (twin.subject != commit.subject, twin.sha in matched)):
            # A patch id ignores line numbers, so it is the same for one edit in two functions that look alike.
            is_identical = contents.are_same(contents.paths(twin), commit.sha, twin.sha)
            presence = Presence.PRESENT if is_identical else contents.presence(commit.tree, twin)
            if presence == Presence.ABSENT or (
                presence == Presence.UNCLEAR and not contents.edits_the_place(commit, twin)
            ):
                continue
            matched.add(twin.sha)
            yield commit, Claim(twin.sha, State.LANDED, Kind.PATCH_ID, sure=presence == Presence.PRESENT)
            break


def mentioned_patches(
    originals: Sequence[Commit], own: Sequence[Commit], upstream: UpstreamIndex, contents: Contents
) -> Iterator[Finding]:
    """Picks that a message names only in its prose, where the commit does make the change."""
    wanted = {original.sha for original in originals}
    names = {name for original in originals for name in (str(original.pr), original.sha[:7])}
    naming = [
        commit
        for commit in own
        if not names.isdisjoint([*_NUMBER.findall(commit.message), *_HASH_START.findall(commit.message)])
    ]
    contents.load_paths_ahead(naming)
    for commit in naming:
        references = {reference_in(found, upstream.project) for found in references_in(commit.message)}
        named = {original.sha for reference in references if reference for original in upstream.named_by(reference)}
        for sha in sorted(named & wanted):
            original = upstream.by_sha[sha]
            paths = contents.taken_paths(original)
            if not set(contents.paths(commit)).issuperset(paths):
                continue
            lines = telling(contents.upstream_lines(original))
            if not lines or common(lines, contents.fork_lines(commit, paths)) < _SHARE_OF_LINES * size(lines):
                continue
            presence = contents.presence(commit.tree, original)
            # Any edit of a line removes it, so only new lines speak for a pick that conflicts.
            if presence == Presence.PRESENT or (
                presence == Presence.UNCLEAR and +lines and contents.edits_the_place(commit, original)
            ):
                yield (
                    commit,
                    Claim(sha, State.LANDED, Kind.PATCH_ID, sure=presence == Presence.PRESENT, detail="mentioned"),
                )


def same_change_ids(originals: Sequence[Commit], own: Sequence[Commit]) -> Iterator[Finding]:
    """Gerrit gives a change one id on every branch."""
    by_id = {change_id: original for original in originals for change_id in _change_ids(original)}
    for commit in own if by_id else ():
        for change_id in _change_ids(commit):
            if change_id in by_id:
                yield commit, Claim(by_id[change_id].sha, State.LANDED, Kind.CHERRY_PICK, detail="change-id")


def same_subjects(
    originals: Sequence[Commit],
    own: Sequence[Commit],
    upstream: UpstreamIndex,
    contents: Contents,
    *,
    is_routine: Callable[[str], bool],
) -> Iterator[Finding]:
    """Adapted picks that keep upstream's subject. This is likeness alone, so none is sure."""
    wanted = {original.sha for original in originals}
    for commit in own:
        namesakes = next(filter(None, map(upstream.with_subject, _kept_subjects(commit.subject))), [])
        # git's cherry-pick keeps the author and the date, which tells one "Fix a typo" from another.
        namesakes = [original for original in namesakes if _same_authorship(commit, original)] or namesakes
        is_alone = len({upstream.merge_of(original).sha for original in namesakes}) == 1
        # A true merge may have the title of one of its commits.
        ours = set(contents.paths(commit))
        for original in sorted(namesakes, key=lambda original: len(ours ^ contents.taken_paths(original).keys())):
            if original.sha not in wanted:
                continue
            title = without_numbers(original.subject)
            is_telling = is_alone and len(title.split()) >= _WORDS_OF_A_TELLING_SUBJECT and not is_routine(title)
            if _is_adapted_from(commit, original, contents, is_telling=is_telling):
                yield commit, Claim(original.sha, State.LANDED, Kind.TITLE, sure=False, detail="same-subject")
                break


def _change_ids(commit: Commit) -> list[str]:
    return _CHANGE_ID.findall(commit.message) if "\nChange-Id: " in commit.message else []


def _kept_subjects(subject: str) -> Iterator[str]:
    for _ in range(_MOST_PREFIXES):
        yield subject
        prefix = _PREFIX.match(subject)
        if not prefix:
            return
        subject = subject[prefix.end() :]


def _same_authorship(commit: Commit, original: Commit) -> bool:
    """A pick is committed after it was written. A script can write two commits in one second."""
    is_same = (commit.author_email, commit.author_date) == (original.author_email, original.author_date)
    return is_same and not commit.author_date.startswith(f"{commit.committed} ")


def _is_adapted_from(commit: Commit, original: Commit, contents: Contents, *, is_telling: bool) -> bool:
    """The less the subject tells, the more the change has to."""
    ours, theirs = contents.paths(commit), contents.taken_paths(original)
    keeps_number = original.pr is not None and original.subject in commit.subject
    is_kept_whole = (keeps_number and is_telling) or _same_authorship(commit, original)
    if not contents.share_a_file(commit, original):
        return keeps_number and is_kept_whole
    lines, our_lines = contents.upstream_lines(original), contents.fork_lines(commit, theirs)
    shared = common(+lines, our_lines)
    if not (is_kept_whole or is_telling or keeps_number or common(lines, our_lines)):
        return False
    presence = contents.presence(commit.tree, original)
    if presence == Presence.PRESENT:
        return True
    if not (is_kept_whole or is_telling or keeps_number or 2 * shared > size(+lines)):
        return False
    if presence == Presence.UNCLEAR:
        return is_kept_whole or 0 < shared < size(+lines) or contents.edits_the_place(commit, original)
    # Picking it would still change something. With all its lines, the commit changed a place that looks alike.
    is_part = common(telling(lines), our_lines) > 0 and not set(ours).issuperset(theirs)
    return common(lines, our_lines) < size(lines) and (is_kept_whole or is_part)
