"""One rank of a PyTorch job: `training NAME`, with the variables that `torchrun` sets."""

import copy
import os
import signal
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as distributed
from torch import nn
from torch.distributed import fsdp

STEPS, BATCH = 8, 16
RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
DEVICE = torch.device("cuda", RANK)


def losses(model: Any, device: Any, rank: int, size: int) -> Any:
    """Of each step, on one rank's part of the batch."""
    data, found = torch.Generator().manual_seed(1), []
    x, y = (torch.randn(BATCH, width, generator=data).chunk(size)[rank] for width in (32, 8))
    optimiser = torch.optim.SGD(model.parameters(), lr=0.3)
    for _ in range(STEPS):
        optimiser.zero_grad()
        loss = nn.functional.mse_loss(model(x.to(device)), y.to(device))
        loss.backward()
        optimiser.step()
        found.append(loss.item())
    return torch.tensor(found, device=device)


def fully_sharded(model: Any) -> Any:
    for part in (model[0], model[2], model):
        fsdp.fully_shard(part)
    return model


WRAPPERS: dict[str, Callable[[Any], Any]] = {
    "DistributedDataParallel": nn.parallel.DistributedDataParallel,
    "FullyShardedDataParallel": fsdp.FullyShardedDataParallel,
    "fully_shard": fully_sharded,
}


def train(wrapper: str) -> None:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 8))
    alone = losses(copy.deepcopy(model), "cpu", 0, 1)
    together = losses(WRAPPERS[wrapper](model.to(DEVICE)), DEVICE, RANK, SIZE)
    distributed.all_reduce(together, distributed.ReduceOp.AVG)
    assert alone[-1] < 0.8 * alone[0], alone
    torch.testing.assert_close(together.cpu(), alone, rtol=1e-4, atol=0)
    if RANK == 0:
        print(f"a loss of {together[-1].item():.5f}, against {alone[-1]:.5f} in one process")


def speed() -> None:
    """The best seconds of an all-reduce of 64 MiB, ours and Gloo's in turns."""
    gloo, times = distributed.new_group(backend="gloo"), [float("inf")] * 2
    source = torch.arange(16 << 20, dtype=torch.float32) % 1021
    for _ in range(8):
        for index, (device, group) in enumerate([(DEVICE, None), ("cpu", gloo)]):
            data = (source * (RANK + 1)).to(device)
            distributed.barrier(gloo)
            start = time.perf_counter()
            distributed.all_reduce(data, group=group)
            torch.cuda.synchronize()
            distributed.barrier(gloo)
            times[index] = min(times[index], time.perf_counter() - start)
            assert torch.equal(data.cpu(), source * 3)
    if RANK == 0:
        print(*times)


def death() -> None:
    data = torch.zeros(1 << 20).to(DEVICE)
    for step in range(100):
        if step == 3 and RANK == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        distributed.all_reduce(data)
        torch.cuda.synchronize()


def main(name: str, store: str | None = None) -> None:
    torch.cuda.set_device(DEVICE)
    distributed.init_process_group("nccl", store, rank=RANK, world_size=SIZE, device_id=DEVICE)
    {"speed": speed, "death": death}.get(name, lambda: train(name))()
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
