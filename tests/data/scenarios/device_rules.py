"""What waits, and what does not."""
import time
import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
print(len({torch.cuda.Stream() for _ in range(100)}))  # prints: 32


def waits(action):
    torch.cuda.synchronize()
    torch.cuda._sleep(10**8)
    action()
    return main.query()


x, pageable, pinned = torch.ones(8, device="cuda"), torch.ones(8), torch.ones(8, pin_memory=True)
print(waits(lambda: x.sum().item()), waits(lambda: str(x)), waits(lambda: pinned.cuda()))  # prints: True True True
print(waits(lambda: x.clone()), waits(lambda: pageable.cuda(non_blocking=True)))  # prints: False False
print(waits(lambda: pageable.copy_(x, non_blocking=True)), waits(lambda: pinned.copy_(x, non_blocking=True)))  # prints: True False
print(waits(lambda: torch.linalg.inv_ex(x[:1, None])), waits(lambda: torch.linalg.inv(x[:1, None])))  # prints: False True
print(x.to("cpu", non_blocking=True).is_pinned(), x.cpu().is_pinned())  # prints: True False

# A read waits for the current stream only, but releasing a segment waits for all.
with torch.cuda.stream(side):
    torch.cuda._sleep(10**9)
x.tolist()
print(side.query())  # prints: False
torch.empty(2**24, device="cuda")
torch.cuda.empty_cache()
print(side.query())  # prints: True

# A staged copy has taken its values by the time it returns.
torch.cuda._sleep(10**8)
y = pageable.cuda(non_blocking=True)
pageable.zero_()
print(y.sum().item())  # prints: 8.0

# A wait uses the record made before it, and polling moves the clock.
start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
start.record()
side.wait_event(start)
torch.cuda._sleep(1_400_000)
start_again = main.record_event()
end.record()
side.synchronize()
print(end.query())  # prints: False
before = time.perf_counter()
while not end.query():
    pass
print(round(start.elapsed_time(end), 1), round((time.perf_counter() - before) * 1000, 1))  # prints: 1.0 1.0
