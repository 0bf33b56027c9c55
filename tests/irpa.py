"""Just enough of IREE's parameter archive for tests: plain bytes by name."""

import struct

HEADER = struct.Struct("<4sHH10Q")
ENTRY = struct.Struct("<QIQ5Q")
SPLAT, DATA = 1, 2


def read(path):
    content = path.read_bytes()
    *_, count, at, _, names, _, storage, _ = HEADER.unpack_from(content)
    tensors = {}
    for _ in range(count):
        size, _, _, name, length, *_ = ENTRY.unpack_from(content, at)
        start, total = struct.unpack_from("<QQ", content, at + ENTRY.size)
        key = content[names + name : names + name + length].decode()
        tensors[key] = content[storage + start : storage + start + total]
        at += -(-size // 16) * 16
    return tensors


def write(path, tensors):
    """A value is an array, or a pair of one element and how often it is repeated."""
    entries, names, storage = b"", b"", b""
    for name, value in tensors.items():
        if isinstance(value, tuple):
            one = value[0].tobytes()
            kind, tail = SPLAT, struct.pack("<Q16sB", len(one) * value[1], one, len(one))
        else:
            kind, tail = DATA, struct.pack("<QQ", len(storage), value.nbytes)
            storage += value.tobytes()
        entry = ENTRY.pack(ENTRY.size + len(tail), kind, 0, len(names), len(name), 0, 0, 0) + tail
        entries += entry + bytes(-len(entry) % 16)
        names += name.encode()
    places, at = [], HEADER.size
    for segment in (entries, names, storage):
        places += [at, len(segment)]
        at += len(segment)
    header = HEADER.pack(b"IRPA", 0, 0, HEADER.size, 0, 0, len(tensors), *places)
    path.write_bytes(header + entries + names + storage)
