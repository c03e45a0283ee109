"""A job that leaks"""
import torch
from millpond import MiB, configure

configure(memory="4GiB")


def load_weights():
    return torch.empty(256 * MiB, device="cuda")


def encode(layers):
    return [torch.empty(24 * MiB, device="cuda") for _ in range(layers)]


def predict():
    features = encode(12)
    return torch.empty(32 * MiB, device="cuda")


def evaluate(history):
    # The whole output is kept, for the sake of one number.
    history.append(predict())


weights, history = load_weights(), []
for step in range(20):
    evaluate(history)
