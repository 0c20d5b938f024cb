"""Says why a pick that git made without a conflict may be wrong: it is not upstream's patch, or not portable."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from reactor.git.diffs import Hunk, Lines
from reactor.git.repo import Repo
from reactor.git.runner import encode
from reactor.model import Commit, TreeId, TreeIsh
from reactor.pick.pairing import (
    SAME_FILE,
    FileEdit,
    FileLines,
    Pairing,
    code_likeness,
    edit_of,
    matching_hunks,
    pair_files,
)
from reactor.pick.picker import Picker
from reactor.pick.route import Leg
from reactor.render.text import plural
from reactor.source.paths import is_changelog, is_prose, without_invisible_characters

_MOST_SENTENCES = 10

_CONTEXT_LINES = 4
_MOST_LOOK_ALIKES = 50
_LOOK_ALIKE_MARGIN = 2
# An early version of an edit is looked for this close; an exact copy of a longer one, anywhere in the file.
_NEAR_LINES = 6
_LONG_BLOCK_LINES = 4
_ALIKE_WORDS = 0.7
_KEYWORD = re.compile(rb"\}? ?(if|else|elif|for|while|switch|do|try|catch|except|finally|with|return|case|module)\b")
_DEFINITION = re.compile(
    rb"\b(?:def|class|struct|enum|fn|function) +(\w+)|\bfunc\b[^@]*@(\w+)"
    rb"|\b(?:TEST\w*)\((\w+, *\w+)\)|^(?:[\w:<>,*&\[\] ]{0,200}?[ *&:])?(~?\w+)\("
)
_WORD = re.compile(rb"\w+")

_LONGEST_NAME_BYTES = 255
_LONGEST_WINDOWS_PATH = 259
_BAD_NAMES = (
    (re.compile(r"^(\.git|git~1)[. ]*(:|$)"), "git keeps that name for itself"),
    (re.compile(r"^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\.|$)"), "Windows reserves that name"),
    (re.compile(r'[<>:"\\|?*\x00-\x1f]'), "Windows forbids one of its characters"),
    (re.compile(r"[. ]$"), "Windows forbids a name that ends in a dot or a space"),
    (re.compile("[\udc80-\udcff]"), "macOS forbids a name that is not UTF-8"),
)


def review_clean_pick(picker: Picker, commit: Commit, before: TreeId, after: TreeId) -> tuple[str, ...]:
    """Gives a warning for each file that is in doubt. `before` and `after` are the trees around the pick."""
    return _review(picker, commit, before, after, is_merge=False)


def review_merge(picker: Picker, leg: Leg) -> tuple[str, ...]:
    """As `review_clean_pick`, for a merge. The target may well have had some of it."""
    patch = picker.as_one_commit(leg.commit, leg.head)
    return _review(picker, patch, picker.repo.tree_of(leg.head), leg.tree, is_merge=True)


def _review(picker: Picker, commit: Commit, before: TreeId, after: TreeId, *, is_merge: bool) -> tuple[str, ...]:
    repo, name = picker.repo, "The merge" if is_merge else commit.name
    sentences = [
        f"{name} adds {path}, which some systems cannot check out: {reason}."
        for path, reason in unportable_paths(repo, before, after).items()
    ]
    upstream_before, _ = picker.as_the_fork_sees(commit)
    for pairing in pair_files(picker, commit, before, after):
        if fault := (
            _wrong_file(repo, pairing, upstream_before, before)
            or _bypassed_driver(picker, pairing)
            or _wrong_patch(repo, pairing, before, is_merge=is_merge)
        ):
            sentences.append(f"{name} {fault}.")
    if len(sentences) > _MOST_SENTENCES:
        more = len(sentences) - _MOST_SENTENCES
        sentences[_MOST_SENTENCES:] = [f"{name} has similar faults in {plural(more, 'more file')}."]
    return tuple(sentences)


def doubled_changes(picker: Picker, commit: Commit, before: TreeId, after: TreeId) -> tuple[str, ...]:
    """Warns only of additions that the target already had. A resolved pick gets just this part of the review."""
    repo = picker.repo
    faults = (
        _doubled_change(repo, _edits(repo, pairing), pairing) for pairing in pair_files(picker, commit, before, after)
    )
    return tuple(f"{commit.name} {fault}." for fault in faults if fault)[:_MOST_SENTENCES]


def _wrong_file(repo: Repo, pairing: Pairing, upstream_before: TreeIsh, before: TreeId) -> str | None:
    """Describes a change that went into an unrelated file, which git can take for a rename by its licence header."""
    upstream, picked = pairing.upstream, pairing.picked
    if upstream is None or picked is None:
        return None
    paired_by = "git paired the two files, but they share little beyond a licence header or comments"
    if upstream.old is None:
        if upstream.path == picked.path or _is_moved_folder(repo, upstream_before, upstream.path, before, picked.path):
            return None
        return f"adds {picked.path} where upstream adds {upstream.path}, but the two folders share no code"
    if upstream.old_path != picked.old_path and code_likeness(repo, upstream.old, picked.old) < SAME_FILE:
        return f"changes {picked.old_path} where upstream changes {upstream.old_path}: {paired_by}"
    carries_edits = upstream.old_path != upstream.path and upstream.old != picked.old
    if carries_edits and code_likeness(repo, upstream.old, upstream.new) < SAME_FILE:
        return f"carries the target's edits of {picked.old_path} into {picked.path}: {paired_by}"
    return None


def _is_moved_folder(
    repo: Repo, upstream_tree: TreeIsh, upstream_path: str, target_tree: TreeId, target_path: str
) -> bool:
    upstream_folder, target_folder = upstream_path.rpartition("/")[0], target_path.rpartition("/")[0]
    while upstream_folder and repo.entry(upstream_tree, upstream_folder) is None:
        upstream_folder, target_folder = upstream_folder.rpartition("/")[0], target_folder.rpartition("/")[0]
    theirs, ours = repo.files(upstream_tree, upstream_folder), repo.files(target_tree, target_folder)
    by_name = {path.rpartition("/")[2]: blob for path, blob in ours.items()}
    if any(
        code_likeness(repo, blob, by_name.get(path.rpartition("/")[2])) >= SAME_FILE for path, blob in theirs.items()
    ):
        return True
    # The files may have new names too. A few tell enough.
    pairs = ((one, other) for one in [*theirs.values()][:10] for other in [*ours.values()][:10])
    return any(code_likeness(repo, *pair) >= SAME_FILE for pair in pairs)


def _bypassed_driver(picker: Picker, pairing: Pairing) -> str | None:
    upstream, picked = pairing.upstream, pairing.picked
    if upstream and picked and upstream.old != picked.old and (driver := picker.attributes.custom_driver(picked.path)):
        return (
            f"merges {picked.path} line by line, but .gitattributes asks for the driver {driver!r}, which was not run"
        )
    return None


def _wrong_patch(repo: Repo, pairing: Pairing, before: TreeId, *, is_merge: bool) -> str | None:
    upstream, picked = pairing.upstream, pairing.picked
    if is_merge and not (upstream and picked):
        return None
    if upstream is None:
        return f"changes {picked.path}, which upstream's commit does not" if picked else None
    if picked is None:
        if repo.file(before, upstream.path) == upstream.new:
            return None  # The file is exactly as upstream's commit leaves it.
        return f"is not upstream's patch in {upstream.path}: it leaves that file as it is"
    edits = _edits(repo, pairing)
    if doubled := _doubled_change(repo, edits, pairing):
        return doubled
    if edits and (fault := (not is_merge and _different_lines(*edits)) or _misplaced_hunk(*edits, picked.path)):
        return f"is not upstream's patch in {picked.path}: {fault}"
    return None


def _edits(repo: Repo, pairing: Pairing) -> tuple[FileEdit, FileEdit] | None:
    """Upstream's edit and the pick's, if both have lines and they could differ."""
    upstream, picked = pairing.upstream, pairing.picked
    if upstream is None or picked is None or upstream.old == picked.old or upstream.new == picked.new:
        return None
    theirs, ours = edit_of(repo, upstream), edit_of(repo, picked)
    return (theirs, ours) if theirs and ours else None


def _doubled_change(repo: Repo, edits: tuple[FileEdit, FileEdit] | None, pairing: Pairing) -> str | None:
    upstream, picked = pairing.upstream, pairing.picked
    if not (edits and upstream and upstream.old and picked and picked.old):
        return None
    doubled = _doubled_addition(*edits, divergence=repo.differ.hunks(upstream.old, picked.old))
    return f"may double a change in {picked.path}: {doubled}" if doubled else None


def _different_lines(upstream: FileEdit, picked: FileEdit) -> str | None:
    theirs, ours = upstream.net_lines, picked.net_lines
    if theirs == ours:
        return None
    return (
        f"it adds {ours[0].total()} and removes {ours[1].total()} lines, "
        f"where upstream adds {theirs[0].total()} and removes {theirs[1].total()}"
    )


def _function_name(headings: Sequence[bytes]) -> bytes | None:
    """The outermost function, or the method inside the outermost class."""
    for heading in reversed(headings):
        found = None if _KEYWORD.match(heading) else _DEFINITION.search(heading)
        if found and not re.search(rb"\b(class|struct) ", found[0]):
            return next(filter(None, found.groups()))
    return None


def _context_agreement(one: FileLines, at_one: Lines, other: FileLines, at_other: Lines) -> int:
    """How well two places' surroundings agree. The lines above count double, as they tell which block it is."""

    def above(text: FileLines, span: Lines) -> Sequence[bytes]:
        return text.block((max(0, span[0] - 2 * _CONTEXT_LINES), span[0]))[::-1]

    def below(text: FileLines, span: Lines) -> Sequence[bytes]:
        return text.block((span[1], span[1] + 2 * _CONTEXT_LINES))

    def agreeing(ours: Sequence[bytes], theirs: Sequence[bytes]) -> int:
        shared = min(len(ours), len(theirs), _CONTEXT_LINES)
        return next((number for number in range(shared) if ours[number] != theirs[number]), shared)

    lines_above = agreeing(above(one, at_one), above(other, at_other))
    return 2 * lines_above + agreeing(below(one, at_one), below(other, at_other))


