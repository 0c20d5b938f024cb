"""Turns a saved file into settings, or into an error that names the line and the cause."""

import codecs
import re
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect
from msgspec.structs import replace

from reactor import limits
from reactor.errors import UsageError
from reactor.settings.patterns import matcher
from reactor.settings.schema import Settings, TargetSettings

Key = tuple[str | int, ...]
_TYPE_WORDS = {
    "`str`": "text in quotes",
    "`str | null`": "text in quotes",
    "`int`": "a whole number",
    "`float`": "a number",
    "`float | null`": "a number",
    "`bool`": "true or false",
    "`array`": "a list",
    "`object`": "a table",
}


class _MistakeError(Exception):
    def __init__(self, key: Key, cause: str) -> None:
        self.key, self.cause = key, cause


def saved_text(data: bytes, source: str) -> str:
    """Text as editors save it: with or without a byte order mark, and with any line ending."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return re.sub(r"\r+\n?", "\n", data.decode(encoding))
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise UsageError(
            "settings", f"{source}, line {line}: this is not UTF-8.", remedy="Save it as UTF-8."
        ) from error


def refuse_too_large(size: int, source: str) -> None:
    if size > limits.SETTINGS_BYTES:
        raise UsageError(
            "limit", f"{source} is over the limit of {limits.SETTINGS_BYTES:,} bytes.", remedy="Shorten it."
        )


def read_limited(path: Path, source: str) -> bytes:
    """Reads a settings file or a template. One that is too large is refused before it fills the memory."""
    with path.open("rb") as file:
        data = file.read(limits.SETTINGS_BYTES + 1)
    refuse_too_large(len(data), source)
    return data


def parse_settings(data: bytes, source: str) -> Settings:
    text = saved_text(data, source)
    try:
        return _with_targets(_tidy(tomllib.loads(text), inspect.type_info(Settings), ()))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError("settings", _syntax_error(str(error), text, source)) from error
    except _MistakeError as mistake:
        parts = (part for part in mistake.key if isinstance(part, str))
        name = ".".join(part if re.fullmatch(r"[\w-]+", part) else f'"{part}"' for part in parts)
        where = f"{source}, line {_line_of(mistake.key, text)}"
        raise UsageError("settings", f"{where}: `{name}` {mistake.cause}") from mistake


def _with_targets(document: dict[str, Any]) -> Settings:
    """Checks the shared settings, and then each target's table with the shared values filled in."""
    tables = document.pop("target") if isinstance(document.get("target"), dict) else {}
    shared, targets = _checked(document), {}
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise _MistakeError(("target", name), 'is no table. Write [target."NAME"], with the branch\'s name.')
        own = {
            key: document.get(key, {}) | value if isinstance(value, dict) and key != "upstream_branch" else value
            for key, value in table.items()
        }
        try:
            whole = _checked(document | own)
        except _MistakeError as mistake:
            raise _MistakeError(("target", name, *mistake.key), mistake.cause) from mistake
        targets[name] = msgspec.convert(whole, TargetSettings, from_attributes=True)
    return replace(shared, target=targets)


def _checked(document: dict[str, Any]) -> Settings:
    settings = _convert(document)
    _check_meaning(settings)
    _check_labels(settings.backport_labels)
    return settings


def _syntax_error(said: str, text: str, source: str) -> str:
    lines = text.rstrip("\n").split("\n")
    found = re.search(r"at line (\d+)", said)
    number = min(int(found[1]), len(lines)) if found else len(lines)
    cause = said.partition(" (at ")[0]
    if odd := re.search("[\u2018\u2019\u201c\u201d\u00a0\u200b\ufeff\x00]", lines[number - 1]):
        cause += f"; the line holds the character U+{ord(odd[0]):04X}, so retype it with plain quotes and spaces"
    return f"{source}, line {number}: this is not TOML ({cause}): {lines[number - 1].strip()[:80]}"


def _tidy(value: Any, kind: inspect.Type, key: Key) -> Any:
    """Finds unknown keys and choices, and takes a lone item for a list of one."""
    if isinstance(kind, inspect.UnionType):
        kind = kind.types[0]  # The other is None, which TOML cannot say.
    if isinstance(kind, inspect.VarTupleType):
        items = [value] if isinstance(value, str | dict) else value
        if isinstance(items, list):
            return [_tidy(item, kind.item_type, (*key, index)) for index, item in enumerate(items)]
    if isinstance(kind, inspect.LiteralType) and value not in kind.values:
        choices = ", ".join(f'"{choice}"' for choice in kind.values)
        raise _MistakeError(key, f"cannot be {value!r}. Use one of {choices}.")
    if key == ("target",) and not isinstance(value, dict):
        raise _MistakeError(key, 'is a table for each branch, as in [target."main"]. Did you mean `targets`?')
    if isinstance(kind, inspect.DictType) and isinstance(value, dict):
        return {name: _tidy(item, kind.value_type, (*key, name)) for name, item in value.items()}
    if isinstance(kind, inspect.StructType) and isinstance(value, dict):
        fields = {field.name: field.type for field in kind.fields}
        for name in value:
            if name not in fields:
                raise _MistakeError((*key, name), f"is not a setting. {_suggestion(key, name, list(fields))}")
        return {name: _tidy(item, fields[name], (*key, name)) for name, item in value.items()}
    return value


