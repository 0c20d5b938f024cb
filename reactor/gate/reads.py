"""Tells which files a command opened, from their access times."""

import os
from collections.abc import Iterable
from pathlib import Path


class ReadWatch:
    """Even a `relatime` mount records the first read of a file whose access time is older than its last change."""

    def __init__(self, folder: Path, paths: Iterable[str]) -> None:
        self._folder = folder
        files = [path for path in paths if (folder / path).is_file() and not (folder / path).is_symlink()]
        # Where reads are not recorded, no file is known to be read or unread.
        self._files = files if files and _records_reads(folder) else []
        for path in self._files:
            _forget_reads(folder / path)

    def read(self) -> set[str]:
        return set(self._files) - self.unread()

    def unread(self) -> set[str]:
        return {path for path in self._files if _is_unread(self._folder / path)}


def _records_reads(folder: Path) -> bool:
    probe = folder.with_name("read-probe")
    probe.write_text("?")
    _forget_reads(probe)
    probe.read_text()
    return not _is_unread(probe)


def _forget_reads(file: Path) -> None:
    os.utime(file, ns=(0, file.stat().st_mtime_ns))


def _is_unread(file: Path) -> bool:
    try:
        return file.stat().st_atime_ns == 0
    except OSError:
        return False
