"""Prints docs/settings.schema.json, for editors. `make schema` runs it."""

import json
from typing import Any

import msgspec

from reactor.settings.schema import Settings


def settings_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(Settings)
    for table in schema["$defs"].values():
        for key in table["properties"].values():
            if key.get("type") == "array":
                # A lone item is taken for a list of one.
                key["anyOf"] = [{"type": key.pop("type"), "items": key["items"]}, key.pop("items")]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


if __name__ == "__main__":
    print(json.dumps(settings_schema(), indent=2))