def _all_keys(kind: inspect.Type, prefix: str = "") -> Iterator[str]:
    if isinstance(kind, inspect.StructType):
        for field in kind.fields:
            yield prefix + field.name
            yield from _all_keys(field.type, f"{prefix}{field.name}.")


def _suggestion(within: Key, name: str, known: list[str]) -> str:
    is_of_a_target = within[:1] == ("target",)
    for key in _all_keys(inspect.type_info(Settings)):
        table, _, last = key.rpartition(".")
        if last != name:
            continue
        if not is_of_a_target:
            return f"It belongs {f'under [{table}]' if table else 'at the top, before the first [table]'}."
        if key.partition(".")[0] not in TargetSettings.__struct_fields__:
            return "It cannot be set for one target."
        return f"""It belongs under [target."{within[1]}"{f".{table}" if table else ""}]."""
    if is_of_a_target and len(within) == 2 and not get_close_matches(name.lower(), known):
        return 'A branch whose name has a dot needs quotes, as in [target."release/3.8.x"].'
    return f"Did you mean `{get_close_matches(name.lower(), known, n=1, cutoff=0)[0]}`?"


def _convert(document: dict[str, Any]) -> Settings:
    try:
        return msgspec.convert(document, Settings)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at `$")
        for technical, plain in _TYPE_WORDS.items():
            cause = cause.replace(technical, plain)
        key = tuple(int(part) if part.isdigit() else part for part in re.findall(r"\w+", path))
        raise _MistakeError(key, f"is wrong. {cause}.") from error


def _check_meaning(settings: Settings) -> None:
    patterns: dict[Key, tuple[str, ...]] = {
        ("paths", "exclude"): settings.paths.exclude,
        ("paths", "warn"): settings.paths.warn,
        ("watch", "paths"): settings.watch.paths,
        ("paths", "barrier"): settings.paths.barrier,
        ("resolver", "may_edit"): settings.resolver.may_edit or (),
    }
    for index, fixup in enumerate(settings.fixups):
        patterns["fixups", index, "paths"] = fixup.paths
    expressions: dict[Key, tuple[str, ...]] = {("watch", "title"): (settings.watch.title or "",)}
    for index, check in enumerate(settings.tests.checks):
        patterns["tests", "checks", index, "paths"] = check.paths
        expressions["tests", "checks", index, "cannot_run"] = check.cannot_run
        if any(check.name == earlier.name for earlier in settings.tests.checks[:index]):
            raise _MistakeError(("tests", "checks", index, "name"), "is used twice. Give each check its own.")
    key: Key = ()
    try:
        for key in patterns:
            matcher(patterns[key])
        for key in expressions:
            for expression in expressions[key]:
                re.compile(expression)
    except (re.error, ValueError) as error:
        raise _MistakeError(key, f"holds a pattern that is not valid: {error}.") from error
    for path in settings.tests.share:
        if not f"{path}/".startswith(("/", "~/")) or not path.isprintable():
            raise _MistakeError(("tests", "share"), f"holds {path!r}. Give a full path, or one that starts with ~/.")
    for prefix in (*settings.paths.map, *settings.paths.map.values()):
        if prefix.startswith("/") or not prefix.isprintable() or {"..", ".", ".git"} & set(prefix.split("/")):
            raise _MistakeError(("paths", "map"), f"holds {prefix!r}. Use folders inside the repository.")


def _check_labels(labels: dict[str, str]) -> None:
    for pattern, branch in labels.items():
        try:
            re.sub(pattern, branch, "")
        except (re.error, IndexError) as error:
            cause = f"is no regular expression with the groups that its branch names: {error}."
            raise _MistakeError(("backport_labels", pattern), cause) from error
        if not branch.isprintable():
            raise _MistakeError(("backport_labels", pattern), r"is not printable. Write '\1' in single quotes.")


def _line_of(key: Key, text: str) -> int:
    """The line that spells out the longest beginning of the key. tomllib keeps no positions."""
    table: Key = ()
    seen: dict[Key, int] = {}
    best = (0, -1)
    for number, line in enumerate(text.split("\n"), 1):
        found = re.match(r"""\s*(\[*)((?:"[^"]*"|'[^']*'|[^=\]#"'])+)[=\]]""", line)
        if not found:
            continue
        here: Key = tuple(part.strip("\"'") for part in re.findall(r""""[^"]*"|'[^']*'|[^.\s]+""", found[2]))
        if found[1] == "[[":
            seen[here] = seen.get(here, -1) + 1
            here = (*here, seen[here])
        table, here = (here, here) if found[1] else (table, table + here)
        if here[: len(key)] == key[: len(here)]:
            best = max(best, (min(len(here), len(key)), -number))
    return -best[1]
