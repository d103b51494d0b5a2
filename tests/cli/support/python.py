"""Changes cores of CPython."""
import struct


def patched(core, folder, changes):
    """A copy of the core with the word at each address replaced."""
    data = bytearray(core.read_bytes())
    table, count = struct.unpack_from("<Q", data, 32)[0], struct.unpack_from("<H", data, 56)[0]
    for kind, _, offset, start, _, size in (struct.unpack_from("<IIQQQQ", data, table + 56 * i) for i in range(count)):
        for address, value in changes.items():
            if kind == 1 and start <= address < start + size:
                struct.pack_into("<Q", data, offset + address - start, value)
    (folder / "core").write_bytes(data)
    return folder / "core"


def with_unknown_layout(core, folder):
    """A copy that the reader of objects declines. The script's first line of output is id(type)."""
    basic_size = int((core.parent / "output").read_text()) + 32
    return patched(core, folder, {basic_size: 1000})
