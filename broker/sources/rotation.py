"""Reads a growing file, and finds the offset again after the file is rotated. All calls block.

An offset is recognised by the bytes that lead up to it, since an inode may be used again and a file that was
emptied may have grown past its old size.
"""

import hashlib
import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .base import READ_SIZE

SAMPLE = 4096  # a mark hashes so many bytes at the file's start, and as many just before the offset


class Mark(NamedTuple):
    """An offset in a file, with what is needed to recognise that file under another name."""

    inode: str  # as text: it may not fit SQLite's integers
    offset: int
    digest: bytes


class FollowedFile:
    """One file that is, or once was, at `path`. `next` is the file to go on with when this one is over."""

    def __init__(self, path: Path, file: Path) -> None:
        self._path = path
        self._descriptor = os.open(file, os.O_RDONLY | os.O_NONBLOCK)  # a pipe would wait for a writer
        self._status = os.fstat(self._descriptor)
        if not stat.S_ISREG(self._status.st_mode):
            self.close()
            raise OSError(f"{file} is not a regular file")
        self.mark = self._mark_at(0)
        self.next: Path | None = None

    def close(self) -> None:
        os.close(self._descriptor)

    def fits(self, mark: Mark) -> bool:
        return self._mark_at(mark.offset).digest == mark.digest

    def read(self, max_size: int = READ_SIZE) -> bytes | None:
        """Returns the next bytes, which are empty if there are none yet, or None once the file has ended."""
        self.next = self._successor()  # checked first, so that its writer's last bytes here are not missed
        data = os.pread(self._descriptor, max_size, self.mark.offset)
        ahead = self._mark_at(self.mark.offset + len(data)) if data else self.mark
        if self.fits(self.mark):  # checked last, as it may be emptied at any moment
            self.mark = ahead
            return None if self.next and not data else data
        if copy := find(self._path, self.mark):
            self.close()
            self._descriptor, self._status = copy._descriptor, copy._status
            return b""
        self.next = self._path
        return None

    def _successor(self) -> Path | None:
        """Returns the file that replaced this one, once it has data.

        Until then the writer may still be using this one.
        """
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        if os.path.samestat(status, self._status):
            return None
        return self._rotated_after(self._path) or (self._path if status.st_size else None)

    def _rotated_after(self, path: Path) -> Path | None:
        """Returns the file that was written next, among those whose names differ only in their numbers."""
        others = _rotated_files(path)
        shapes = {other: re.sub(r"\d+", "0", other.name.removeprefix(path.stem)) for other in others}
        mine = {shapes[other] for other, status in others.items() if os.path.samestat(status, self._status)}
        written = os.fstat(self._descriptor).st_mtime_ns
        later = [other for other in others if shapes[other] in mine and others[other].st_mtime_ns > written]
        return min(later, key=lambda other: others[other].st_mtime_ns, default=None)

    def _mark_at(self, offset: int) -> Mark:
        size = min(offset, SAMPLE)
        sample = os.pread(self._descriptor, size, 0) + os.pread(self._descriptor, size, offset - size)
        return Mark(str(self._status.st_ino), offset, hashlib.sha256(sample).digest())


def find(path: Path, mark: Mark) -> FollowedFile | None:
    """Finds the file that was read up to a mark: at the path, or moved or copied to a name beside it."""
    files = _rotated_files(path)
    with suppress(OSError):
        files = {path: path.stat(), **files}
    ranks = {file: (str(status.st_ino) == mark.inode, status.st_mtime_ns) for file, status in files.items()}
    for file in sorted(ranks, key=ranks.__getitem__, reverse=True):
        if mark.offset or ranks[file][0]:  # any file fits a mark at the start
            with suppress(OSError):
                if (followed := FollowedFile(path, file)).fits(mark):
                    return followed
                followed.close()
    return None


def _rotated_files(path: Path) -> dict[Path, os.stat_result]:
    """Lists the rotated files: app.log.1, app.log-20260131, app-2026-01-31.log, app.log.old."""
    stem, suffix = re.escape(path.stem), re.escape(path.suffix)
    names = re.compile(rf"{stem}(?:{suffix}[._-].+|[._-]\d[\d._T-]*{suffix})")
    found = {}
    with suppress(OSError):
        for other in path.parent.iterdir():
            if names.fullmatch(other.name):
                with suppress(OSError):
                    found[other] = other.stat()
    return found
