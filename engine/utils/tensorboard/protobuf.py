"""The wire format of Protocol Buffers: a message is its fields' encodings, one after another.

Each function encodes one field, given its number in the message's `.proto` definition.
"""

import struct

import numpy as np

_VARINT, _EIGHT_BYTES, _SIZED, _FOUR_BYTES = 0, 1, 2, 5


def integer(field: int, value: int) -> bytes:
    return _key(field, _VARINT) + _varint(value % 2**64)


def float32(field: int, value: float) -> bytes:
    with np.errstate(over="ignore"):  # A loss that has diverged becomes infinity.
        return _key(field, _FOUR_BYTES) + np.array(value).astype("<f4").tobytes()


def float64(field: int, value: float) -> bytes:
    return _key(field, _EIGHT_BYTES) + struct.pack("<d", value)


def string(field: int, value: str) -> bytes:
    return message(field, utf8(value))


def message(field: int, *parts: bytes) -> bytes:
    """A nested message made of these fields. Raw bytes and packed numbers are framed alike."""
    content = b"".join(parts)
    return _key(field, _SIZED) + _varint(len(content)) + content


def utf8(text: str) -> bytes:
    """Valid UTF-8 for any text, even a file name with undecodable bytes."""
    return text.encode("utf-8", "backslashreplace")


def _key(field: int, wire_type: int) -> bytes:
    return _varint(field << 3 | wire_type)


def _varint(value: int) -> bytes:
    """Seven bits in each byte, lowest first. The top bit says that more follow."""
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
