"""Two locks, two orders: deadlock"""
# The timed run is lucky. Press "Search schedules".
import threading
import time

weights = threading.Lock()
cache = threading.Lock()


def update():
    with weights, cache:
        print("updated")


def evict():
    time.sleep(1e-6)
    with cache, weights:
        print("evicted")


for job in (update, evict):
    name = job.__name__
    threading.Thread(target=job, name=name).start()
