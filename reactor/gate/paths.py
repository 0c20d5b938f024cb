"""What a file is, as far as its path tells."""

import re

_PROSE = re.compile(
    r"\.(md|rst|adoc|png|jpe?g|svg|gif|pdf)$"
    r"|(^|/)(README|LICENSE|NOTICE|CHANGE|NEWS|AUTHORS)[A-Z]*(\.txt)?$"
)
_COMPILED = re.compile(r"\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|inc|td|rs|go|java|kt|cs|swift)$")
_HEADER = re.compile(r"\.(cuh|h|hh|hpp|inc)$")
_SCRIPT = re.compile(r"\.(py|[cm]?[jt]sx?|rb|pl|php|lua|sh|bash|bats)$")
_TEST_FOLDER = re.compile(r"(^|/)(tests?|unittests?|testing|specs?|__tests__)/")
_TEST_NAME = re.compile(r"(^|/)test[_-][^/]*$|[_.-](test|spec|unittest)\.\w+$|[a-z0-9]Tests?\.\w+$")
_LIT_OR_TAP = re.compile(r"\.(test|mlir|ll|t|bats)$")
_BUILD_RECIPE = re.compile(
    r"(^|/)((GNU)?[Mm]akefile[^/]*|CMake(Lists\.txt|Presets\.json)|meson[^/]*|BUILD|configure[^/]*|build\.\w+"
    r"|setup\.(py|cfg)|pyproject\.toml|MANIFEST\.in|requirements[^/]*\.txt|tox\.ini|package(-lock)?\.json"
    r"|tsconfig[^/]*|pom\.xml|Cargo\.toml|go\.mod|\.gitignore|\.gitmodules)$"
    r"|\.(mk|cmake|ninja|bazel|bzl|gradle|kts|am|ac|lock)$"
)


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def is_compiled(path: str) -> bool:
    return bool(_COMPILED.search(path))


def is_header(path: str) -> bool:
    return bool(_HEADER.search(path))


def is_script(path: str) -> bool:
    return bool(_SCRIPT.search(path))


def is_program(path: str) -> bool:
    return is_compiled(path) or is_script(path)


def is_build_recipe(path: str) -> bool:
    return bool(_BUILD_RECIPE.search(path))


def is_in_test_folder(path: str) -> bool:
    return bool(_TEST_FOLDER.search(path))


def is_test(path: str) -> bool:
    """Named as a test, or among the tests. A helper or a data file there counts too."""
    return is_in_test_folder(path) or is_named_as_test(path)


def is_named_as_test(path: str) -> bool:
    if is_program(path) and _TEST_NAME.search(path):
        return True
    return is_in_test_folder(path) and bool(_LIT_OR_TAP.search(path))


def stem_of(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]