def _look_alikes(one: FileLines, place: Lines, other: FileLines) -> list[Lines]:
    """The places in `other` that have the same lines, or for an insertion, one of the same neighbours."""
    first, end = place
    near = [number for number in range(max(0, first - 1), min(len(one.lines), end + 1)) if one.lines[number]]
    if not near:
        return []
    anchor = min(near, key=lambda number: len(other.numbers.get(one.lines[number], ())) or len(other.lines))
    shifts = (number - anchor for number in other.numbers.get(one.lines[anchor], [])[:_MOST_LOOK_ALIKES])
    places = ((first + shift, end + shift) for shift in shifts if first + shift >= 0)
    return [each for each in places if other.block(each) == one.block(place)]


def _fits_better_elsewhere(one: FileLines, at_one: Lines, other: FileLines, at_other: Lines) -> bool:
    """Whether a look-alike in `other` is the true counterpart of the place in `one`."""
    to_beat = _context_agreement(one, at_one, other, at_other) + _LOOK_ALIKE_MARGIN
    if to_beat > 3 * _CONTEXT_LINES:
        return False
    for rival in _look_alikes(one, at_one, other):
        if abs(rival[0] - at_other[0]) > 1 and (fit := _context_agreement(one, at_one, other, rival)) >= to_beat:
            others = (place for place in _look_alikes(other, rival, one) if place != at_one)
            if all(_context_agreement(one, place, other, rival) < fit for place in others):
                return True
    return False


