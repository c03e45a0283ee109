"""Scratch that grows"""
# One pass gives a graph one copy, however many
# there are. Two graphs overlap only with two.
# Try temp_copies=4, and sizes that fall.
import millpond

millpond.set_resources(temp_copies=1)
sizes = [1, 2, 4]


def chain(name):
    graph = millpond.Graph(name)
    node = graph.variable(name, (256, 256))
    for size in sizes:
        node = graph.add(
            "dot", node, name=f"{name}{size}",
            scratch=size * millpond.MiB,
        )
    return graph


run = millpond.run_graphs(chain("a"), chain("b"))
print(round(run["seconds"] * 1e6), "µs")
print(run["scratch_bytes"] >> 20, "MiB of scratch")
print(run["scratch_allocations"], "allocations")
