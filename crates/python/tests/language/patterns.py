class Point:
    __match_args__ = ("x", "y")

    def __init__(self, x, y):
        self.x = x
        self.y = y


class Colour:
    RED = "red"


def describe(subject):
    match subject:
        case None | True:
            return "singleton"
        case 0 | -1 | 2.5:
            return "number"
        case Colour.RED:
            return "constant"
        case str(text) | [str(text)]:
            return f"text {text}"
        case int() as whole if whole > 100:
            return "large"
        case []:
            return "empty"
        case [first, *_, (inner, 0)]:
            return f"nested {first} {inner}"
        case (first, *rest):
            return f"sequence {first} {rest}"
        case {"kind": "box", "size": [width, height], **others}:
            return f"box {width * height} {others}"
        case {}:
            return "mapping"
        case Point(0, y=0):
            return "origin"
        case Point(x, y) if x == y:
            return f"diagonal {x}"
        case Point(z=_):
            return "never"
    return "nothing"


for subject in (
    *(None, True, False, 1, -1, 2.5, 101, "red", "blue", ["only"], [], (), range(3)),
    *([1, 2, (3, 0)], [1, 2, (3, 4)], {"kind": "box", "size": (2, 3), "lid": 1}, {"kind": "box"}),
    *(Point(0, 0), Point(2, 2), Point(1, 2), {1}),
):
    print(describe(subject))

for item in range(4):
    match item:
        case 1:
            continue
        case 3:
            break
        case other:
            print(other)

try:
    match Point(1, 2):
        case Point(1, 2, 3):
            pass
except TypeError as error:
    print(error)
