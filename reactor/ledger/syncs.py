"""Finds a squashed sync: one commit of the fork that holds a whole run of upstream's commits."""

from collections import Counter
from collections.abc import Iterator, Sequence

from reactor.ledger.contents import Contents, Lines, Presence, common, size
from reactor.ledger.entry import Claim, Kind
from reactor.ledger.patches import Finding
from reactor.model import Commit

# So many commits in a row may touch a file that the sync does not, because upstream undid that again.
_LONGEST_BREAK = 5


def squashed_syncs(originals: Sequence[Commit], own: Sequence[Commit], contents: Contents) -> Iterator[Finding]:
    """`originals` are the first-parent commits that nothing else explains, oldest first."""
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
                for claim in _held(commit, _best_run(commit, near, contents), contents):
                    yield commit, claim


def _stretches(positions: Sequence[int]) -> list[list[int]]:
    stretches: list[list[int]] = []
    for position in positions:
        if not stretches or position - stretches[-1][-1] > _LONGEST_BREAK + 1:
            stretches.append([])
        stretches[-1].append(position)
    return stretches


def _shares_lines(commit: Commit, originals: Sequence[Commit], contents: Contents) -> bool:
    """With two of them at least. This turns most commits away after a file or two."""
    sharing = 0
    for original in originals:
        ours = contents.fork_lines(commit, contents.taken_paths(original))
        sharing += common(contents.upstream_lines(original), ours) > 0
        if sharing == 2:
            return True
    return False


def _best_run(commit: Commit, near: Sequence[Commit], contents: Contents) -> Sequence[Commit]:
    """The run whose lines together differ least from the commit's."""
    lacking = Lines()
    lacking.subtract(contents.fork_lines(commit, contents.paths(commit)))
    sizes = _sizes_after(lacking.copy(), near, contents)
    run = near[: sizes.index(min(sizes))]
    sizes = _sizes_after(lacking, run[::-1], contents)
    # Of two starts that fit as well, the earlier: what lies between was made and undone before the sync's end.
    return run[sizes[::-1].index(min(sizes)) :]


def _sizes_after(lacking: Lines, originals: Sequence[Commit], contents: Contents) -> list[int]:
    """The size of the difference with none of the commits added to it, then with one, and so on."""
    sizes = [size(lacking)]
    for original in originals:
        growth = 0
        for line, count in contents.upstream_lines(original).items():
            growth += abs(lacking[line] + count) - abs(lacking[line])
            lacking[line] += count
        sizes.append(sizes[-1] + growth)
    return sizes


def _held(commit: Commit, run: Sequence[Commit], contents: Contents) -> list[Claim]:
    unsettled = contents.unsettled_paths(commit.tree, run[0], run[-1]) if len(run) > 1 else None
    if unsettled is None:
        return []
    changed, conflicted = unsettled
    lacking = Lines()
    for original in run:
        lacking.update(contents.upstream_lines(original))
    lacking.subtract(contents.fork_lines(commit, contents.paths(commit)))
    claims = []
    for original in run:
        paths = contents.taken_paths(original).keys()
        lines = contents.upstream_lines(original)
        is_settled = paths.isdisjoint(changed | conflicted)
        if not is_settled:
            # The sync may have left it out, or a person settled its conflict in their own words.
            presence = contents.presence(commit.tree, original)
            is_untouched = paths.isdisjoint(contents.paths(commit)) or common(lines, lacking) == size(lines)
            if presence == Presence.ABSENT or (presence == Presence.UNCLEAR and is_untouched and paths & changed):
                continue
            if presence == Presence.UNCLEAR and paths.isdisjoint(contents.paths(commit)):
                continue
            is_settled = presence == Presence.PRESENT or not common(lines, lacking)
        claims.append(Claim(original.sha, "landed", Kind.PATCH_ID, sure=is_settled, detail="sync"))
    return claims if 2 * sum(claim.sure for claim in claims) >= len(run) and len(claims) > 1 else []
