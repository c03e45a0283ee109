"""Normalisation, and distances between vectors."""

import torch
from check import check, sample

check(lambda x: torch.layer_norm(x, (2, 3)), sample(2, 2, 3))
check(lambda x, w, b: torch.layer_norm(x, (3,), w, b), sample(2, 3), sample(3), sample(3))
check(lambda x: torch.rms_norm(x, (2, 3)), sample(2, 2, 3))
check(lambda x, w: torch.rms_norm(x, (3,), w), sample(2, 3), sample(3))
check(lambda x: torch.group_norm(x, 2), sample(2, 6))
check(lambda x, w, b: torch.group_norm(x, 2, w, b), sample(2, 4, 2), sample(4), sample(4))
check(torch.cosine_similarity, sample(2, 3), sample(1, 3))
check(torch.pairwise_distance, sample(2, 3), sample(2, 3))
