"""A job that leaks"""
import torch
from millpond import MiB, configure

configure(memory="4GiB")


def tensor(mebibytes):
    return torch.empty(mebibytes * MiB // 4, device="cuda")


def encode(layers):
    return [tensor(96) for _ in range(layers)]


def predict():
    features = encode(12)
    return tensor(128)


def evaluate(history):
    # The whole output is kept, for the sake of one number.
    history.append(predict())


weights, history = tensor(1024), []
for step in range(20):
    evaluate(history)
