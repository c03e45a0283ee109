"""A worker restarts"""
# Under "dynamic" the rest of its split is lost.
# Under "data" it begins again. So it does under
# "off", where every worker sends everything.
import torch, millpond

service = millpond.DataService(
    workers=3, elements=36,
    policy="dynamic", split_size=6,
)
service.restart(1, at=0.006)

for batch in service:
    torch.cuda._sleep(500_000)

stats = service.stats()
print(len(stats["delivered"]), "delivered")
print("repeated:", stats["repeated"])
print("lost:", stats["lost"])
