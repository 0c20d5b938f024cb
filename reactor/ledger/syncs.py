"""Finds a squashed sync: one commit of the fork that holds a whole run of upstream's commits."""

from collections import Counter
from collections.abc import Iterator, Sequence

from reactor.ledger.contents import Contents, Presence
from reactor.ledger.entry import Claim, Kind
from reactor.ledger.lines import Lines, common, opposes, size, telling
from reactor.ledger.patches import Finding
from reactor.model import Commit, State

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
    """With two of them at least, and with one in what it adds. This turns most commits away after a file or two."""
    sharing, has_new_lines = 0, False
    for original in originals:
        ours, theirs = contents.fork_lines(commit, contents.taken_paths(original)), contents.upstream_lines(original)
        sharing += common(theirs, ours) > 0
        has_new_lines = has_new_lines or common(telling(theirs), ours) > 0
        if sharing >= 2 and has_new_lines:
            return True
    return False


def _best_run(commit: Commit, near: Sequence[Commit], contents: Contents) -> Sequence[Commit]:
    """The run that explains most of the commit's lines, and brings the fewest others."""
    ours = contents.fork_lines(commit, contents.paths(commit))
    misfits = _misfits(ours, near, contents)
    run = near[: misfits.index(min(misfits))]
    misfits = _misfits(ours, run[::-1], contents)
    # Of two starts that fit as well, the earlier: what lies between was made and undone before the sync's end.
    return run[misfits[::-1].index(min(misfits)) :]


def _misfits(ours: Lines, originals: Sequence[Commit], contents: Contents) -> list[tuple[int, int]]:
    """For none of the commits, then one, and so on: how many of our lines they get wrong, and how many others."""
    together = Lines()
    misfits = [(size(ours), 0)]
    for original in originals:
        unexplained, extra = misfits[-1]
        for line, count in contents.upstream_lines(original).items():
            growth = abs(together[line] + count - ours[line]) - abs(together[line] - ours[line])
            together[line] += count
            if line in ours:
                unexplained += growth
            else:
                extra += growth
        misfits.append((unexplained, extra))
    return misfits


def _held(commit: Commit, run: Sequence[Commit], contents: Contents) -> list[Claim]:
    """The commits of the run that the fork's commit holds. None, unless it certainly holds half of them."""
    unsettled = contents.unsettled_paths(commit.tree, run[0], run[-1]) if len(run) > 1 else None
    if unsettled is None:
        return []
    changed, conflicted = unsettled
    reworked = conflicted.intersection(contents.paths(commit))
    ours = contents.fork_lines(commit, contents.paths(commit))
    together = Lines()
    for original in run:
        together.update(contents.upstream_lines(original))

    claims: list[Claim] = []
    # What the later commits that are certainly held do, and the others. Going backwards fills these in.
    held, doubtful = Lines(), Lines()
    for original in reversed(run):
        paths, lines = contents.taken_paths(original).keys(), contents.upstream_lines(original)
        is_settled = paths.isdisjoint(changed | conflicted)
        presence = Presence.PRESENT if is_settled else contents.presence(commit.tree, original)
        is_sure = presence == Presence.PRESENT
        if presence == Presence.UNCLEAR:
            # Then its new lines have to be there, or to have been rewritten by a commit that is.
            added = +lines
            surviving = added & together
            is_traced = bool(surviving) or opposes(added, held)
            is_sure = is_traced and not surviving - (+ours) and not opposes(added, doubtful)
        # Before a commit that it holds, a sync may have settled a conflict in its own words.
        may_be_reworked = presence == Presence.UNCLEAR and bool(claims) and not reworked.isdisjoint(paths)
        if is_sure or may_be_reworked:
            claims.append(Claim(original.sha, State.LANDED, Kind.PATCH_ID, sure=is_sure, detail="sync"))
        (held if is_sure else doubtful).update(lines)
    if 2 * sum(claim.sure for claim in claims) < len(run):
        return []
    by_sha = {original.sha: original for original in run}
    claims = [claim for claim in claims if claim.sure or contents.edits_the_place(commit, by_sha[claim.sha])]
    return claims[::-1] if len(claims) > 1 else []
