"""Allocates in many ways. A line that ends in a number keeps 50 blocks of about that many bytes."""
import copy
import ctypes
import gc
import os
import sys
import threading

KEPT = []
COUNT = 50
malloc_without_lock = ctypes.CDLL(None).malloc
malloc_without_lock.restype = ctypes.c_void_p


class Shop:
    def stock(self, size):
        KEPT.append(b"s" * size)  # 11000


def produce(size):
    while True:
        yield b"g" * size  # 12000


def größe_名前(size):
    KEPT.append(b"u" * size)  # 13000


def one_thread(size):
    for _ in range(COUNT):
        malloc_without_lock(size)  # 14000


def other_thread(size):
    for _ in range(COUNT):
        malloc_without_lock(size)  # 15000


def through_library(size):
    KEPT.append(copy.copy(bytearray(size)))  # 16500


def small(size):
    KEPT.append(b"t" * size)


class Finalized:
    def __del__(self):
        KEPT.append(b"f" * self.size)  # 17000


def wander(depth):
    if depth:
        wander(depth - 1)
        wander(depth - 1)
    return b"w" * (600 + depth)


def main():
    threads = [threading.Thread(target=one_thread, args=[14000]), threading.Thread(target=other_thread, args=[15000])]
    for thread in threads:
        thread.start()
    generator = produce(12000)
    for number in range(COUNT):
        Shop().stock(11000)
        KEPT.append(next(generator))
        größe_名前(13000)
        through_library(16500)
        small(100)
        cycle = Finalized()
        cycle.size, cycle.itself = 17000, cycle
        # Each is freed at once, and the next takes its addresses.
        source = "\n" * (number % 5) + "KEPT.append(b'e' * size)"
        exec(compile(source, f"made_{number // 5}.py", "exec"), {"KEPT": KEPT, "size": 18000})
    del cycle
    gc.collect()
    for thread in threads:
        thread.join()


if "fork" in sys.argv and os.fork():
    os.wait()
    sys.exit()
if "crowd" in sys.argv:  # as a large application's modules do
    wander(11)
main()
print("ready", os.getpid(), flush=True)
sys.stdin.readline()
