"""What a change to each file of a Triton checkout means for testing it."""

import re
from typing import Literal

FileRole = Literal["inert", "python", "native test", "native"]

# The first match decides. What is not recognised may go into the build.
_ROLES: tuple[tuple[FileRole, str], ...] = (
    ("inert", r"^\.|^docs/|\.(md|rst|png|jpe?g|svg|gif|pdf|html)$|^(LICENSE|CODEOWNERS)"),
    ("native test", r"^(test|unittest)/|/unittest/|\.mlir$"),
    ("native", r"^(setup|python/(setup|build_helpers))\.py$"),
    ("python", r"\.pyi?$|requirements[\w-]*\.txt$|(^|/)pytest\.ini$"),
    ("native", r"\.(c|cc|cpp|cu|cuh|h|hpp|inc|td|ll|bc|cmake)$|CMakeLists\.txt$"),
    ("python", r"^python/(test|triton_kernels|tutorials|examples)/|/tutorials/"),
    ("inert", r"^(scripts|utils|infra)/|\.sh$|^Makefile$"),
)


def role_of(path: str) -> FileRole:
    return next((role for role, pattern in _ROLES if re.search(pattern, path)), "native")


def is_pytest_file(path: str) -> bool:
    return re.search(r"(^|/)test_[^/]*\.py$", path) is not None
