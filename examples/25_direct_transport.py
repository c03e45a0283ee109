"""A service feeds a graph"""
# Try the code "Unavailable". Then drop that line
# and try device="cpu": a direct transport needs
# a GPU, so it quietly falls back to gRPC.
import millpond

service = millpond.DataService(
    workers=2, elements=8, policy="data",
    shape=(8, 3, 128, 128), produce=0.0002,
    device="cuda", protocol="direct",
    heartbeat=0.001,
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
retries = stats["retries"]
print(stats["protocols"], retries, "retries")
print(round(stats["seconds"] * 1e6), "µs")
