"""Resolves each conflicted file whose every conflict a rule explains, if the whole result passes some sanity checks.

Files run to hundreds of kilobytes, so each check looks at the changed lines first, and at the rest only if it must.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from itertools import pairwise

from msgspec import Struct

from reactor import limits
from reactor.git.merge import BOTH_CHANGED
from reactor.git.repo import Repo
from reactor.git.runner import decode, encode
from reactor.model import Blob, Conflict, Merge
from reactor.render.text import some
from reactor.resolve.checking import is_protected
from reactor.resolve.markers import split_lines
from reactor.resolve.resolution import Resolution, ResolvedBy
from reactor.resolve.rules import FileKind, Items, MergedRegion, Splice, apply, propose, regions
from reactor.source.layout import gist, layout_of, uses_crlf, with_crlf
from reactor.source.lexer import bracket_balance, lines_in_long_strings
from reactor.source.names import defined_name, is_import, names_in
from reactor.source.paths import may_serve_tests
from reactor.source.python import NOT_PYTHON, python_faults

# In lines of the base.
_NEAR = 3


def size_complaint(repo: Repo, merge: Merge) -> str | None:
    paths = [conflict.path for conflict in merge.conflicts if _too_large(repo, conflict)]
    limit = f"{limits.CONFLICTED_FILE_BYTES // limits.MIB} MiB"
    return f"No resolution was tried for {some(paths)}: the limit for a conflicted file is {limit}." if paths else None


def _too_large(repo: Repo, conflict: Conflict) -> bool:
    blobs = filter(None, (conflict.base, conflict.ours, conflict.theirs))
    return any(repo.size(blob) > limits.CONFLICTED_FILE_BYTES for blob in blobs)


def resolve_file(repo: Repo, conflict: Conflict) -> Resolution | None:
    if conflict.three_files is None or conflict.kind != BOTH_CHANGED or _too_large(repo, conflict):
        return None
    if is_protected(conflict.path, had_conflict=True):
        return None
    base, ours, theirs = (_Version(repo, blob) for blob in conflict.three_files)
    if base.is_binary or ours.is_binary or theirs.is_binary:
        return None
    merged = _merge_lines(repo, conflict.path, base, ours, theirs)
    if merged is None:
        return None
    lines, proposals = merged
    data = encode("".join(lines))
    # Line ends are merged apart from the lines, as the mode is: the side that changed them decides.
    if theirs.has_crlf if ours.has_crlf == base.has_crlf else ours.has_crlf:
        data = with_crlf(data)

    usual_reason = "a closer comparison than git's merge shows that the two sides' edits do not collide"
    if ours.has_crlf != theirs.has_crlf:
        usual_reason = "only the line ends conflicted"
    actions = "; ".join(dict.fromkeys(each.action for each in proposals)) or "Applied both sides' edits"
    reasons = "; ".join(dict.fromkeys(each.reason for each in proposals)) or usual_reason
    mode = theirs.blob.mode if ours.blob.mode == base.blob.mode else ours.blob.mode
    blob = Blob(mode, repo.write_blob(data))
    return Resolution(conflict.path, blob, ResolvedBy.RULES, f"{actions}.", f"{reasons[0].upper()}{reasons[1:]}.")


class _Version:
    """One side of a conflicted file, or its base, with bare line feeds."""

    def __init__(self, repo: Repo, blob: Blob) -> None:
        data = repo.content(blob)
        self.is_binary = b"\0" in data
        self.has_crlf = uses_crlf(data)
        if self.has_crlf:
            data = data.replace(b"\r\n", b"\n")
            blob = Blob(blob.mode, repo.write_blob(data))
        self.blob = blob
        self.lines = tuple(split_lines(decode(data)))


def _edits(repo: Repo, base: _Version, side: _Version) -> list[Splice]:
    return [Splice(*old, side.lines[new[0] : new[1]]) for old, new in repo.differ.hunks(base.blob, side.blob)]


def _merge_lines(
    repo: Repo, path: str, base: _Version, ours: _Version, theirs: _Version
) -> tuple[Items, list[MergedRegion]] | None:
    """The merged lines, and what the rules proposed for each conflict."""
    our_edits, their_edits = _edits(repo, base, ours), _edits(repo, base, theirs)
    # git gives no hunks for a file that an attribute declares binary.
    if (not our_edits and ours.lines != base.lines) or (not their_edits and theirs.lines != base.lines):
        return None
    texts = ThreeWay(
        base=base.lines, ours=ours.lines, theirs=theirs.lines, our_edits=our_edits, their_edits=their_edits
    )
    kind = FileKind(
        layout=layout_of(path), is_test=may_serve_tests(path), string_lines=lines_in_long_strings(base.lines)
    )
    merged: list[Splice] = []
    proposals: list[MergedRegion] = []
    for region in regions(texts.base, our_edits, their_edits):
        if not (region.our_edits and region.their_edits) or region.ours == region.theirs:
            merged += region.our_edits or region.their_edits
        elif proposal := propose(kind, region):
            merged.append(Splice(region.start, region.end, proposal.lines))
            proposals.append(proposal)
        else:
            return None
    result = apply(texts.base, merged, 0, len(texts.base))
    return (result, proposals) if _is_sane(path, texts, result) else None


class ThreeWay(Struct, frozen=True, kw_only=True):
    """The three versions of a conflicted file, and each side's edits of the base."""

    base: Items
    ours: Items
    theirs: Items
    our_edits: Sequence[Splice]
    their_edits: Sequence[Splice]


