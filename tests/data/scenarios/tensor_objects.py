"""A tensor is one object for as long as it lives, and a subclass passes to its results."""
import weakref
import torch

w = torch.ones(2, requires_grad=True)
w.sum().backward()
w.grad.tag = "kept"
print(w.grad.tag, id(w.grad) == id(w.grad), weakref.ref(w.grad)() is w.grad)  # prints: kept True True

hidden = w * 2
watcher = weakref.ref(hidden, lambda _: print("died"))
loss = hidden.sin().sum()
del hidden
print(watcher() is None)  # prints: False
loss.backward()  # prints: died
print(watcher() is None)  # prints: True

leaf = (torch.nn.Parameter(torch.ones(1)) * 2).grad_fn.next_functions[0][0].variable
print(type(leaf).__name__, type(leaf + 1).__name__)  # prints: Parameter Tensor


class Tagged(torch.Tensor):
    pass


x = torch.ones(2, 2).as_subclass(Tagged)
results = [x + 1, torch.cat([torch.ones(2, 2), x]), x.max(0).values, x.split(1)[0], x.T]
print({type(result).__name__ for result in results}, x.add_(1) is x)  # prints: {'Tagged'} True

saved = torch.ones(3, 3, requires_grad=True)
loss = torch.nn.functional.layer_norm(saved, [3]).sum()
saved.data = torch.ones(1)
loss.backward()  # error: RuntimeError
