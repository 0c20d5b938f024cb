"""The variables that an untrusted command gets."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from reactor.redaction import redact, without_credentials

# An allowlist, because a workflow's secrets can have any name.
_TOOLCHAIN = (
    *("PATH", "LANG", "LANGUAGE", "LC_*", "TZ", "CI", "USER", "LOGNAME", "SHELL"),
    *("CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH"),
    *("CUDA_HOME", "CUDA_PATH", "CUDA_VISIBLE_DEVICES", "ROCM_PATH", "HIP_VISIBLE_DEVICES", "MAX_JOBS"),
    *("LLVM_SYSPATH", "LLVM_INCLUDE_DIRS", "LLVM_LIBRARY_DIR", "JAVA_HOME"),
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "PIP_CERT"),
)
_NEVER = (
    *("GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    *("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY"),
    *("ACTIONS_*", "INPUT_*", "REACTOR_*", "GIT_*", "SSH_*", "GNUPGHOME"),
)


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def without_tokens() -> dict[str, str]:
    """Our own environment less Reactor's credentials, for tools that the fork's owner chose."""
    return {name: value for name, value in os.environ.items() if not _matches(name, _NEVER) and redact(value) == value}


def inherited(also: Iterable[str]) -> dict[str, str]:
    """What a command may take from our environment: the toolchain, and what the settings name."""
    return {
        name: value
        for name, value in without_tokens().items()
        if _matches(name, also) or (_matches(name, _TOOLCHAIN) and without_credentials(value) == value)
    }


def own_home(home: Path) -> dict[str, str]:
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    return {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_TERMINAL_PROMPT": "0",
        # Python trusts a .pyc by size and whole seconds, so it could run the base's code for the pick's.
        "PYTHONDONTWRITEBYTECODE": "1",
    }
