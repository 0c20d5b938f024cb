"""The variables that an untrusted command gets."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from reactor.redaction import SHORTEST_SECRET, redact, without_credentials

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
    *("GITEA_TOKEN", "FORGEJO_TOKEN"),
    *("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY"),
    *("ACTIONS_*", "INPUT_*", "REACTOR_*", "GIT_*", "SSH_*", "GNUPGHOME"),
)
_MODEL_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY")
# Providers whose variable does not start with their own name.
_OTHER_MODEL_KEYS = {
    "alibaba": ("DASHSCOPE_API_KEY",),
    "bedrock": ("AWS_*KEY*", "AWS_*TOKEN*"),
    "cohere": ("CO_API_KEY",),
    "gateway": ("PYDANTIC_AI_GATEWAY_API_KEY", "PAIG_API_KEY"),
    "google": ("GEMINI_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS"),
    "grok": ("XAI_API_KEY",),
    "huggingface": ("HF_TOKEN",),
}


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _without(variables: Mapping[str, str], patterns: Sequence[str]) -> dict[str, str]:
    """Drops the variables that match a pattern, and any other that holds a copy of a key or token among those."""
    secrets = [
        value
        for name, value in os.environ.items()
        if _matches(name, patterns) and name.endswith(("KEY", "TOKEN")) and len(value) >= SHORTEST_SECRET
    ]
    return {
        name: value
        for name, value in variables.items()
        if not _matches(name, patterns) and not any(secret in value for secret in secrets)
    }


def without_tokens() -> dict[str, str]:
    """Our environment without Reactor's credentials. It is for tools that the fork's owner chose."""
    # A model's key is redacted from logs too, but `resolver.pass_env` may hand it on.
    return {
        name: value
        for name, value in _without(os.environ, _NEVER).items()
        if redact(value) == value or name.endswith("_API_KEY")
    }


def without_model_keys(variables: Mapping[str, str], model: str | None) -> dict[str, str]:
    """Drops the keys of model providers. `model` is the setting `resolver.model`, as PROVIDER:NAME."""
    patterns = [*_MODEL_KEYS]
    if model:
        provider = re.split(r"[-_:/]", model.lower())[0]
        patterns += [f"{provider.upper()}*_KEY", f"{provider.upper()}*_TOKEN", *_OTHER_MODEL_KEYS.get(provider, ())]
    return {name: value for name, value in _without(variables, patterns).items() if redact(value) == value}


def inherited(also: Iterable[str]) -> dict[str, str]:
    """What a command may take from our environment: the toolchain, and what the settings name."""
    return {
        name: value
        for name, value in without_tokens().items()
        if _matches(name, also) or (_matches(name, _TOOLCHAIN) and without_credentials(value) == value)
    }
