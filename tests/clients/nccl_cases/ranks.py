"""One process of a job: `ranks SCENARIO SIZE [RANK FOLDER]`. With no rank, it has all of them."""

import contextlib
import ctypes
import os
import signal
import struct
import sys
import time
from collections.abc import Callable, Sequence
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

from .bindings import (
    CUDA,
    IN_PROGRESS,
    INVALID_ARGUMENT,
    INVALID_USAGE,
    REMOTE_ERROR,
    SUM,
    TYPES,
    Rank,
    UniqueId,
    cu,
    group,
    made,
    nccl,
)
from .collectives import check_all, check_weighted, every_type

I32 = TYPES["i32"]
ONE_INTEGER = (c_size_t(1), I32.number)
LAUNCH_FAILED = 719
LOOPBACK = "0100007F"


def wait_until(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, "it waited for a minute"
        time.sleep(0.01)


def not_blocking() -> bytes:
    """An `ncclConfig_t` of NCCL 2.14, which has only that field."""
    return struct.pack("QIIi4x", 24, 0xCAFEBEEF, 21400, 0)


def join(size: int, own: int, folder: Path) -> Rank:
    rank, identity, file = Rank(own), UniqueId(), folder / "id"
    if own == 0:
        nccl("GetUniqueId", byref(identity))
        (folder / "partial").write_bytes(bytes(identity))
        (folder / "partial").rename(file)
    wait_until(file.exists)
    identity = UniqueId.from_buffer_copy(file.read_bytes())
    nccl("CommInitRank", byref(rank.communicator), size, identity, own)
    return rank


def all_devices(size: int) -> list[Rank]:
    ranks, handles = [Rank(device) for device in range(size)], (c_void_p * size)()
    nccl("CommInitAll", handles, size, None)
    for rank, handle in zip(ranks, handles, strict=True):
        rank.communicator = c_void_p(handle)
    allowed = {LOOPBACK} if "ZLUDA_RCCL_LIBRARY" in os.environ else set()
    assert open_ports() <= allowed, open_ports()
    return ranks


def open_ports() -> set[str]:
    """The addresses at which this process listens."""
    files = set()
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            files.add(os.readlink(link))
    tables = Path("/proc/self/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return {it[1].split(":")[0] for it in rows if it[3] == "0A" and f"socket:[{it[9]}]" in files}


def collectives(ranks: Sequence[Rank]) -> None:
    assert len(open_ports()) <= 1, f"it listens on several interfaces: {open_ports()}"
    if os.environ["NCCL_SOCKET_IFNAME"] == "lo":
        assert open_ports() <= {LOOPBACK}, open_ports()
    every_type(ranks)


def start(ranks: Sequence[Rank]) -> None:
    check_all(ranks, I32, 1)


def sample(ranks: Sequence[Rank]) -> None:
    """One of each way that an operation can take, for a slow device."""
    check_all(ranks, TYPES["f16"], 1003)
    check_all(ranks, TYPES["f8e4m3"], 3)
    for name, is_immediate in [("i64", True), ("bf16", False)]:
        check_weighted(ranks, TYPES[name], is_immediate)


def with_children(
    ranks: Sequence[Rank], make: Callable[[Rank, object], None], expected: Callable[[int], int]
) -> None:
    """Checks the communicators that `make` derives, in which each rank has the expected number."""
    parents, children = [it.communicator for it in ranks], [c_void_p() for _ in ranks]
    numbers = [expected(rank.ask("UserRank")) for rank in ranks]
    with group():
        for rank, child in zip(ranks, children, strict=True):
            make(rank, byref(child))
    for rank, child in zip(ranks, children, strict=True):
        rank.communicator = child
    members = [rank for rank in ranks if rank.communicator]
    assert [it.ask("UserRank") if it.communicator else -1 for it in ranks] == numbers
    check_all(members, I32, 5)
    for rank, parent in zip(ranks, parents, strict=True):
        nccl("CommDestroy", rank.communicator)
        rank.communicator = parent


def children(ranks: Sequence[Rank]) -> None:
    size = ranks[0].ask("Count")

    def by_parity(rank: Rank, child: object) -> None:
        own = rank.ask("UserRank")
        nccl("CommSplit", rank.communicator, own % 2, -own, child, None)

    def split_off_first(rank: Rank, child: object) -> None:
        nccl("CommSplit", rank.communicator, 0 if rank.ask("UserRank") else -1, 0, child, None)

    def shrink_off_first(rank: Rank, child: object) -> None:
        if rank.ask("UserRank"):
            nccl("CommShrink", rank.communicator, I32.encode(0), 1, child, None, 0)

    with_children(ranks, by_parity, lambda own: (size - 1 - own) // 2)
    for make in (split_off_first, shrink_off_first):
        with_children(ranks, make, lambda own: own - 1)
    start(ranks)


def streams(ranks: Sequence[Rank]) -> None:
    """A graph runs three sums, and then two more follow each other from different streams."""
    size, words, graphs = ranks[0].ask("Count"), [it.upload(I32.encode(1)) for it in ranks], []

    def add() -> None:
        with group():
            for rank, word in zip(ranks, words, strict=True):
                rank.call("AllReduce", word, word, *ONE_INTEGER, SUM)

    for rank in ranks:
        rank.enter()
        cu("StreamBeginCapture_v2", rank.stream, 0)
    add()
    for rank in ranks:
        cu("StreamEndCapture", rank.stream, byref(graph := c_void_p()))
        graphs.append(graph)
    for rank, graph in zip(ranks, graphs, strict=True):
        rank.enter()
        executable = made("GraphInstantiateWithFlags", graph, ctypes.c_uint64(0))
        cu("GraphDestroy", graph)
        for _ in range(3):
            cu("GraphLaunch", executable, rank.stream)
    add()
    for rank in ranks:
        rank.enter()
        rank.stream = made("StreamCreate", 1)
    add()
    for rank, word in zip(ranks, words, strict=True):
        assert rank.download(word, 4) == I32.encode(size**5)


def mistakes(ranks: Sequence[Rank]) -> None:
    rank, handle, identity = ranks[0], c_void_p(), UniqueId()
    word, size = rank.upload(I32.encode(1)), rank.ask("Count")
    for arguments in [
        ("AllReduce", word, word, c_size_t(1), 99, SUM),
        ("AllReduce", word, word, *ONE_INTEGER, 77),
        ("AllReduce", None, word, *ONE_INTEGER, SUM),
        ("AllGather", word, word, c_size_t(1 << 62), I32.number),
        ("Broadcast", word, word, *ONE_INTEGER, size),
        ("Send", word, *ONE_INTEGER, -1),
    ]:
        rank.call(str(arguments[0]), *arguments[1:], gives=INVALID_ARGUMENT)
    nccl("CommCount", word, byref(handle), gives=INVALID_ARGUMENT)
    nccl("CommInitRank", byref(handle), 1, identity, 0, gives=INVALID_ARGUMENT)
    nccl("GroupEnd", gives=INVALID_USAGE)
    nccl("SetEncryption", None, gives=INVALID_USAGE)
    # Its other rank never comes.
    nccl("GetUniqueId", byref(identity))
    nccl("CommInitRankConfig", byref(handle), 2, identity, 0, not_blocking(), gives=IN_PROGRESS)
    nccl("CommAbort", handle)
    start(ranks)


def lose_last_rank(rank: Rank) -> None:
    """Leaves the others with an operation that can't end. Only one of them needs the dead rank."""
    start([rank])
    own, word = rank.ask("UserRank"), rank.upload(I32.encode(1))
    if own == rank.ask("Count") - 1:
        os.kill(os.getpid(), signal.SIGKILL)
    rank.call("Recv", word, *ONE_INTEGER, own + 1)


def death(ranks: Sequence[Rank]) -> None:
    lose_last_rank(rank := ranks[0])
    wait_until(lambda: rank.ask("GetAsyncError"))
    assert rank.ask("GetAsyncError") == REMOTE_ERROR
    rank.call("Recv", rank.buffers[0], *ONE_INTEGER, 0, gives=REMOTE_ERROR)
    nccl("CommAbort", rank.communicator)
    cu("StreamSynchronize", rank.stream)
    rank.communicator = c_void_p()


def unnoticed_death(ranks: Sequence[Rank]) -> None:
    lose_last_rank(rank := ranks[0])
    assert CUDA.cuStreamSynchronize(rank.stream) == LAUNCH_FAILED
    sys.exit()


def mismatch(ranks: Sequence[Rank]) -> None:
    rank = ranks[0]
    words = rank.upload(bytes(8))
    rank.call("AllReduce", words, words, c_size_t(1 + rank.ask("UserRank")), I32.number, SUM)
    wait_until(lambda: rank.ask("GetAsyncError"))
    nccl("CommDestroy", rank.communicator, gives=INVALID_USAGE)
    sys.exit()


SCENARIOS = [
    collectives,
    start,
    sample,
    children,
    streams,
    mistakes,
    death,
    unnoticed_death,
    mismatch,
]


def main(names: str, size: str, *place: str) -> None:
    ranks = [join(int(size), int(place[0]), Path(place[1]))] if place else all_devices(int(size))
    for name in names.split(","):
        next(it for it in SCENARIOS if it.__name__ == name)(ranks)
    for rank in ranks:
        nccl("CommDestroy", rank.communicator)


if __name__ == "__main__":
    main(*sys.argv[1:])
