"""Event files: a series of `Event` messages, each framed by its length and two checksums."""

import itertools
import os
import platform
import re
import struct
import sys
import time
from pathlib import Path

from engine.utils.tensorboard import protobuf

GRAPH, SUMMARY, SESSION_LOG = 4, 5, 7
"""The fields of `Event` that hold its content."""

_CASTAGNOLI = 0x82F63B78
_RESERVED = r'/\\:*?"<>|' if sys.platform == "win32" else r"/\\"
_UNSAFE = re.compile(rf"[{_RESERVED}\x00-\x1f]|%(?=[0-9a-f]{{2}})|^[. ](?=[. ]*\Z)")
_file_numbers = itertools.count()


def _crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ (_CASTAGNOLI if crc & 1 else 0)
    return crc


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def crc32c(data: bytes) -> int:
    """The CRC-32C checksum. That of `zlib` has another polynomial."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return crc ^ 0xFFFFFFFF


def folder_name(tag: str) -> str:
    """A tag as the name of one folder. What would lead elsewhere is escaped, as in a URL."""
    return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02x}", protobuf.utf8(tag).decode())


class EventFile:
    """A new event file in `folder`. Nothing is buffered, so a crash of the script loses nothing."""

    def __init__(self, folder: Path, suffix: str) -> None:
        # TensorBoard looks for "tfevents", and reads a folder's files in the order of their names.
        origin = f"{platform.node()}.{os.getpid()}.{next(_file_numbers):06}{suffix}"
        self.path = folder / folder_name(f"events.out.tfevents.{int(time.time()):010}.{origin}")
        self._unsynced = False
        self._start()

    def append(self, content: bytes, step: int | None, walltime: float | None) -> None:
        """Add an event, whose `content` is an encoded field of `Event`."""
        if not self.path.exists():  # Clearing out old logs should not end a run.
            self._start()
        self._write(content, step, walltime)

    def sync(self) -> None:
        """Wait until the operating system has put the file on the disk."""
        if self._unsynced and self.path.exists():
            with self.path.open("ab") as file:
                os.fsync(file.fileno())
        self._unsynced = False

    def _start(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._write(protobuf.string(3, "brain.Event:2"), None, None)  # file_version

    def _write(self, content: bytes, step: int | None, walltime: float | None) -> None:
        event = protobuf.float64(1, time.time() if walltime is None else walltime)
        event += protobuf.integer(2, 0 if step is None else int(step)) + content
        with self.path.open("ab") as file:
            file.write(_with_checksum(struct.pack("<Q", len(event))) + _with_checksum(event))
        self._unsynced = True


def _with_checksum(data: bytes) -> bytes:
    crc = crc32c(data)
    masked = (crc >> 15 | crc << 17) + 0xA282EAD8
    return data + struct.pack("<I", masked & 0xFFFFFFFF)
