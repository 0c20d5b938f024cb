"""The event that Actions hands over in a file."""

import json
import os
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from reactor.errors import UsageError

T = TypeVar("T")


class Event(Struct, frozen=True):
    name: str
    payload: dict[str, Any]

    def get(self, path: str) -> Any:
        value: Any = self.payload
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def need(self, path: str, kind: type[T]) -> T:
        value = self.get(path)
        if not isinstance(value, kind):
            raise UsageError("event", f"The {self.name} event has no {path}. Check GITHUB_EVENT_PATH.")
        return value

    def words(self, *paths: str) -> tuple[str, ...]:
        """Values that may be given as a number, as text with commas, or as a list."""
        values = [self.get(path) for path in paths]
        items = [item for value in values for item in (value if isinstance(value, list) else [value])]
        return tuple(word for item in items if item is not None for word in str(item).replace(",", " ").split())


def read_event() -> Event:
    name, path = os.environ.get("GITHUB_EVENT_NAME"), os.environ.get("GITHUB_EVENT_PATH")
    if not name or not (path or name == "schedule"):
        raise UsageError("event", "Set GITHUB_EVENT_NAME and GITHUB_EVENT_PATH, as GitHub Actions does.")
    try:
        payload = json.loads(Path(path).read_bytes()) if path else {}
    except (OSError, ValueError) as error:
        raise UsageError("event", f"Cannot read the event in {path}: {error}. Check GITHUB_EVENT_PATH.") from error
    return Event(name, payload if isinstance(payload, dict) else {})
