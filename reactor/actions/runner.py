"""What a GitHub Actions runner reads: step outputs and the step summary."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from reactor.redaction import redact

_SUMMARY_CHARACTERS = 250_000  # The limit is 1 MiB, and a character takes up to four bytes.


def set_outputs(outputs: Mapping[str, object]) -> None:
    """Each on one line, so that there is no delimiter for a value to contain."""
    lines = (f"{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in outputs.items())
    _append("GITHUB_OUTPUT", "".join(f"{line.replace(chr(10), ' ').replace(chr(13), ' ')}\n" for line in lines))


def add_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown[:_SUMMARY_CHARACTERS] + "\n")


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8", errors="replace") as file:
            file.write(redact(text))