def _misplaced_hunk(upstream: FileEdit, picked: FileEdit, path: str) -> str | None:
    """Describes the first hunk that landed in another function, block or section than upstream's."""
    # Where the pick lacks one of several equal hunks, there is no telling which is which.
    counts = Counter(map(upstream.content, upstream.hunks)), Counter(map(picked.content, picked.hunks))
    for theirs, ours in matching_hunks(upstream, picked):
        content = upstream.content(theirs)
        if ours is None or not any(content) or counts[0][content] != counts[1][content]:
            continue
        line = ours[1][0] + 1
        if is_prose(path) or is_changelog(path):
            titles = (
                edit.old.sections(hunk[0][0], is_changelog=is_changelog(path))
                for edit, hunk in ((upstream, theirs), (picked, ours))
            )
            if other := next((pair for pair in zip(*titles, strict=False) if pair[0] != pair[1]), None):
                return f"upstream's change is under {_shown(other[0])}, but line {line} is under {_shown(other[1])}"
        meant, reached = upstream.headings(theirs), picked.headings(ours)
        names = _function_name(meant), _function_name(reached)
        if names[0] and names[1] and names[0] != names[1]:
            return f"upstream changes {_shown(names[0])}, but line {line} is in {_shown(names[1])}"
        if blocks := _swapped_blocks(upstream.old, meant, picked.old, reached):
            return f"upstream's change is under {_shown(blocks[0])}, but line {line} is under {_shown(blocks[1])}"
        if _fits_better_elsewhere(upstream.old, theirs[0], picked.old, ours[0]) or _fits_better_elsewhere(
            picked.old, ours[0], upstream.old, theirs[0]
        ):
            return f"line {line} is in a block that only looks like the one that upstream changes"
    return None


def _swapped_blocks(
    base: FileLines, meant: Sequence[bytes], target: FileLines, reached: Sequence[bytes]
) -> tuple[bytes, bytes] | None:
    """Finds a heading of upstream's and a different one of the pick's. One side has both, so neither is a rewording."""
    for theirs, ours in zip(meant, reached, strict=False):
        if theirs not in reached and ours not in meant and (theirs in target.counts or ours in base.counts):
            return theirs, ours
    return None


