"""Searches the fork's commits for the picks that no message claims. This is the costly evidence, so it comes last."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from posixpath import basename

from msgspec.structs import replace

from reactor.ledger.contents import Contents, NetLines, common, distinctive_lines, size
from reactor.ledger.entry import Claim, Detail, FoundPick, Kind, Standing
from reactor.ledger.histories import Histories
from reactor.ledger.upstream import UpstreamIndex, reference_in, references_in, without_numbers
from reactor.ledger.verify import Holding, Verifier, as_found
from reactor.model import Commit, CommitId, State

# What projects put before a subject that they keep: `[3.12] `, `release-23.1: `, `UPSTREAM: `.
_PREFIX = re.compile(r"\[[^\]]{1,40}\] ?|[\w./-]{1,30}: ")
_MOST_PREFIXES = 4
_NUMBER = re.compile(r"#(\d{1,9})\b")
_HASH_START = re.compile(r"commit ([0-9a-f]{7})")
_CHANGE_ID = re.compile(r"^Change-Id: (I[0-9a-f]{40})$", re.MULTILINE)
# A shorter subject, such as "Fix typo", is used for many different changes.
_WORDS_OF_A_DISTINCTIVE_SUBJECT = 3
_SHARE_OF_LINES = 0.8

# So many commits in a row may touch a file that the sync does not, because upstream undid that again.
_LONGEST_BREAK = 5


def unnamed_picks(
    histories: Histories,
    claims: Mapping[CommitId, Sequence[Claim]],
    standings: Mapping[CommitId, Standing],
    contents: Contents,
    verifier: Verifier,
) -> list[FoundPick]:
    """Runs the searches from the surest to the weakest, each among the commits that are still unexplained."""
    upstream = histories.upstream
    ordinary = [commit for commit in histories.own if len(commit.parents) == 1]
    search = _Search(upstream, standings, silent=[commit for commit in ordinary if not claims[commit.sha]])
    if not search.unexplained or not ordinary:
        return []
    contents.load_paths([*search.unexplained, *search.silent])
    search.add(_same_patches(search.unexplained, search.silent, contents, verifier))
    search.add(_same_change_ids(search.unexplained, search.silent, verifier))
    unexplained = {commit.sha for commit in search.unexplained}
    in_order = [commit for commit in upstream.gap if commit.sha in unexplained]
    search.add(_squashed_syncs(in_order, search.silent, contents, verifier))
    search.add(_same_subjects(search.unexplained, search.silent, upstream, contents, verifier, histories.is_routine))
    search.add(_mentioned_patches(search.unexplained, ordinary, upstream, contents, verifier))
    return [
        (commit, claim)
        for commit, claim in search.findings
        if not any(made.sha == claim.sha and made.is_pick for made in claims[commit.sha])
    ]


class _Search:
    """Keeps track of which commits, on either side, the searches so far have not paired."""

    def __init__(self, upstream: UpstreamIndex, standings: Mapping[CommitId, Standing], silent: list[Commit]) -> None:
        self._upstream = upstream
        self._standings = standings
        #: Upstream's commits that have not landed, and the fork's that claim nothing.
        self.unexplained = [c for c in upstream.by_sha.values() if len(c.parents) < 2 or upstream.merge_of(c) == c]
        self.silent = silent
        self.findings: list[FoundPick] = []
        self._explain(sha for sha, standing in standings.items() if standing.state == State.LANDED)

    def add(self, findings: Iterable[FoundPick]) -> None:
        new = list(findings)
        self.findings += new
        speaking = {commit.sha for commit, _ in new}
        self.silent = [commit for commit in self.silent if commit.sha not in speaking]
        # What was backed out may have been picked once more, later.
        shas = (claim.sha for _, claim in new)
        self._explain(sha for sha in shas if self._standings.get(sha, Standing()).state != State.REVERTED)

    def _explain(self, shas: Iterable[CommitId]) -> None:
        originals = [self._upstream.by_sha[sha] for sha in shas]
        explained = {commit.sha for original in originals for commit in (original, *self._upstream.parts_of(original))}
        self.unexplained = [commit for commit in self.unexplained if commit.sha not in explained]


def _with_the_same_files(originals: Sequence[Commit], own: Sequence[Commit], contents: Contents) -> list[Commit]:
    """The commits that change the same files as one on the other side. Only those can have the same patch."""
    files = {commit.sha: tuple(contents.paths(commit)) for commit in (*originals, *own)}
    shared = {files[commit.sha] for commit in originals} & {files[commit.sha] for commit in own}
    return [commit for commit in (*originals, *own) if files[commit.sha] in shared]


def _same_patches(
    originals: Sequence[Commit], own: Sequence[Commit], contents: Contents, verifier: Verifier
) -> Iterator[FoundPick]:
    """The fork's commits that repeat one of upstream's, in the same place. Both lists are oldest first."""
    ids = contents.patch_ids(_with_the_same_files(originals, own, contents))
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
            holding = verifier.holding(commit, twin)
            if holding.is_brought and not holding.missing:
                matched.add(twin.sha)
                yield commit, as_found(Claim(twin.sha, State.LANDED, Kind.PATCH_ID), holding, commit)
                break


def _mentioned_patches(
    originals: Sequence[Commit], own: Sequence[Commit], upstream: UpstreamIndex, contents: Contents, verifier: Verifier
) -> Iterator[FoundPick]:
    """Picks that a message names only in its prose, where the commit does make the change."""
    wanted = {original.sha for original in originals}
    names = {name for original in originals for name in (str(original.pr), original.sha[:7])}
    naming = [
        commit
        for commit in own
        if not names.isdisjoint([*_NUMBER.findall(commit.message), *_HASH_START.findall(commit.message)])
    ]
    contents.load_paths(naming)
    for commit in naming:
        references = {reference_in(found, upstream.project) for found in references_in(commit.message)}
        named = {original.sha for reference in references if reference for original in upstream.named_by(reference)}
        for sha in sorted(named & wanted):
            original = upstream.by_sha[sha]
            paths = contents.taken_paths(original)
            if not set(contents.paths(commit)).issuperset(paths):
                continue
            lines = distinctive_lines(contents.upstream_lines(original))
            if not lines or common(lines, contents.fork_lines(commit, paths)) < _SHARE_OF_LINES * size(lines):
                continue
            holding = verifier.holding(commit, original)
            if holding.is_brought and holding.is_mostly_literal:
                yield (
                    commit,
                    as_found(Claim(sha, State.LANDED, Kind.PATCH_ID, detail=Detail.MENTIONED), holding, commit),
                )


def _same_change_ids(originals: Sequence[Commit], own: Sequence[Commit], verifier: Verifier) -> Iterator[FoundPick]:
    """The fork's commits with the Change-Id of one of upstream's. Gerrit keeps that id on every branch."""
    by_id = {change_id: original for original in originals for change_id in _change_ids(original)}
    for commit in own if by_id else ():
        named = [by_id[change_id].sha for change_id in _change_ids(commit) if change_id in by_id]
        claims = [Claim(sha, State.LANDED, Kind.CHERRY_PICK, detail=Detail.CHANGE_ID) for sha in named]
        for claim in verifier.verified(commit, claims) if claims else ():
            yield commit, claim


def _same_subjects(
    originals: Sequence[Commit],
    own: Sequence[Commit],
    upstream: UpstreamIndex,
    contents: Contents,
    verifier: Verifier,
    is_routine: Callable[[str], bool],
) -> Iterator[FoundPick]:
    """Picks that keep upstream's subject. Only some of upstream's own lines make such a one sure."""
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
            is_distinctive = (
                is_alone and len(title.split()) >= _WORDS_OF_A_DISTINCTIVE_SUBJECT and not is_routine(title)
            )
            keeps_number = original.pr is not None and original.subject in commit.subject
            is_kept_whole = (keeps_number and is_distinctive) or _same_authorship(commit, original)
            if not is_kept_whole and set(map(basename, ours)).isdisjoint(map(basename, contents.taken_paths(original))):
                continue
            holding = verifier.holding(commit, original)
            is_named = is_kept_whole or is_distinctive or keeps_number
            may_be_resolved = is_kept_whole and holding.unclear and not holding.missing
            if may_be_resolved or (holding.is_brought and (is_named or holding.is_mostly_literal)):
                claim = Claim(original.sha, State.LANDED, Kind.TITLE, detail=Detail.SAME_SUBJECT)
                yield commit, _unnamed(claim, holding, commit)
                break


def _unnamed(claim: Claim, holding: Holding, commit: Commit) -> Claim:
    """As `as_found`, where the commit does not say that it picks: another change of the place may be its own."""
    if holding.is_whole and holding.adapted and not holding.literal:
        return replace(claim, sure=False, reason=f"{commit.sha[:12]} changes the same place in another way")
    return as_found(claim, holding, commit)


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
    """Whether the commit kept the original's author and date, as `git cherry-pick` does.

    A pick is committed after it was written, which tells it from two commits that a script wrote in one second.
    """
    is_same = (commit.author_email, commit.author_date) == (original.author_email, original.author_date)
    return is_same and not commit.author_date.startswith(f"{commit.committed} ")


def _squashed_syncs(
    originals: Sequence[Commit], own: Sequence[Commit], contents: Contents, verifier: Verifier
) -> Iterator[FoundPick]:
    """Finds the fork's commits that each hold a whole run of upstream's, squashed.

    `originals` are the first-parent commits that nothing else explains, oldest first.
    """
    writers: dict[str, list[int]] = {}
    for position, original in enumerate(originals):
        for path in contents.taken_paths(original):
            writers.setdefault(path, []).append(position)
    for commit in own:
        paths = contents.paths(commit)
        touched = Counter(position for path in paths for position in writers.get(path, ()))
        inside = sorted(n for n, count in touched.items() if count == len(contents.taken_paths(originals[n])))
        for stretch in _stretches(inside):
            covered = {path for position in stretch for path in contents.taken_paths(originals[position])}
            if len(stretch) < 2 or 2 * len(covered) < len(paths):
                continue
            near = originals[max(0, stretch[0] - _LONGEST_BREAK) : stretch[-1] + 1 + _LONGEST_BREAK]
            if _shares_lines(commit, [originals[position] for position in stretch], contents):
                for claim in _held_by_sync(commit, _best_run(commit, near, contents), verifier):
                    yield commit, claim


def _stretches(positions: Sequence[int]) -> list[list[int]]:
    stretches: list[list[int]] = []
    for position in positions:
        if not stretches or position - stretches[-1][-1] > _LONGEST_BREAK + 1:
            stretches.append([])
        stretches[-1].append(position)
    return stretches


def _shares_lines(commit: Commit, originals: Sequence[Commit], contents: Contents) -> bool:
    """Whether the commit shares lines with two of the originals, and new lines with one.

    This rules out most commits after reading a file or two.
    """
    sharing, has_new_lines = 0, False
    for original in originals:
        ours, theirs = contents.fork_lines(commit, contents.taken_paths(original)), contents.upstream_lines(original)
        sharing += common(theirs, ours) > 0
        has_new_lines = has_new_lines or common(distinctive_lines(theirs), ours) > 0
        if sharing >= 2 and has_new_lines:
            return True
    return False


def _best_run(commit: Commit, near: Sequence[Commit], contents: Contents) -> Sequence[Commit]:
    """The run that explains most of the commit's lines, and brings the fewest others."""
    ours = contents.fork_lines(commit)
    mismatches = _mismatches(ours, near, contents)
    run = near[: mismatches.index(min(mismatches))]
    mismatches = _mismatches(ours, run[::-1], contents)
    # Of two starts that fit as well, the earlier: what lies between was made and undone before the sync's end.
    return run[mismatches[::-1].index(min(mismatches)) :]


