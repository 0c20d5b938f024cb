"""Finds names that a clean pick uses and the target lacks, because they came with a commit that it lacks too."""

import builtins
import keyword
import re
import sys
from bisect import bisect_left
from pathlib import PurePosixPath

from msgspec import Struct

from reactor import limits
from reactor.git.repo import Repo
from reactor.git.runner import encode
from reactor.model import Commit, CommitId, FileChange, TreeId
from reactor.pick.name_search import NameSearch
from reactor.pick.picker import Picker
from reactor.source.lexer import Language, language_of, only_code
from reactor.source.names import declared_names, identifiers

# Each name costs a search of history, and a few are enough to name the cause.
_MOST_NAMES = 10
_SHORTEST_NAME = 3
_CPP_KEYWORDS = (
    b"alignas alignof auto bool break case catch char class const const_cast constexpr continue decltype default "
    b"define delete double dynamic_cast else endif enum explicit extern false final float for friend ifdef ifndef "
    b"inline int long mutable namespace new noexcept nullptr operator override pragma private protected public "
    b"reinterpret_cast return short signed size_t sizeof static static_assert static_cast struct switch template "
    b"this throw true try typedef typename union unsigned using virtual void volatile while"
)
_PYTHON_OWN = (*keyword.kwlist, *dir(builtins), *dir(str), *dir(list), *dir(dict), *dir(set), *dir(int), "self", "cls")
_BUILT_IN = {
    Language.CPP: frozenset(_CPP_KEYWORDS.split()),
    Language.PYTHON: frozenset(name.encode() for name in _PYTHON_OWN),
}
_DOTTED_NAME = re.compile(rb"\bfrom ([\w.]+) import (?:\([^()]*\)|[^\n]*)|\b(\w+)(?:\.\w+)*")
_IMPORT = re.compile(rb"^ *+import (\w+)[\w.]*(?: as (\w+))?", re.MULTILINE)
_CPP_LIBRARY = re.compile(rb"\bstd(?:::\w+)+|#\s*include[^\n]*")


class MissingName(Struct, frozen=True):
    """A name that the pick uses in `path`, and the commit that brought it into upstream."""

    name: str
    path: str
    commit: Commit


def missing_names(picker: Picker, commit: Commit, before: TreeId, after: TreeId) -> tuple[MissingName, ...]:
    """The names that a pick uses and the target lacks, each with the upstream commit that brought it.

    `before` and `after` are the trees around the pick. The target may have a name's commit and still lack the name.
    """
    if not commit.parents:
        return ()
    upstream_before = picker.repo.tree_of(commit.parents[0])
    before = picker.repo.tree_of(before)
    if before == upstream_before:
        return ()
    missing = []
    for language, used in _names_new_to_their_files(picker, before, after).items():
        # Python calls into C++ by the names in its bindings.
        searches = [picker.name_search(each) for each in dict.fromkeys((language, Language.CPP))]
        lacking = set(used) - searches[0].found(before, set(used), "target")
        # What upstream did not have either is the pick's own, or comes from outside.
        inherited: set[bytes] = set()
        for search in searches:
            inherited |= search.found(upstream_before, lacking - inherited, "upstream")
        for search in searches[1:]:
            inherited -= search.found(before, inherited, "target")
        for name in sorted(inherited)[:_MOST_NAMES]:
            if language is Language.PYTHON and _needs_no_definition(picker.repo, after, used[name], name):
                continue
            origins = (_brought_by(picker, search, commit, name) for search in searches)
            if origin := next(filter(None, origins), None):
                missing.append(MissingName(name.decode(), used[name], origin))
    return tuple(missing)


def names_lost(picker: Picker, commit: Commit, tree: TreeId) -> dict[str, list[str]]:
    """The names that a commit brought into upstream, each with the tree's other files that use it."""
    repo, lost = picker.repo, dict[str, list[str]]()
    changes = repo.changes_of(commit) if commit.parents else ()
    own = {picker.fork_path(change.path) for change in changes}
    for language in Language:
        code = (_added_code(picker, change, language) for change in changes if language_of(change.path) is language)
        names = {name for each in code for name in declared_names(each, language) if len(name) >= _SHORTEST_NAME}
        search = picker.name_search(language)
        names -= search.found(repo.tree_of(commit.parents[0]), names, "upstream") if names else set()
        for name in sorted(names - _BUILT_IN[language]):
            if paths := [path for path in search.paths_with(tree, name, "target") if path not in own]:
                lost[name.decode()] = paths
    return lost


