"""Cases in Python. corpus.h has the command line."""

import multiprocessing
import queue
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

FIXED = "fixed" in sys.argv
SCALE = int(sys.argv[-1]) if sys.argv[-1].isdigit() else 1


def slow(seconds):
    return seconds / 4 if FIXED else seconds


def together(count, target, *arguments, kind=threading.Thread):
    workers = [kind(target=target, args=arguments) for _ in range(count)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def integrate(seconds):
    end, total = time.thread_time() + seconds, 0
    while time.thread_time() < end:
        for step in range(2000):
            total += step * step


def fetch(seconds):
    time.sleep(seconds)


def store(seconds):
    time.sleep(seconds)


def python_loop():
    for _ in range(10 * SCALE):
        store(0.005)
        integrate(slow(0.03))


def python_gil():
    forks = multiprocessing.get_context("fork")
    together(2, integrate, 0.2 * SCALE, kind=forks.Process if FIXED else threading.Thread)


def refresh(lock):
    for _ in range(4 * SCALE):
        if FIXED:
            fetch(0.03)
        with lock:
            if not FIXED:
                fetch(0.03)


def python_lock():
    together(3, refresh, threading.Lock())


def python_shared_lock():
    forks = multiprocessing.get_context("fork")
    together(3, refresh, forks.Lock(), kind=forks.Process)


def drain(items):
    while items.get():
        store(0.002)


def python_queue():
    items = queue.Queue(4)
    consumer = threading.Thread(target=drain, args=(items,))
    consumer.start()
    for _ in range(20 * SCALE):
        fetch(slow(0.016))
        items.put(True)
    items.put(False)
    consumer.join()


def python_pool():
    with ThreadPoolExecutor(3) as pool:
        for _ in range(5 * SCALE):
            list(pool.map(fetch, [0.05] * 3))


globals()[sys.argv[1]]()
