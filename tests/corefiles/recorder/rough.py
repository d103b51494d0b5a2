"""Calls malloc without the lock while threads come and go, the process forks, and the interpreter ends."""
import asyncio
import ctypes
import gc
import os
import signal
import threading
import warnings

warnings.simplefilter("ignore")
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]


def churn(rounds):
    for number in range(rounds):
        libc.free(libc.malloc(100 + number % 1000))


def regex_forever():
    """Each call spends long outside the lock, and allocates all the time."""
    compiled = ctypes.create_string_buffer(1024)
    while True:
        libc.regcomp(compiled, b"(a|b|c){1,60}", 1)
        libc.regfree(compiled)


class Finalized:
    def __del__(self, churn=churn):
        churn(3)


async def task(depth):
    await asyncio.sleep(0)
    return [bytes(1000)] + (await task(depth - 1) if depth else [])


def recurse(depth):
    return recurse(depth - 1) if depth else bytes(1000)


for _ in range(2):
    threading.Thread(target=regex_forever, daemon=True).start()
signal.signal(signal.SIGUSR1, lambda *_: bytes(1000))
for turn in range(6):
    threads = [threading.Thread(target=churn, args=[3]) for _ in range(3)]
    for thread in threads:
        thread.start()
    cycle = Finalized()
    cycle.itself = cycle
    gc.collect()
    os.kill(os.getpid(), signal.SIGUSR1)
    eval(compile("bytes(1000)", "x" * 700 + str(turn), "eval"))
    recurse(300)
    child = os.fork()
    if not child:
        churn(20)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    for thread in threads:
        thread.join()
print(len(asyncio.run(task(5))))
