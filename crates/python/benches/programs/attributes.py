class Point:
    def __init__(self, x, y):
        self.x = x
        self.y = y

    def moved(self, dx):
        return Point(self.x + dx, self.y)

    @property
    def size(self):
        return self.x + self.y


class Counter(Point):
    def __init__(self):
        super().__init__(0, 0)

    def add(self, amount):
        self.x += amount


def main():
    point = Point(0, 1)
    counter = Counter()
    for _ in range(1_000_000):
        point = point.moved(1)
        counter.add(point.size)
    print(counter.x)


main()
