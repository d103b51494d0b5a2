"""At each "ready" a dict has more sessions, more references are lost, or there is more garbage."""
import ctypes
import gc
import sys


class Session:
    def __init__(self, number):
        self.token = "secret-value-%d" % number
        self.body = bytearray(600)


SESSIONS = {}


def work(phase):
    for number in range(phase * 2000, (phase + 1) * 2000):
        session = Session(number)
        if sys.argv[1] == "held":
            SESSIONS["secret-key-%d" % number] = session
        elif sys.argv[1] == "lost":
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))
        else:
            session.me = session


gc.disable()
for phase in range(2):
    work(phase)
    print("ready", flush=True)
    sys.stdin.readline()
