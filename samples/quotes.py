"""Four threads fetch quotes into a cache, and keep its lock while they wait for the server."""

import threading
import time

cache: dict[int, float] = {}
cache_lock = threading.Lock()


def ask_server(item: int) -> float:
    time.sleep(0.02)
    return item * 1.5


def quote(item: int) -> float:
    with cache_lock:
        if item not in cache:
            cache[item] = ask_server(item)
        return cache[item]


def serve(first: int) -> None:
    for item in range(first, first + 6):
        quote(item)


threads = [threading.Thread(target=serve, args=(number * 6,)) for number in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(len(cache), "quotes")
