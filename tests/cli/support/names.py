"""The core of tests/corefiles/names/objects.cpp, and where its blocks are."""
import functools

from .programs import build, core_of


@functools.cache
def objects_core():
    return core_of([build("names/objects.cpp")])


@functools.cache
def planted():
    lines = (objects_core().parent / "output").read_text().splitlines()
    return {name: int(address, 16) for name, address in map(str.split, lines)}