def _doubled_addition(upstream: FileEdit, picked: FileEdit, divergence: Sequence[Hunk]) -> str | None:
    """Describes the first addition that the target had already. `divergence` leads from upstream's file to it."""
    for name, count in picked.new.top_level_definitions.items():
        if count > max(1, picked.old.top_level_definitions[name], upstream.new.top_level_definitions[name]):
            return f"{_shown(name)} is now defined twice"
    for line, count in picked.new.imports.items():
        if count > max(1, picked.old.imports[line], upstream.new.imports[line]):
            return f"{_shown(line)} now stands there twice"
    differing = {number for _, (first, end) in divergence for number in range(first, end)}

    def is_own(number: int) -> bool:
        """Whether the target has this line beyond upstream's file, and has not merely moved it."""
        if number not in differing:
            return False
        line = picked.old.lines[number]
        return picked.old.counts[line] > upstream.old.counts[line]

    for old, new in picked.hunks:
        added = list((Counter(picked.new.code(new)) - Counter(picked.old.code(old))).elements())
        around = filter(is_own, range(old[0] - _NEAR_LINES, old[1] + _NEAR_LINES))
        near = [line for number in around for line in picked.old.code((number, number + 1))]
        if added and (
            _has_copy(picked.old, is_own, added, old) or _is_early_version(near, added, picked.old.code(old))
        ):
            return f"the target already has lines like those added at line {new[0] + 1}"
    return None


def _has_copy(target: FileLines, is_own: Callable[[int], bool], added: Sequence[bytes], place: Lines) -> bool:
    rarest = min(added, key=target.counts.__getitem__)
    if rarest not in target.counts:
        return False
    reach = len(added) + _NEAR_LINES
    for number in target.numbers[rarest][:_MOST_LOOK_ALIKES]:
        is_near = place[0] - reach <= number < place[1] + reach
        if is_own(number) and (is_near or len(added) >= _LONG_BLOCK_LINES):
            around = set(target.lines[max(0, number - 2 * len(added)) : number + 2 * len(added)])
            if around.issuperset(added):
                return True
    return False


def _is_early_version(near: Sequence[bytes], added: Sequence[bytes], removed: Sequence[bytes]) -> bool:
    """Whether the target's own lines have about the same words, among them what the edit brings anew."""
    ours, theirs, replaced = (set(_WORD.findall(b" ".join(lines))) for lines in (near, added, removed))
    brought = theirs - replaced
    has_the_edit = bool(brought) and 2 * len(brought & ours) > len(brought)
    return has_the_edit and 2 * len(ours & theirs) >= _ALIKE_WORDS * (len(ours) + len(theirs))


def _shown(text: bytes) -> str:
    return repr(text.decode(errors="replace")[:60])


def _folded(name: str) -> str:
    """Gives a key that is equal for names which a file system that ignores case or Unicode form takes for one."""
    return unicodedata.normalize("NFD", without_invisible_characters(name)).lower()


def unportable_paths(repo: Repo, before: TreeId, after: TreeId) -> dict[str, str]:
    """The files and folders that `after` adds and some system cannot check out, each with the reason."""
    faults = {}
    new_names: dict[str, set[str]] = defaultdict(set)
    for change in repo.changes(before, after):
        if change.new and change.new.mode == "120000" and _folded(change.path).split("/")[-1] == ".gitmodules":
            faults[change.path] = "git refuses a symbolic link of that name"
        if change.old is None:
            if len(change.path) > _LONGEST_WINDOWS_PATH:
                faults[change.path] = f"Windows limits a path to {_LONGEST_WINDOWS_PATH} characters"
            parts = change.path.split("/")
            for depth, name in enumerate(parts):
                new_names["".join(f"{part}/" for part in parts[:depth])].add(name)
    for folder, names in new_names.items():
        if added := names.difference(repo.names_in(before, folder)):
            spellings = defaultdict(list)
            for name in repo.names_in(after, folder):
                spellings[_folded(name)].append(name)
            for name in sorted(added):
                twins = [folder + other for other in spellings[_folded(name)] if other != name]
                if fault := _fault_of(name, twins):
                    faults[folder + name] = fault
    return faults


def _fault_of(name: str, twins: list[str]) -> str | None:
    if twins:
        return f"it differs from {twins[0]} only in case or in Unicode form, which macOS or Windows ignores"
    if len(encode(name)) > _LONGEST_NAME_BYTES:
        return f"file systems limit a name to {_LONGEST_NAME_BYTES} bytes"
    return next((reason for pattern, reason in _BAD_NAMES if pattern.search(_folded(name))), None)