def _names_new_to_their_files(picker: Picker, before: TreeId, after: TreeId) -> dict[Language, dict[bytes, str]]:
    """The names that the added lines use without declaring them, less those that the changed files had."""
    repo = picker.repo
    used: dict[Language, dict[bytes, str]] = {language: {} for language in Language}
    known: dict[Language, set[bytes]] = {language: set(_BUILT_IN[language]) for language in Language}
    for change in repo.changes(before, after):
        language = language_of(change.path)
        if language is None:
            continue
        added = _added_code(picker, change, language)
        known[language] |= picker.name_search(language).names_in(change.old) | declared_names(added, language)
        for name in identifiers(_without_standard_library(added, language)):
            if len(name) >= _SHORTEST_NAME and not name[:1].isdigit():
                used[language].setdefault(name, change.path)
    return {
        language: {name: path for name, path in names.items() if name not in known[language]}
        for language, names in used.items()
    }


def _added_code(picker: Picker, change: FileChange, language: Language) -> bytes:
    repo, old, new = picker.repo, change.old, change.new
    if new is None or not new.is_regular or repo.size(new) > limits.CONFLICTED_FILE_BYTES:
        return b""
    code = only_code(repo.content(new), language)
    if old is None or not old.is_regular:
        return code
    lines = code.split(b"\n")
    return b"\n".join(line for _, (first, end) in repo.differ.hunks(old, new) for line in lines[first:end])


def _without_standard_library(code: bytes, language: Language) -> bytes:
    def unless_standard(found: re.Match[bytes]) -> bytes:
        module = (found[1] or found[2]).partition(b".")[0].decode()
        return b" " if module in sys.stdlib_module_names else found[0]

    return _CPP_LIBRARY.sub(b" ", code) if language is Language.CPP else _DOTTED_NAME.sub(unless_standard, code)


def _needs_no_definition(repo: Repo, tree: TreeId, path: str, name: bytes) -> bool:
    """Whether a Python name is that of a file or package, or is reached only through other projects' modules."""
    files = (PurePosixPath(each) for each in repo.files(tree) if each.endswith(".py"))
    modules = {encode(part) for file in files for part in (file.stem, *file.parent.parts)}
    if name in modules:
        return True
    code = only_code(repo.read(f"{tree}:{path}") or b"", Language.PYTHON)
    foreign = {alias or module for module, alias in _IMPORT.findall(code) if module not in modules}
    roots = {found[2] for found in _DOTTED_NAME.finditer(code) if name in identifiers(found[0])}
    return roots <= foreign


def _brought_by(picker: Picker, search: NameSearch, commit: Commit, name: bytes) -> Commit | None:
    """The commit before this one, and after the fork left upstream, since which upstream's code has had the name."""
    repo = picker.repo
    origin = None
    tip = commit.parents[0]
    # The name may have moved between files, so look again just before its oldest arrival in today's files.
    while paths := search.paths_with(repo.tree_of(tip), name, "history" if origin else "upstream"):
        sha = _oldest_arrival(picker, search, commit, tip, paths, name)
        if sha is None:
            return None
        origin = repo.commit(sha)
        if not origin.parents:
            break
        tip = origin.parents[0]
    return origin


def _oldest_arrival(
    picker: Picker, search: NameSearch, commit: Commit, tip: CommitId, paths: list[str], name: bytes
) -> CommitId | None:
    """The oldest commit that brought the name into one of the files, or None if one had it before the fork began."""
    history = picker.history(commit)
    arrivals = set()
    for path in paths:
        versions = history.versions(tip, path)
        if not versions or name in search.names_in(versions[-1].old):
            return None
        # Finds a version that has the name, whose predecessor does not, without reading them all.
        at = bisect_left(versions, True, key=lambda version: name not in search.names_in(version.old))
        arrivals.add(versions[at].sha)
    return [sha for sha in history.touching(tip, paths) if sha in arrivals][-1]
