"""Proposes a resolution for each conflicted file whose every conflict a rule explains."""

import re

from reactor import limits
from reactor.git.history import changed_lines
from reactor.git.merge import BOTH_CHANGED
from reactor.git.repo import Repo
from reactor.git.runner import decode, encode
from reactor.memo import remembered
from reactor.model import Blob, Conflict, Merge
from reactor.render.text import some
from reactor.resolve.checking import is_protected
from reactor.resolve.doubts import Texts, doubt_about
from reactor.resolve.regions import Edit, Items, apply, regions
from reactor.resolve.resolution import Resolution, ResolvedBy
from reactor.resolve.rules import Settled, settle


def resolve_automatically(repo: Repo, merge: Merge) -> tuple[Resolution, ...]:
    return tuple(filter(None, (resolve_file(repo, conflict) for conflict in merge.conflicts)))


def size_complaint(repo: Repo, merge: Merge) -> str | None:
    paths = [conflict.path for conflict in merge.conflicts if _too_large(repo, conflict)]
    limit = f"{limits.CONFLICTED_FILE_BYTES // limits.MIB} MiB"
    return f"No resolution was tried for {some(paths)}: the limit for a conflicted file is {limit}." if paths else None


def _too_large(repo: Repo, conflict: Conflict) -> bool:
    blobs = filter(None, (conflict.base, conflict.ours, conflict.theirs))
    return any(repo.size(blob) > limits.CONFLICTED_FILE_BYTES for blob in blobs)


@remembered
def resolve_file(repo: Repo, conflict: Conflict) -> Resolution | None:
    if conflict.three_files is None or conflict.kind != BOTH_CHANGED or _too_large(repo, conflict):
        return None
    if is_protected(conflict.path, had_conflict=True):
        return None
    base, ours, theirs = conflict.three_files
    texts = Texts(*(_lines(repo, blob) for blob in (base, ours, theirs)))

    def edits(blob: Blob, lines: Items) -> list[Edit]:
        return [Edit(*old, lines[new[0] : new[1]]) for old, new in changed_lines(repo, base, blob)]

    our_edits, their_edits = edits(ours, texts.ours), edits(theirs, texts.theirs)
    # git gives no hunks for what it takes to be binary.
    if not our_edits or not their_edits:
        return None
    merged: list[Edit] = []
    settled: list[Settled] = []
    for region in regions(texts.base, our_edits, their_edits):
        if not (region.our_edits and region.their_edits) or region.ours == region.theirs:
            merged += region.our_edits or region.their_edits
        elif found := settle(conflict.path, region):
            merged.append(Edit(region.start, region.end, found.lines))
            settled.append(found)
        else:
            return None
    result = apply(texts.base, merged, 0, len(texts.base))
    if doubt_about(conflict.path, texts, result):
        return None
    actions = "; ".join(dict.fromkeys(each.action for each in settled)) or "Applied both sides' edits"
    reasons = "; ".join(dict.fromkeys(each.reason for each in settled)) or "another diff keeps them apart"
    blob = Blob(theirs.mode if ours.mode == base.mode else ours.mode, repo.write_blob(encode("".join(result))))
    return Resolution(conflict.path, blob, ResolvedBy.RULES, f"{actions}.", f"{reasons[0].upper()}{reasons[1:]}.")


def _lines(repo: Repo, blob: Blob) -> Items:
    return tuple(re.findall(r"[^\n]*\n|[^\n]+", decode(repo.content(blob))))
