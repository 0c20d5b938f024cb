"""What a pick's diff does to tests: which it removes, and whether the ones that it changes were run."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath

from reactor.gate.cases import read_cases
from reactor.gate.junit import Case, CaseStatus
from reactor.gate.run import Cases
from reactor.git.repo import Repo
from reactor.model import Blob, FileChange
from reactor.pick.pairing import text_of
from reactor.source import paths
from reactor.source.python import changed_test_functions

_INLINE_TEST = re.compile(r"#\[(\w+::)?test\b|\bTEST(_\w+)?\(|^\s*>>> |\bdef test|\b(it|test)\(['\"]", re.MULTILINE)
_QUOTED = re.compile(r"""(["'`])(.{1,200}?)\1""")
# `test_add[case]`, GoogleTest's and Go's `Add/case`, Java's `add(int)[1]`.
_CASE_ID = re.compile(r"(?<=\w)(\[|/|\(.*\)\[)")


def _source(repo: Repo, blob: Blob | None) -> str:
    return (text_of(repo, blob) or b"").decode(errors="replace")


class _ChangedFile:
    def __init__(self, repo: Repo, change: FileChange) -> None:
        self.path = change.path
        self.is_deleted = change.new is None
        self._repo = repo
        self._change = change

    @cached_property
    def terms(self) -> tuple[Counter[str], Counter[str]]:
        """Its words and quoted strings, before and after. Empty for product code, whose words name no test."""
        old, new = _source(self._repo, self._change.old), _source(self._repo, self._change.new)
        is_code = paths.is_program(self.path) and not self.path.endswith(".sh")
        if is_code and not paths.is_test(self.path) and not _INLINE_TEST.search(old + new):
            return Counter(), Counter()
        return _terms(old), _terms(new)


class ChangedTests:
    def __init__(self, repo: Repo, changes: Sequence[FileChange]) -> None:
        self._files = [_ChangedFile(repo, change) for change in changes if not paths.is_prose(change.path)]

    def removes(self, case: Case) -> bool:
        """The pick deletes the test's file, its definition, or the class or suite around it."""
        titles, groups = _titles(case), _group_titles(case)
        for file in self._possible_files(case):
            if file.is_deleted and _is_from(case, file.path):
                return True
            before, after = file.terms
            # Two tests of one file may share a title.
            if any(after[title] < before[title] for title in titles):
                return True
            if paths.is_test(file.path) and any(before[title] and not after[title] for title in groups):
                return True
        return False

    def edits_table_of(self, case: Case) -> bool:
        """The test is a case of a table, and the pick edits that table's file or deletes the case's data."""
        case_id = _CASE_ID.split(own_name(case), maxsplit=1)[2:]
        if not case_id:
            return False
        deleted = {
            paths.stem_of(file.path) for file in self._files if file.is_deleted and not paths.is_program(file.path)
        }
        return self.edits_file_of(case) or not deleted.isdisjoint(re.findall(r"[\w-]+", case_id[0]))

    def edits_file_of(self, case: Case) -> bool:
        function = _function(case)
        return any(
            _is_from(case, file.path) or any(function in terms for terms in file.terms)
            for file in self._possible_files(case)
        )

    def _possible_files(self, case: Case) -> list[_ChangedFile]:
        # Where the report names the test's module, no other file can define it.
        module = case.name.partition("::")[0] if "::" in case.name else ""
        if re.search(r"(^|\.)test_\w+(\.[A-Z]\w*)*$", module) and module != own_name(case):
            return [file for file in self._files if _is_from(case, file.path)]
        return self._files


def shows_change(repo: Repo, change: FileChange, cases: Cases) -> bool:
    """Whether a report leaves room for the changed test to have run. The runner is known to have read its file."""
    functions = None
    if change.path.endswith(".py"):
        functions = changed_test_functions(_source(repo, change.old), _source(repo, change.new))
    is_listed = names_modules = False
    for case in read_cases(cases):
        if _is_from(case, change.path):
            is_listed = True
            if case.status != CaseStatus.SKIPPED and (not functions or _function(case) in functions):
                return True
        names_modules = names_modules or bool(re.search(r"(^|\.)test_\w+(\.\w+)*::", case.name))
    is_module = change.path.endswith(".py") and paths.is_named_as_test(change.path)
    return not is_listed and not (is_module and names_modules)


def own_name(case: Case) -> str:
    return case.name.partition("::")[2] or case.name


def _function(case: Case) -> str:
    return _CASE_ID.split(own_name(case), maxsplit=1)[0].removesuffix("()").rpartition("::")[2]


def _titles(case: Case) -> set[str]:
    """What its definition may call the test."""
    function = _function(case)
    return _spellings({own_name(case), function, function.rpartition(".")[2]})


def _group_titles(case: Case) -> set[str]:
    group = case.name.partition("::")[0]
    return _spellings({group, group.rpartition(".")[2], case.scope.rpartition("::")[2]} - {"test", "pytest"})


def _spellings(titles: set[str]) -> set[str]:
    """Bare and quoted. Jest and Mocha join the titles of suites and tests with spaces, so also each start and end."""
    parts = set()
    for words in (title.split()[:50] for title in titles):
        for cut in range(1, len(words)):
            parts |= {" ".join(words[:cut]), " ".join(words[cut:])}
    return titles | {f'"{title}"' for title in titles | parts}


def _terms(text: str) -> Counter[str]:
    terms = Counter(re.findall(r"\w+", text))
    terms.update(re.findall(r"\b\w+(?:[.-]\w+)+", text))
    terms.update(f'"{found[2]}"' for found in _QUOTED.finditer(text))
    return terms


def _is_from(case: Case, path: str) -> bool:
    """The report places the test in this file."""
    file = PurePosixPath(path)
    own = own_name(case)
    if own in (path, file.name) or path in case.scope.split("::"):
        return True
    if not paths.is_test(path):
        return own == file.stem and not paths.is_program(path)
    if own == file.stem:
        return True
    # A dotted module or class, which may leave out the first folders and go on to an inner class.
    module = re.split(r"[./$]", case.name.partition("::")[0])
    if file.stem not in module:
        return False
    named = module[: module.index(file.stem) + 1]
    steps = (*file.parent.parts, file.stem)
    return all(one == other for one, other in zip(reversed(named), reversed(steps), strict=False))
