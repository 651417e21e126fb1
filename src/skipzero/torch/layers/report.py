"""What `sparsify` did, and why."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch

from ...kernels.weights.weight import Census
from .linear import SparseLinear
from .routes import DENSE, MOST_DENSITY


class Timing(NamedTuple):
    """One range of rows. The times are None where no sparse kernel was worth timing."""

    rows: int
    strategy: str  # or "dense"
    dense_seconds: float | None
    sparse_seconds: float | None  # of the kernel, or of the best that lost


class SparsifiedLayer(NamedTuple):
    """What `sparsify` found in one layer, and what it did."""

    name: str
    shape: tuple[int, int]  # outputs and inputs
    sparsity: float | None  # None, as is the pattern, if no kernel could take the layer and its zeros were not counted
    pattern: str | None  # "dense", or as `prune` takes it: "unstructured", "2:4" or a block shape
    swapped: bool
    dense_bytes: int
    nbytes: int  # of all the copies of its weight that it holds now
    timings: tuple[Timing, ...] = ()
    note: str = ""


@dataclasses.dataclass(frozen=True, repr=False)
class SparsifyReport:
    """A SparsifiedLayer for each layer, and the bytes of the whole model. Print it for a table."""

    layers: tuple[SparsifiedLayer, ...]
    before_bytes: int
    after_bytes: int
    seconds: float

    @property
    def swapped(self) -> list[str]:
        """The names of the layers that were replaced."""
        return [layer.name for layer in self.layers if layer.swapped]

    def __repr__(self) -> str:
        groups: dict[object, list[SparsifiedLayer]] = {}
        for layer in self.layers:
            groups.setdefault((numberless(layer.name), layer.pattern, layer.timings, layer.note), []).append(layer)
        lines = [("Layer", "Shape", "Zeros", "Pattern", "Bytes", "Rows", "Dense", "Sparse", "Runs")]
        lines += [line for group in groups.values() for line in _lines(group)]  # type: ignore[misc]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        table.append(
            f"Swapped {len(self.swapped)} of {len(self.layers)} layers in {self.seconds:.1f} s. "
            f"The model took {self.before_bytes / 1e6:,.2f} MB and now takes {self.after_bytes / 1e6:,.2f} MB."
        )
        if any(timing.strategy == DENSE for layer in self.layers if layer.swapped for timing in layer.timings):
            table.append("Layers that run dense for some rows keep both copies; compact=True would drop the dense one.")
        return "\n".join(table)


def model_bytes(model: Any) -> int:
    """Of its parameters, its buffers and its packed weights, each counted once."""
    tensors = {(tensor.device, tensor.data_ptr()): tensor.nbytes for tensor in _strided(model)}
    return sum(tensors.values()) + sum(module.nbytes for module in model.modules() if isinstance(module, SparseLinear))


def pattern_of(census: Census) -> str:
    if census.density > MOST_DENSITY:
        return "dense"
    whole = [shape for shape, share in census.blocks.items() if 0 < share < min(1.1 * census.density, 1)]
    if whole:
        return "{}x{}".format(*max(whole))
    return "2:4" if census.two_four else "unstructured"


def _strided(model: Any) -> Iterator[Any]:
    for tensor in (*model.parameters(), *model.buffers()):
        if tensor.layout is torch.strided:
            yield tensor


def numberless(name: str) -> str:
    return re.sub(r"(?<=\.)\d+(?=\.)", "*", name)


def _lines(group: Sequence[SparsifiedLayer]) -> Iterator[tuple[str, ...]]:
    first = group[0]
    name = first.name or "(the model)" if len(group) == 1 else f"{numberless(first.name)} ({len(group)})"
    share = sum(layer.nbytes for layer in group) / max(sum(layer.dense_bytes for layer in group), 1)
    zeros = sum(layer.sparsity or 0 for layer in group) / len(group)
    facts = (
        name,
        "{}x{}".format(*first.shape),
        f"{zeros:.0%}" if first.pattern else "-",
        re.sub(r"x\d+$", r"\g<0> blocks", first.pattern or "-"),
        f"{share:.0%}",
    )
    for timing in first.timings:
        times = ("-" if seconds is None else f"{seconds * 1e6:,.0f} us" for seconds in timing[2:])
        yield *facts, str(timing.rows), *times, timing.strategy
        facts = ("",) * 5
    if first.note:
        yield *facts, "", "", "", f"({first.note})" if first.timings else f"dense ({first.note})"