def _is_sane(path: str, texts: ThreeWay, result: Items) -> bool:
    return not any(check(path, texts, result) for check in CHECKS)


def joins_lines(path: str, texts: ThreeWay, result: Items) -> bool:
    """Whether one side's last line has no line end, and the other side adds lines after it."""
    return not all(line.endswith("\n") for line in result[:-1])


def unbalances_brackets(path: str, texts: ThreeWay, result: Items) -> bool:
    """Whether both sides open, or both close, the same block."""
    return all(
        bracket_balance(_added(side, result)) != bracket_balance(_added(result, side))
        for side in (texts.ours, texts.theirs)
    )


def _added(old: Items, new: Items) -> list[str]:
    """The lines that `new` has more of than `old`, each with a line end, in no order."""
    before, after = Counter(old), Counter(new)
    return [
        line if line.endswith("\n") else f"{line}\n"
        for line, count in after.items() - before.items()
        for _ in range(count - before[line])
    ]


def breaks_python(path: str, texts: ThreeWay, result: Items) -> bool:
    """Whether the result does not parse, or uses a name that nothing in the fork's file defines."""
    if not path.endswith(".py"):
        return False
    if not _may_have_lost_a_name(texts.ours, result):
        suspects = _faults(_with_stubs(texts.ours, result))
        # Templates of kernels have undefined names on purpose, which each side's changed code then shows too.
        for old, new in ((texts.base, texts.theirs), (result, texts.ours)):
            if suspects:
                suspects -= _faults(_with_stubs(old, new)) - {NOT_PYTHON}
        if not suspects:
            return False
    found = _faults(result)
    for side in (texts.ours, texts.theirs):
        if found:
            found -= _faults(side)
    return bool(found)


def _faults(lines: Items) -> set[str]:
    return set(python_faults(encode("".join(lines))))


def _may_have_lost_a_name(old: Items, new: Items) -> bool:
    """Whether a top-level statement is gone or changed, other than a function or class that is still defined."""
    new_parts = _top_level_parts(new)
    still_defined = {defined_name(part[0]) for part in new_parts} - {None}
    gone = set(_top_level_parts(old)) - set(new_parts)
    return any(not part[0].startswith("@") and defined_name(part[0]) not in still_defined for part in gone)


def _with_stubs(old: Items, new: Items) -> Items:
    """The new module with stubs for its unchanged functions and classes, unless they may define a global."""
    unchanged = set(_top_level_parts(old))
    lines: list[str] = []
    for part in _top_level_parts(new):
        name = defined_name(part[0])
        is_stubbed = name and part in unchanged and " global " not in "".join(part).expandtabs()
        lines += [f"def {name}(): pass\n"] if is_stubbed else part
    return tuple(lines)


def _top_level_parts(lines: Items) -> list[Items]:
    starts = [at for at, line in enumerate(lines) if at == 0 or line[0].isalpha() or line[0] in "_@"]
    return [lines[start:end] for start, end in pairwise([*starts, len(lines)])]


def revives_a_line(path: str, texts: ThreeWay, result: Items) -> bool:
    """Whether upstream adds one more of a line that the fork has rewritten wherever it stood."""
    base, ours, theirs, merged = (
        Counter(map(str.strip, lines)) for lines in (texts.base, texts.ours, texts.theirs, result)
    )
    return any(
        line in base and line not in ours and line in merged and names_in([line.lstrip("/# ")])
        for line in theirs - base
    )


