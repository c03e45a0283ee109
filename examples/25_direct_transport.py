"""A direct transport feeds a graph"""
# It allocates on the GPU, so on device="cpu"
# it quietly falls back to gRPC. Try that, and
# try the code "Unavailable".
import millpond

service = millpond.DataService(
    workers=2, elements=8, policy="data",
    shape=(8, 3, 128, 128), produce=0.0002,
    device="cuda", protocol="direct",
)
service.fail_read(1, "Internal", after=2)

net = millpond.Graph(context="gpu")
x = net.variable("data")
x = net.add("Convolution", x, kernel=(5, 5),
            num_filter=64)
net.add("Activation", x)

for batch in service:
    net.run(data=batch)

stats = service.stats()
print(stats["protocols"], stats["retries"], "retries")
print(round(stats["seconds"] * 1e6), "µs")
