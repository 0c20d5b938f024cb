"""Paths that git takes, but that Windows or macOS cannot check out."""

import re
import unicodedata
from collections import defaultdict

from reactor.git.repo import Repo
from reactor.git.runner import encode

_LONGEST_NAME_BYTES = 255
_LONGEST_WINDOWS_PATH = 259
# HFS+ ignores these characters in a name.
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_BAD_NAMES = (
    (re.compile(r"^(\.git|git~1)[. ]*(:|$)"), "git keeps that name for itself"),
    (re.compile(r"^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\.|$)"), "Windows reserves that name"),
    (re.compile(r'[<>:"\\|?*\x00-\x1f]'), "Windows forbids one of its characters"),
    (re.compile(r"[. ]$"), "Windows forbids a name that ends in a dot or a space"),
    (re.compile("[\udc80-\udcff]"), "macOS forbids a name that is not UTF-8"),
)


def _folded(name: str) -> str:
    """The same for names that a file system without case, or with normalised Unicode, takes for one."""
    return unicodedata.normalize("NFD", _INVISIBLE.sub("", name)).lower()


def unportable_paths(repo: Repo, before: str, after: str) -> dict[str, str]:
    """The files and folders that `after` adds and some system cannot check out, each with the reason."""
    faults = {}
    new_names: dict[str, set[str]] = defaultdict(set)
    for change in repo.changes(before, after):
        if change.new and change.new.mode == "120000" and _folded(change.path).split("/")[-1] == ".gitmodules":
            faults[change.path] = "git refuses a symbolic link of that name"
        if change.old is None:
            if len(change.path) > _LONGEST_WINDOWS_PATH:
                faults[change.path] = f"Windows limits a path to {_LONGEST_WINDOWS_PATH} characters"
            parts = change.path.split("/")
            for depth, name in enumerate(parts):
                new_names["".join(f"{part}/" for part in parts[:depth])].add(name)
    for folder, names in new_names.items():
        if added := names.difference(repo.names_in(before, folder)):
            spellings = defaultdict(list)
            for name in repo.names_in(after, folder):
                spellings[_folded(name)].append(name)
            for name in sorted(added):
                twins = [folder + other for other in spellings[_folded(name)] if other != name]
                if fault := _fault_of(name, twins):
                    faults[folder + name] = fault
    return faults


def _fault_of(name: str, twins: list[str]) -> str | None:
    if twins:
        return f"it differs from {twins[0]} only in case or in Unicode form, which macOS or Windows ignores"
    if len(encode(name)) > _LONGEST_NAME_BYTES:
        return f"file systems limit a name to {_LONGEST_NAME_BYTES} bytes"
    return next((reason for pattern, reason in _BAD_NAMES if pattern.search(_folded(name))), None)
