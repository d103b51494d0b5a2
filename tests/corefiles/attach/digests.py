"""Repeats one computation in threads and in children until a line arrives; "sound" if it never differed."""
import hashlib
import json
import os
import select
import sys
import threading
import zlib


def digest():
    rows = json.loads(json.dumps([{"id": number, "text": "x" * number} for number in range(900)]))
    return hashlib.sha256(zlib.decompress(zlib.compress(repr(rows).encode()))).digest()


def agrees_in_child():
    if not (child := os.fork()):
        os._exit(digest() != EXPECTED)
    return os.waitpid(child, 0)[1] == 0


def repeat(check):
    while not select.select([sys.stdin], [], [], 0)[0]:
        if not check():
            return
    finished.append(check)


EXPECTED, finished = digest(), []
threads = [threading.Thread(target=repeat, args=[lambda: digest() == EXPECTED]) for _ in range(2)]
for thread in threads:
    thread.start()
print("ready", flush=True)
repeat(agrees_in_child)
for thread in threads:
    thread.join()
print("sound" if len(finished) == 3 else "harmed")
