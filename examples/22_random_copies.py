"""Dropouts that share a generator"""
# One generator chains two dropouts that have
# no edge between them. With 4 copies they
# overlap, and draw other masks.
import millpond

millpond.set_resources(parallel_random_copies=1)
millpond.seed_resources(7)
graph = millpond.Graph(context="gpu")
x = graph.variable("x", (4096, 4096))
for name in ("first", "second"):
    graph.add("Dropout", x, name=name, p=0.5)

print(round(graph.run()["seconds"] * 1e6), "µs")
for name in ("first", "second"):
    mask = graph.drawn(name, 16).int()
    print(name, *mask.tolist())
