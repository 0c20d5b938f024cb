"""Lists, copies and removes the untracked files that runs leave behind."""

import os
import shutil
import stat
from collections.abc import Container, Iterable
from pathlib import Path
from typing import NamedTuple

from reactor.storage import is_reached_without_links


class Stamp(NamedTuple):
    mode: int
    size: int = 0
    modified_ns: int = 0

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


# By path, relative to a root. A folder comes before what it holds.
Stamps = dict[str, Stamp]


def list_under(root: Path, starts: Iterable[str], *, skip: Container[str] = ()) -> Stamps:
    """The given paths and all that they hold. Links are not followed."""
    listing: Stamps = {}
    waiting = sorted((path for path in starts if _is_really_under(root, path)), reverse=True)
    while waiting:
        path = waiting.pop()
        if path in skip or path in listing:
            continue
        place = f"{root}/{path}"
        try:
            found = os.lstat(place)
        except FileNotFoundError:
            continue
        if stat.S_ISDIR(found.st_mode):
            if found.st_mode & stat.S_IRWXU != stat.S_IRWXU:  # Go, for one, leaves folders that cannot be emptied.
                Path(place).chmod(found.st_mode | stat.S_IRWXU)
            listing[path] = Stamp(stat.S_IFDIR)
            waiting += [f"{path}/{name}" for name in os.listdir(place)]  # noqa: PTH208 - builds leave many files
        else:
            listing[path] = Stamp(found.st_mode, found.st_size, found.st_mtime_ns)
    return listing


def mirror(source: Path, wanted: Stamps, destination: Path, present: Stamps) -> None:
    """Makes `destination` hold `wanted` in place of `present`, touching only what differs."""
    for path, stamp in reversed(present.items()):
        if wanted.get(path) != stamp:
            place = destination / path
            if not stamp.is_folder:
                place.unlink()
            elif not any(place.iterdir()):  # It may hold a path that the listing skipped.
                place.rmdir()
    for path, stamp in wanted.items():
        if present.get(path) != stamp and _is_really_under(destination, path):
            place = destination / path
            place.parent.mkdir(parents=True, exist_ok=True)
            if stamp.is_folder:
                place.mkdir(exist_ok=True)
            elif stat.S_ISREG(stamp.mode) or stat.S_ISLNK(stamp.mode):
                shutil.copy2(source / path, place, follow_symlinks=False)


def _is_really_under(root: Path, path: str) -> bool:
    return is_reached_without_links(root, path.rpartition("/")[0])