def uses_removed_name(path: str, texts: ThreeWay, result: Items) -> bool:
    """Whether one side got rid of a name, and the other side's new lines still use it."""
    for side in (texts.ours, texts.theirs):
        suspects = names_in(_added(side, texts.base)) & names_in(_added(side, result))
        if suspects and not suspects <= names_in(_added(texts.base, side)) and not suspects <= names_in(side):
            return True
    return False


def repeats_an_addition(path: str, texts: ThreeWay, result: Items) -> bool:
    """Whether both sides add the same definition or block, and it would now be there twice."""
    our_new, their_new = (
        {defined_name(line) or line.strip() for edit in edits for line in edit.new if len(line.strip()) > 3}
        for edits in (texts.our_edits, texts.their_edits)
    )
    if our_new.isdisjoint(their_new):
        return False

    def pieces(lines: Items) -> Counter[object]:
        code = [line.strip() for line in lines if len(line.strip()) > 3]
        blocks = zip(code, code[1:], code[2:], strict=False)
        return Counter([*filter(None, map(defined_name, lines)), *(() if may_serve_tests(path) else blocks)])

    base, ours, theirs, merged = map(pieces, (texts.base, texts.ours, texts.theirs, result))
    return any(merged[piece] > max(ours[piece], theirs[piece]) for piece in ours & theirs if piece not in base)


def doubles_a_line(path: str, texts: ThreeWay, result: Items) -> bool:
    """Whether the target has some of upstream's change at a slightly different place, and would have it twice."""

    def gained(lines: Items) -> Counter[str]:
        return Counter(map(gist, _added(texts.base, lines))) - Counter(map(gist, _added(lines, texts.base)))

    ours, theirs, merged = gained(texts.ours), gained(texts.theirs), gained(result)
    doubled = {line for line in ours & theirs if line and merged[line] > max(ours[line], theirs[line])}
    if not doubled:
        return False
    base = set(map(gist, texts.base))
    for edits, other_edits in ((texts.our_edits, texts.their_edits), (texts.their_edits, texts.our_edits)):
        places = _places_of_additions(other_edits)
        for edit in edits:
            if gist("".join(edit.new)) == gist("".join(texts.base[edit.start : edit.end])):
                continue  # It only breaks lines anew.
            added = [line for line in edit.new if gist(line)]
            twice = [line for line in added if gist(line) in doubled]
            nearby = [line for line in twice if _is_near(edit, places.get(gist(line), ()))]
            # A line that the file had before, such as `return;`, proves something only in company.
            if any(gist(line) not in base for line in nearby) or (nearby and len(nearby) == len(added)):
                return True
            # Far apart, two new functions may share a few lines, and a second import does no harm.
            unusual = [line for line in twice if gist(line) not in base and not is_import(line)]
            if unusual and 2 * len(unusual) >= len(added):
                return True
    return False


def _places_of_additions(edits: Iterable[Splice]) -> dict[str, set[int]]:
    """For each added line, the base's lines at which the edits that add it begin and end."""
    places: dict[str, set[int]] = {}
    for edit in edits:
        for line in edit.new:
            places.setdefault(gist(line), set()).update((edit.start, edit.end))
    return places


def _is_near(edit: Splice, places: Container[int]) -> bool:
    return any(end + offset in places for end in (edit.start, edit.end) for offset in range(-_NEAR, _NEAR + 1))


CHECKS: tuple[Callable[[str, ThreeWay, Items], bool], ...] = (
    joins_lines,
    unbalances_brackets,
    uses_removed_name,
    revives_a_line,
    repeats_an_addition,
    doubles_a_line,
    breaks_python,
)


class RuleCache:
    """Remembers what the rules made of each conflict: the planner and each replay meet the same ones."""

    def __init__(self, repo: Repo, *, is_enabled: bool) -> None:
        """`is_enabled` is the setting resolver.builtin."""
        self.is_enabled = is_enabled
        self._repo = repo
        self._known: dict[Conflict, Resolution | None] = {}

    def resolve(self, merge: Merge) -> tuple[Resolution, ...]:
        if not self.is_enabled:
            return ()
        for conflict in merge.conflicts:
            if conflict not in self._known:
                self._known[conflict] = resolve_file(self._repo, conflict)
        return tuple(filter(None, (self._known[conflict] for conflict in merge.conflicts)))
