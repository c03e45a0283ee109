"""Threads that hand work to each other, in a way whose output does not depend on their order."""

import queue
import threading


class Doubler(threading.Thread):
    def __init__(self, jobs: queue.Queue, results: queue.Queue) -> None:
        super().__init__(name="doubler")
        self.jobs = jobs
        self.results = results

    def run(self) -> None:
        while (job := self.jobs.get()) is not None:
            self.results.put((threading.current_thread().name, 2 * job))


jobs: queue.Queue = queue.Queue(maxsize=1)
results: queue.Queue = queue.Queue()
doubler = Doubler(jobs, results)
print(doubler.is_alive(), doubler.ident, doubler.daemon, doubler)
doubler.start()
for job in [1, 2, 3, None]:
    jobs.put(job)
doubler.join()
print([results.get() for _ in range(3)], doubler.is_alive(), threading.active_count())
try:
    results.get(timeout=0.01)
except queue.Empty:
    print("empty")

own = threading.local()
own.value = "main"
ready = threading.Condition()
seen = []
permits = threading.Semaphore(1)


def visit(number: int) -> None:
    with permits, ready:
        seen.append((number, hasattr(own, "value")))
        own.value = number
        ready.notify()


visitors = [threading.Thread(target=visit, args=(number,)) for number in range(2)]
for visitor in visitors:
    visitor.start()
with ready:
    ready.wait_for(lambda: len(seen) == 2)
print(sorted(seen), own.value, visitors[0].name, threading.main_thread().name)

lock = threading.Lock()
print(lock.acquire(), lock.acquire(False), lock.acquire(timeout=0.01), threading.Event().wait(0.01))
again = threading.RLock()
with again, again:
    print("twice")
timer = threading.Timer(0.01, print, ["late"])
timer.start()
timer.join()
