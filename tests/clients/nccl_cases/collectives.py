"""Each operation of NCCL against arithmetic in Python, for the ranks of this process."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from ctypes import byref, c_int, c_size_t, c_void_p
from dataclasses import dataclass
from functools import cache

from .bindings import AVERAGE, GREATEST, LEAST, PRODUCT, SUM, TYPES, Rank, Type, group, nccl

# A prime, so that an element in the wrong place shows.
PERIOD = 251
GUARD = b"\xa5" * 64


@cache
def numbers(kind: Type, rank: int) -> list[float]:
    """So small that every type holds each result exactly."""
    choices = [0, 1, 2] if kind.name.startswith("u") else [-1, 0, 1]
    chosen = random.Random(rank).choices(choices, k=PERIOD)
    return [float(it) if kind.is_float else it for it in chosen]


def array(kind: Type, period: Sequence[float], count: int) -> bytes:
    return (b"".join(map(kind.encode, period)) * (count // PERIOD + 1))[: count * kind.size]


def combine(kind: Type, operator: int, values: Sequence[float]) -> float:
    if operator == AVERAGE:
        mean = sum(values) / len(values)
        return mean if kind.is_float else int(mean)
    operators: dict[int, Callable[[Sequence[float]], float]]
    operators = {SUM: sum, PRODUCT: math.prod, GREATEST: max, LEAST: min}
    return operators[operator](values)


@dataclass
class Call:
    """As one rank makes it. In place, the input and the output start at these offsets."""

    name: str
    arguments: tuple[int, ...]
    source: bytes
    expected: bytes
    offsets: tuple[int, int] | None = (0, 0)


def calls(kind: Type, count: int, own: int, size: int) -> Iterator[Call]:
    ranks, root, share = range(size), size - 1, count * kind.size
    wholes = [array(kind, numbers(kind, rank), count * size) for rank in ranks]
    ones, start = [whole[:share] for whole in wholes], own * share
    shares = [whole[start : start + share] for whole in wholes]
    is_exact = size.bit_count() == 1 or not kind.is_float
    for operator in [SUM, PRODUCT, GREATEST, LEAST] + [AVERAGE] * is_exact:
        columns = zip(*(numbers(kind, rank) for rank in ranks), strict=True)
        result = array(kind, [combine(kind, operator, it) for it in columns], count * size)
        yield Call("AllReduce", (operator,), ones[own], result[:share])
        yield Call("Reduce", (operator, root), ones[own], result[: share * (own == root)])
        own_result = result[start : start + share]
        yield Call("ReduceScatter", (operator,), wholes[own], own_result, (0, start))
    yield Call("AllGather", (), ones[own], b"".join(ones), (start, 0))
    yield Call("Broadcast", (root,), ones[own], ones[root])
    yield Call("Gather", (root,), ones[own], b"".join(ones) * (own == root), (start, 0))
    yield Call("Scatter", (root,), wholes[own], shares[root], (0, start))
    yield Call("AlltoAll", (), wholes[own], b"".join(shares), None)
    yield Call("Send", ((own + 1) % size, (own - 1) % size), ones[own], ones[own - 1], None)


def after(buffer: c_void_p, offset: int) -> c_void_p:
    return c_void_p((buffer.value or 0) + offset)


def check(
    ranks: Sequence[Rank], each: Sequence[Call], kind: Type, count: int, in_place: bool
) -> None:
    places = []
    for rank, call in zip(ranks, each, strict=True):
        offsets = call.offsets if in_place else None
        before, start = offsets or (0, len(call.source))
        memory = bytearray(b"\xee" * max(before + len(call.source), start + len(call.expected)))
        memory[before : before + len(call.source)] = call.source
        buffer = rank.upload(bytes(memory) + GUARD)
        memory[start : start + len(call.expected)] = call.expected
        places.append((after(buffer, before), after(buffer, start), buffer, memory + GUARD))
    with group():
        for rank, call, (source, target, *_) in zip(ranks, each, places, strict=True):
            shape = (c_size_t(count), kind.number)
            if call.name == "Send":
                rank.call("Send", source, *shape, call.arguments[0])
                rank.call("Recv", target, *shape, call.arguments[1])
            else:
                rank.call(call.name, source, target, *shape, *call.arguments)
    for rank, call, (*_, buffer, expected) in zip(ranks, each, places, strict=True):
        is_right = rank.download(buffer, len(expected)) == expected
        assert is_right, f"{call.name}{call.arguments} of {count} {kind.name}, {in_place=}"
    for rank in ranks:
        rank.reset()


def check_all(ranks: Sequence[Rank], kind: Type, count: int) -> None:
    lists = (calls(kind, count, rank.ask("UserRank"), rank.ask("Count")) for rank in ranks)
    for each in zip(*lists, strict=True):
        # The operators share their way of moving data.
        if count < 1 << 16 or "Reduce" not in each[0].name or each[0].arguments[0] == SUM:
            for in_place in (False, True):
                check(ranks, each, kind, count, in_place)


def check_weighted(ranks: Sequence[Rank], kind: Type, is_immediate: bool) -> None:
    size, each = ranks[0].ask("Count"), []
    sums = [sum((it + 1) * numbers(kind, it)[at] for it in range(size)) for at in range(PERIOD)]
    for rank in ranks:
        own, operator = rank.ask("UserRank"), c_int()
        weight = kind.encode(own + 1)
        scalar = weight if is_immediate else rank.upload(weight)
        nccl(
            "RedOpCreatePreMulSum",
            byref(operator),
            scalar,
            kind.number,
            is_immediate,
            rank.communicator,
        )
        source = array(kind, numbers(kind, own), PERIOD)
        each.append(Call("AllReduce", (operator.value,), source, array(kind, sums, PERIOD)))
    check(ranks, each, kind, PERIOD, in_place=False)
    for rank, call in zip(ranks, each, strict=True):
        nccl("RedOpDestroy", call.arguments[0], rank.communicator)


def every_type(ranks: Sequence[Rank]) -> None:
    for kind in TYPES.values():
        check_all(ranks, kind, 1003)
    # Fewer elements than ranks, shares of unequal size, and several rounds.
    for name, count in [("u8", 1), ("f16", 9001), ("f32", 1_100_003)]:
        check_all(ranks, TYPES[name], count)
    for name, is_immediate in [("i64", True), ("bf16", False)]:
        check_weighted(ranks, TYPES[name], is_immediate)
