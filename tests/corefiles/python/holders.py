"""Holds one marked object in each way that Python has, loses some, and leaves some garbage.

Before "ready" it prints, as JSON, the address of each marked object by the path that leads to it.
"""
import collections
import ctypes
import functools
import gc
import json
import os
import sys
import threading
import weakref

marks = {}


def mark(path):
    value = bytearray(1000)
    marks[path] = id(value)
    return value


class Session:
    registry = [mark("__main__.Session.registry[0]")]

    def __init__(self, number):
        self.user = "user-%d" % number
        self.age = -number * 1000
        self.ratio = 0.5
        self.admin = True
        self.email = None
        self.city = "Zürich \u20ac"
        self.history = [bytes(900 + i) for i in range(3)]


class Slotted:
    __slots__ = ("first", "second", "__weakref__")


class Plain:
    pass


class Table(dict):
    pass


class Number(int):
    pass


class Request:
    def __init__(self):
        self.body = bytearray(2000)


class Cycle:
    def __init__(self):
        self.me = self
        self.body = bytearray(700)


class LostCycle(Cycle):
    pass


class Popped:
    pass


def with_attribute(value, path):
    value.extra = mark(path)
    return value


def make_handler():
    seen = mark("__main__.handler.__closure__.seen.cell_contents")
    return lambda: seen


def pages():
    page = mark("__main__.reader.page")
    yield
    yield page


@functools.lru_cache(maxsize=None)
def render(number):
    return "page %d" % number * 100


def lose(value):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def serve():
    for _ in range(200):
        lose(Request())
        Cycle()
    for _ in range(100):
        lose(LostCycle())


def worker():
    backlog = [mark("backlog[0]")]
    started.set()
    threading.Event().wait()  # the worker waits here
    return backlog


def fill():
    global SESSIONS, slotted, plain, materialized, table, number, handler, reader, nested, queue, unique, shrunk, watcher
    SESSIONS = {"key-%d" % i: Session(i) for i in range(3000)}
    for i in range(0, 3000, 3):
        del SESSIONS["key-%d" % i]
    SESSIONS["key-7"].history[2] = mark("__main__.SESSIONS['key-7'].history[2]")
    marks["session"] = id(SESSIONS["key-7"])
    slotted = Slotted()
    slotted.second = mark("__main__.slotted.second")
    watcher = weakref.ref(slotted)
    plain = with_attribute(Plain(), "__main__.plain.extra")
    materialized = with_attribute(Plain(), "__main__.materialized.extra")
    vars(materialized)
    table = with_attribute(Table({(1, "a"): mark("__main__.table[(1, 'a')]")}), "__main__.table.extra")
    number = with_attribute(Number(1 << 70), "__main__.number.extra")
    handler = make_handler()
    reader = pages()
    next(reader)
    nested = (0, {42: (mark("__main__.nested[1][42][0]"),)})
    queue = collections.deque([*range(1000, 1200), mark("__main__.queue[*]"), *range(1000, 1200)])
    unique = {with_attribute(Plain(), "__main__.unique[*].extra"), *range(1000, 1020)}
    # The list's spare capacity keeps the addresses of what it gave up.
    shrunk = [Popped() for _ in range(100)]
    for _ in range(40):
        lose(shrunk.pop())
    for i in range(500):
        render(i)


gc.disable()
started = threading.Event()
threading.Thread(target=worker, daemon=True).start()
started.wait()
fill()
serve()
while len(sys._current_frames()) < 2 or any(frame.f_code.co_name in ("set", "worker") for frame in sys._current_frames().values()):
    os.sched_yield()
print(json.dumps(marks))
print("ready", flush=True) or os.read(0, 1)  # the main thread waits here
