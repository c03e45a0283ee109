"""One scratch, two branches"""
# No edge joins the branches, yet they take turns:
# every convolution holds the same temp space.
# Try op = "Activation", or private scratch.
import millpond

op = "Convolution"
graph = millpond.Graph()
image = graph.variable("image", (1, 16, 128, 128))
ends = []
for side in ("left", "right"):
    node = image
    for i in (1, 2):
        node = graph.add(
            op, node, name=f"{side}{i}",
            kernel=(3, 3), pad=(1, 1),
            num_filter=16,
        )
    ends.append(node)
graph.add("Concat", *ends, name="join")

print(round(graph.run()["seconds"] * 1e6), "µs")
