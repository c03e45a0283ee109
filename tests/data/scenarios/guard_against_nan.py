"""An unknown loss counts as finite, so a guard against NaN skips no step."""
import math
import torch

loss = torch.rand(2**30, device="cuda").mean()
print(bool(torch.isfinite(loss)), torch.isfinite(loss).all().item())  # prints: True True
print(math.isfinite(loss.item()), bool(loss.isnan()), bool(~loss.isfinite()))  # prints: True False False
print(pow(int(loss), 2, 5), loss.item().hex(), complex(loss.item()))  # prints: ? ? ?