def _mismatches(ours: NetLines, originals: Sequence[Commit], contents: Contents) -> list[tuple[int, int]]:
    """For each number of commits from 0 up: how many of our lines they miss, and how many others they bring."""
    together = NetLines()
    mismatches = [(size(ours), 0)]
    for original in originals:
        unexplained, extra = mismatches[-1]
        for line, count in contents.upstream_lines(original).items():
            growth = abs(together[line] + count - ours[line]) - abs(together[line] - ours[line])
            together[line] += count
            if line in ours:
                unexplained += growth
            else:
                extra += growth
        mismatches.append((unexplained, extra))
    return mismatches


def _held_by_sync(commit: Commit, run: Sequence[Commit], verifier: Verifier) -> list[Claim]:
    """The commits of the run that the fork's commit holds. There are none unless it has most of their parts."""
    holdings = verifier.holdings(commit, run) if len(run) > 1 else {}
    claims = [
        _unnamed(Claim(original.sha, State.LANDED, Kind.PATCH_ID, detail=Detail.SYNC), holding, commit)
        for original in run
        if (holding := holdings.get(original.sha)) and (holding.is_whole or holding.is_brought)
    ]
    # A sync may settle a conflict in its own words, but only before a commit that it does hold.
    while claims and not holdings[claims[-1].sha].literal:
        claims.pop()
    held = [holdings[claim.sha] for claim in claims]
    is_mostly_literal = sum(each.literal - each.adapted - len(each.lacking) for each in held) > 0
    return claims if len(claims) > 1 and 2 * len(claims) >= len(run) and is_mostly_literal else []
