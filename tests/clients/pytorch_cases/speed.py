"""Times "cuda" beside "cpu", in turns, and prints the best seconds of each."""

import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from .compare import TF32, difference
from .models import resnet_50

ROUNDS = 7
# Long enough for the other side's threads to stop spinning.
REST_SECONDS = 0.25


def inference(device: str) -> Callable[[], Any]:
    images = torch.randn(4, 3, 224, 224).to(device)
    model = resnet_50().to(device).requires_grad_(False)
    return lambda: model(images).logits.cpu()


def training(device: str) -> Callable[[], Any]:
    words, width = 4096, 256
    layer = nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0, "gelu", batch_first=True)
    body = nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)
    model = nn.Sequential(nn.Embedding(words, width), body, nn.Linear(width, words)).to(device)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4)
    tokens, targets = torch.randint(words, (2, 8, 128)).to(device)

    def step() -> Any:
        optimiser.zero_grad()
        loss = F.cross_entropy(model(tokens).flatten(0, 1), targets.flatten())
        loss.backward()
        optimiser.step()
        return loss.item()

    return step


JOBS = {"ResNet-50 inference": inference, "a transformer's training step": training}


def main(name: str) -> None:
    def make(device: str) -> Callable[[], Any]:
        torch.manual_seed(1)
        return JOBS[name](device)

    def timed(step: Callable[[], Any]) -> tuple[float, Any]:
        time.sleep(REST_SECONDS)
        start = time.perf_counter()
        result = step()
        return time.perf_counter() - start, result

    steps, ours, theirs = [make("cuda"), make("cpu")], [], []
    for _ in range(ROUNDS):
        (our_time, found), (their_time, expected) = map(timed, steps)
        why = difference(expected, found, TF32)
        assert why is None, why
        ours.append(our_time)
        theirs.append(their_time)
    print(min(ours), min(theirs))


if __name__ == "__main__":
    main(sys.argv[1])
