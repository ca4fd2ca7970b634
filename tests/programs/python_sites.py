"""Waits, locks and work at lines that the tests find by their comments."""

import ctypes
import json
import multiprocessing
import os
import sys
import threading
import time


def nap():
    time.sleep(0.02)  # naps


def größe():
    yield from (nap() for _ in range(1))  # in a generator


class Sleeper:
    def __init__(self):
        list(größe())  # constructs


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for step in range(5000):
            step * step // 7 * step % 3 + step * step // 5 * step % 3  # spins


def through_c():
    sorted([0.3], key=spin)  # sorts


def hold(lock):
    for _ in range(2):
        with lock:  # takes the lock
            time.sleep(0.05)


def together(kind, target, *arguments):
    workers = [kind(target=target, args=arguments) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()  # joins


def sites():
    Sleeper()  # makes one
    json.loads("{}", object_hook=lambda _: nap())  # parses
    ctypes.CDLL(None).usleep(20000)  # by ctypes
    threading.Event().wait(0.02)  # waits for an event
    for number in range(3):
        exec(compile("\n" * number + "time.sleep(0.02)", f"made{number}.py", "exec"))


def threads():
    together(threading.Thread, hold, threading.Lock())
    together(threading.Thread, spin, 0.05)


def everything():
    sites()
    through_c()
    threads()


def one_line():
    lock = threading.Lock()
    together(threading.Thread, lambda: (lock.acquire(), time.sleep(0.2), lock.release()))


def hold_after(barrier, lock):
    barrier.wait()
    hold(lock)


def processes():
    context = multiprocessing.get_context(sys.argv[2])
    together(context.Process, hold_after, context.Barrier(2), context.Lock())


def deadlock():
    first, second, both = threading.Lock(), threading.Lock(), threading.Barrier(2)

    def take(outer, inner):
        with outer:
            both.wait()
            inner.acquire()  # deadlocks

    threading.Thread(target=take, args=(first, second)).start()
    take(second, first)


def daemons():
    def doze():
        while True:
            time.sleep(0.0002)

    for _ in range(8):
        threading.Thread(target=doze, daemon=True).start()
    time.sleep(0.02)
    if os.fork() == 0:
        nap()
        sys.exit()
    os.wait()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    print("done")
