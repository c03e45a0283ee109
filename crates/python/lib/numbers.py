"""The kinds of number, for `isinstance`."""

from __future__ import annotations

from abc import ABCMeta


class Number(metaclass=ABCMeta):
    __slots__ = ()

    def __init_subclass__(cls) -> None:
        if cls.__module__ != __name__ and cls.__bases__ != (Number,):
            import _native

            _native.refuse("Deriving from a class of `numbers`")


class Complex(Number):
    __slots__ = ()


class Real(Complex):
    __slots__ = ()


class Rational(Real):
    __slots__ = ()


class Integral(Rational):
    __slots__ = ()


Complex.register(complex)
Real.register(float)
Integral.register(int)
