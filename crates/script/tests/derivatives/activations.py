"""Activations. The inputs lie on every piece of each, clear of the kinks."""

import torch
from check import check, check_twice, sample

nn = torch._C._nn
signed = torch.tensor([-3.5, -1.7, -0.6, -0.2, 0.3, 0.8, 1.4, 6.5], dtype=torch.float64)

for place, names in (
    (nn, "relu6 leaky_relu hardtanh hardsigmoid hardswish gelu silu mish elu"),
    (torch, "relu selu celu"),
):
    for name in names.split():
        check(getattr(place, name), signed)
        check(getattr(place, f"{name}_"), signed)
for function in (nn.softplus, nn.log_sigmoid, nn.glu):
    check(function, signed)
check(lambda x: (nn.gelu(x, approximate="tanh"), torch.celu(x, 2.0), nn.softplus(x, 2, 2)), signed)
check(lambda x: (torch.threshold(x, 0.5, 2.0), torch.threshold_(x * 1, 0.5, 2.0)), signed)
check(torch.prelu, signed.view(2, 4), sample(4))

# A gradient penalty differentiates these twice.
PIECEWISE = torch.relu, nn.leaky_relu, nn.hardtanh, nn.hardsigmoid, nn.softshrink, torch.hardshrink
for function in (nn.silu, *PIECEWISE):
    check_twice(lambda x, function=function: function(x) * x, signed)
