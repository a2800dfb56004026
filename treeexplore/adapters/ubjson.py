"""Reads the Universal Binary JSON that XGBoost writes, with typed arrays as NumPy views."""

import struct
from typing import Any

import numpy as np

_FORMATS = dict(zip(b"iUIlLdD", "bBhiqfd", strict=True))
_NUMBERS = {marker: struct.Struct(">" + code) for marker, code in _FORMATS.items()}
_DTYPES = {marker: np.dtype(">" + code) for marker, code in _FORMATS.items()}
_CONSTANTS = {ord("T"): True, ord("F"): False, ord("Z"): None}
_OBJECT, _END_OBJECT, _ARRAY, _END_ARRAY, _STRING, _TYPE, _COUNT = b"{}[]S$#"


def loads(data: bytes) -> Any:
    """Damaged input raises a built-in error before it can ask for more memory than its size."""

    def size(at: int) -> tuple[int, int]:
        number = _NUMBERS[data[at]]
        (count,) = number.unpack_from(data, at + 1)
        if not 0 <= count <= len(data):
            raise ValueError(f"impossible length at byte {at}")
        return count, at + 1 + number.size

    def text(at: int) -> tuple[str, int]:
        count, at = size(at)
        return data[at : at + count].decode(), at + count

    def array(at: int) -> tuple[Any, int]:
        if data[at] == _TYPE:
            dtype = _DTYPES[data[at + 1]]
            count, at = size(at + 3)
            return np.frombuffer(data, dtype, count, at), at + count * dtype.itemsize
        count, items = -1, list[Any]()
        if data[at] == _COUNT:
            count, at = size(at + 1)
        while len(items) < count or (count < 0 and data[at] != _END_ARRAY):
            item, at = value(at)
            items.append(item)
        return items, at + (count < 0)

    def value(at: int) -> tuple[Any, int]:
        marker, at = data[at], at + 1
        if marker == _ARRAY:
            return array(at)
        if marker == _STRING:
            return text(at)
        if marker == _OBJECT:
            members = {}
            while data[at] != _END_OBJECT:
                key, at = text(at)
                members[key], at = value(at)
            return members, at + 1
        if marker in _CONSTANTS:
            return _CONSTANTS[marker], at
        return _NUMBERS[marker].unpack_from(data, at)[0], at + _NUMBERS[marker].size

    return value(0)[0]
