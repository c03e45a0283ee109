"""A training job that fragments"""
import torch
from millpond import configure

configure(memory="8GiB")
WIDTH, LAYERS, BATCH, VOCABULARY = 1024, 6, 16, 32000


class Layer:
    def __init__(self):
        self.weights = torch.empty(12 * WIDTH, WIDTH, device="cuda")
        self.gradients = None

    def attend(self, length):
        qkv = torch.empty(BATCH, length, 3 * WIDTH, device="cuda")
        scores = torch.empty(BATCH, 8, length, length, device="cuda")
        return qkv, scores

    def feed_forward(self, length):
        return torch.empty(BATCH, length, 4 * WIDTH, device="cuda")

    def forward(self, length):
        self.saved = self.attend(length)
        self.hidden = self.feed_forward(length)

    def backward(self):
        if self.gradients is None:
            self.gradients = torch.empty_like(self.weights)
        self.saved = self.hidden = None


def loss(length):
    logits = torch.empty(BATCH, length, VOCABULARY, device="cuda")
    return logits, torch.empty_like(logits)


def keep_sample(samples):
    samples.append(torch.empty(2048, WIDTH, device="cuda"))


def train_step(model, length, samples):
    for layer in model:
        layer.forward(length)
    logits = loss(length)
    del logits
    keep_sample(samples)
    for layer in reversed(model):
        layer.backward()


model, samples = [Layer() for _ in range(LAYERS)], []
for length in (256, 384, 320, 512, 448, 640, 576, 768):
    train_step(model, length, samples)
