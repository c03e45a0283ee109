"""The shape of a neural network's Python: hooks on attributes, and calls through objects."""


class Module:
    def __init__(self):
        object.__setattr__(self, "_modules", {})

    def __setattr__(self, name, value):
        if isinstance(value, Module):
            self._modules[name] = value
        else:
            super().__setattr__(name, value)

    def __getattr__(self, name):
        modules = self.__dict__["_modules"]
        if name in modules:
            return modules[name]
        raise AttributeError(name)

    def __call__(self, *args, **kwargs):
        return self.forward(*args, **kwargs)


class Number:
    def __init__(self, value):
        self.value = value

    def __add__(self, other):
        return Number(self.value + other)


class Layer(Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner
        self.bias = 1

    def forward(self, x):
        return (x if self.inner is None else self.inner(x)) + self.bias


def main():
    total = 0
    for _ in range(1_000):
        model = None
        for _ in range(30):
            model = Layer(model)
        for _ in range(10):
            total += model(Number(0)).value
    print(total)


main()
