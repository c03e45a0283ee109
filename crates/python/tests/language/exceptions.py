def attempt(action):
    try:
        print(action())
    except Exception as error:
        print(type(error).__name__, error)


import sys

print("-- chains")


def chained(how):
    try:
        {}["key"]
    except KeyError as error:
        if how == "cause":
            raise ValueError(how) from error
        if how == "none":
            raise ValueError(how) from None
        int("x")


for how in ("cause", "none", "context"):
    try:
        chained(how)
    except ValueError as error:
        print(repr(error.__cause__), repr(error.__context__), error.__suppress_context__)

print("-- tracebacks")


def inner():
    hidden = 1
    try:
        1 / 0
    finally:
        print("finally")


def middle():
    try:
        inner()
    except ZeroDivisionError:
        raise


try:
    middle()
except ArithmeticError as error:
    entry = error.__traceback__
    while entry.tb_next:
        print(entry.tb_frame.f_code.co_name, entry.tb_lineno)
        entry = entry.tb_next
    print(entry.tb_frame.f_locals, entry.tb_frame.f_back.f_code.co_name)
attempt(lambda: error)
print(sys.exc_info(), (lambda: sys._getframe(1).f_lineno)())

print("-- finally")


def overrides():
    for n in range(3):
        try:
            try:
                raise KeyError(n)
            finally:
                if n == 0:
                    continue
        except KeyError:
            return "except"
        finally:
            print("leaving", n)


def swallows():
    try:
        raise KeyError
    finally:
        return sys.exception().__class__


print(overrides(), swallows(), sys.exception())

print("-- with")


class Context:
    def __init__(self, name, swallow=False):
        self.name = name
        self.swallow = swallow

    def __enter__(self):
        print("enter", self.name)
        return self.name

    def __exit__(self, kind, error, traceback):
        print("exit", self.name, kind, error, traceback is None)
        return self.swallow


def returns():
    with Context("a") as a, Context("b"):
        return a


def use(manager):
    with manager as (first, second):
        pass


print(returns())
with Context("outer", swallow=True), Context("inner"):
    raise IndexError("raised")
attempt(lambda: use(1))
attempt(lambda: use(Context("abc")))

print("-- classes of exception")


class Custom(ValueError, KeyError):
    def __init__(self, code, *, detail=None):
        super().__init__(f"code {code}")
        self.code = code


def throw(what):
    raise what


def catch(what):
    try:
        raise ValueError
    except what:
        pass


def bare():
    raise


attempt(lambda: throw(Custom(1, detail=2)))
attempt(lambda: throw(Custom))
attempt(lambda: throw(3))
attempt(lambda: catch(int))
attempt(bare)
attempt(lambda: ValueError(x=1))
print(repr(Custom(2)), Custom(2).args, str(KeyError("k")), repr(Exception()), Exception(1, 2))
print(OSError(5, "Broken"), OSError("plain").errno, SystemExit(3).code, IOError, Warning.__mro__)
print(ImportError("m", name="n").name, StopIteration().value, issubclass(TabError, SyntaxError))
note = ValueError()
note.add_note("noted")
print(note.__notes__)
try:
    assert 1 > 2, "message"
except AssertionError as error:
    print(repr(error))
try:
    import no_such_module.part
except ImportError as error:
    print(type(error).__name__, error, error.name)

print("-- recursion")


def endless():
    endless()


class Mirror:
    def __repr__(self):
        return repr(self)

    def __getattr__(self, name):
        return self.other


for action in (endless, lambda: repr(Mirror()), lambda: Mirror().x):
    try:
        action()
    except RecursionError:
        print("RecursionError")
