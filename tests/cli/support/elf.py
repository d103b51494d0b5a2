"""Rewrites a 64-bit core, for the files that no writer here produces."""
import struct
from dataclasses import astuple, dataclass
from pathlib import Path

LOAD = 1
PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")


@dataclass
class Segment:
    type: int
    flags: int
    offset: int
    address: int
    physical: int
    file_size: int
    size: int
    alignment: int


class Core:
    def __init__(self, path):
        self.data = bytearray(Path(path).read_bytes())
        (start,), (count,) = struct.unpack_from("<Q", self.data, 32), struct.unpack_from("<H", self.data, 56)
        self.segments = [Segment(*PROGRAM_HEADER.unpack_from(self.data, start + i * PROGRAM_HEADER.size))
                         for i in range(count)]

    def _offset(self, address):
        return next(s.offset + address - s.address for s in self.segments
                    if s.type == LOAD and 0 <= address - s.address < s.file_size)

    def read(self, address):
        return struct.unpack_from("<Q", self.data, self._offset(address))[0]

    def write(self, address, value):
        struct.pack_into("<Q", self.data, self._offset(address), value)

    def save(self, path):
        """Appends a new table of segments; from 65,535 on, a section header holds their number."""
        table = b"".join(PROGRAM_HEADER.pack(*astuple(segment)) for segment in self.segments)
        count, data = len(self.segments), self.data + table
        struct.pack_into("<QQ", data, 32, len(self.data), len(data))
        struct.pack_into("<HHHH", data, 56, min(count, 0xffff), 64, 1, 0)
        path.write_bytes(data + struct.pack("<44xI16x", count))
        return path
