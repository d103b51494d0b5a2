"""What the tests of DWARF and of binaries share."""
from .heapcore import ask
from .programs import SOURCES, build


def planted(*flags, compiler=None):
    return build("typed/planted.c", SOURCES / "typed/vault.c", *flags, compiler=compiler)


def truth(core):
    """What typed/planted.c printed: (address, role, name) for each block."""
    lines = (line.split(" ", 2) for line in (core.parent / "output").read_text().splitlines())
    return [(int(address, 16), role, name) for address, role, name in lines]


def first(core, name):
    return next(address for address, _, own in truth(core) if own == name)


def counts_by_type(core, *options, members="used"):
    """How many blocks have each name, leaving out names after owners or contents."""
    counts = {}
    for group in ask(core, f"summarize {members}", *options)["groups"]:
        if group["type_source"] in ("dwarf", "vtable", "guess"):
            counts[group["type"]] = counts.get(group["type"], 0) + group["count"]
    return counts
