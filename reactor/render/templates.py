"""The built-in templates, and a fork's replacements for them. All run in Jinja2's sandbox."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from reactor import __version__
from reactor.errors import UsageError
from reactor.render import text
from reactor.storage import cache_folder

_PACKAGE = Path(__file__).parent.parent
# Inside the package in a wheel, beside it in a checkout.
BUILT_IN = next(path for path in (_PACKAGE / "templates", _PACKAGE.parent / "templates") if path.is_dir())
_FILTERS = (
    text.code,
    text.cell,
    text.prose,
    text.narrow_diff,
    text.fenced,
    text.link,
    text.excerpt,
    text.one_line,
    text.plural,
    text.shorten,
    text.some,
)


class Templates:
    def __init__(self, replacements: Mapping[str, str]) -> None:
        self.replacements = replacements

    def render(self, name: str, **variables: Any) -> str:
        try:
            return str(self._environment.get_template(name).render(variables))
        except Exception as error:  # A fork's template can raise whatever its expressions do.
            if not self.replacements:
                raise
            raise _mistake(name, error) from error

    def check(self, name: str) -> None:
        from jinja2 import TemplateError

        if not (BUILT_IN / name).is_file():
            known = ", ".join(sorted(path.name for path in BUILT_IN.glob("*.j2")))
            raise UsageError("template", f"The template {name} replaces nothing.", remedy=f"The names are: {known}.")
        try:
            self._environment.get_template(name)
        except TemplateError as error:
            raise _mistake(name, error) from error

    @cached_property
    def _environment(self) -> Any:
        from jinja2 import ChoiceLoader, DictLoader, FileSystemLoader, StrictUndefined
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        environment = ImmutableSandboxedEnvironment(
            loader=ChoiceLoader([DictLoader(self.replacements), FileSystemLoader(BUILT_IN)]),
            autoescape=lambda name: ".html" in (name or ""),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
            bytecode_cache=_compiled_templates(),
        )
        environment.filters.update({function.__name__: function for function in _FILTERS})
        return environment


def _compiled_templates() -> Any:
    """Compiling takes far longer than rendering. Jinja2 checks each entry against its source."""
    from jinja2 import FileSystemBytecodeCache

    folder = cache_folder() / "templates" / __version__
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return FileSystemBytecodeCache(str(folder)) if os.access(folder, os.W_OK) else None


def _mistake(name: str, error: Exception) -> UsageError:
    line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
    return UsageError(
        "template", f"The template {name}{line} failed: {error}.", remedy="Correct it in .reactor/templates."
    )
