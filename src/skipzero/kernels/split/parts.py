"""Several layouts as one. Their values lie end to end, so that a split matrix unpacks and repacks like any other."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple, cast

import numpy as np

from ...plans import Estimate, Layout, Packed, Product, Share, Strategy, UnsuitableError
from ...runtime.buffers import Buffer, DeviceArray, HostArray, aligned_zeros, to_host
from ...storage.csr import HostCsr
from ..layouts.work import require_within
from .cuts import Cut

_LEAST_STRIP = 16
_ALIGNMENT = 64  # in slots


class Part(NamedTuple):
    """The last part has no cut: it is the rest."""

    cut: Cut | None
    strategy: Strategy

    @property
    def name(self) -> str:
        return self.cut.name if self.cut else "rest"


class Placed(NamedTuple):
    """Where a part that has entries lies in the whole."""

    part: Part
    rows: int
    entries: int
    slots: range
    facts: Mapping[str, object]

    def within(self, whole: Packed) -> Packed:
        prefix = f"{self.part.name}."
        arrays = {name.removeprefix(prefix): array for name, array in whole.arrays.items() if name.startswith(prefix)}
        return Packed((self.rows, whole.shape[1]), _window(whole.values, self.slots), arrays, self.facts)


def placed_parts(packed: Packed) -> tuple[Placed, ...]:
    return cast(tuple[Placed, ...], packed.facts["parts"])


@dataclasses.dataclass(frozen=True)
class Parts(Layout):
    """The part with entries in the most strips of rows comes first, and keeps every row. The others keep only the
    strips that they have entries in. `visits` has a row for each strip: its number, and its place in each of those.
    """

    pads = True
    copies = 2

    parts: tuple[Part, ...]
    product: Product

    @property
    def strip(self) -> int:
        return math.lcm(_LEAST_STRIP, *(part.cut.height for part in self.parts if part.cut))

    def pack(self, matrix: HostCsr, byte_limit: float) -> Packed:
        bounds = np.append(np.arange(0, matrix.shape[0], self.strip), matrix.shape[0])
        found = [(part, piece, np.diff(piece.row_start[bounds]) > 0) for part, piece in self._pieces(matrix)]
        if len(found) < 2 or len(bounds) >= 1 << 31:
            raise UnsuitableError("one part would hold every entry, or there are too many rows")
        found.sort(key=lambda item: -int(item[2].sum()))
        places = [np.where(used, np.cumsum(used) - 1, -1) for *_, used in found[1:]]
        is_shared = np.max(places, axis=0) >= 0
        visits = np.column_stack((np.arange(len(bounds) - 1), *places))[np.argsort(~is_shared, kind="stable")]
        arrays: dict[str, Buffer] = {"visits": visits.astype(np.int32).ravel()}
        placed: list[Placed] = []
        values, end, spent = [], 0, 0
        while found:
            part, piece, used = found.pop(0)
            piece = _without_empty_strips(piece, np.repeat(used, np.diff(bounds))) if placed else piece
            layout = part.strategy.layout(self.product._replace(shape=piece.shape))
            packed = layout.pack(piece, byte_limit - spent)
            start = -(-end // _ALIGNMENT) * _ALIGNMENT
            end, spent = start + len(packed.values), spent + packed.nbytes
            placed.append(Placed(part, piece.shape[0], piece.nnz, range(start, end), packed.facts))
            arrays |= {f"{part.name}.{name}": array for name, array in packed.arrays.items()}
            values.append(to_host(packed.values))
            del piece, packed
        joined = aligned_zeros(end, matrix.values.dtype)
        for place, own in zip(placed, values, strict=True):
            joined[place.slots.start : place.slots.stop] = own
        whole = Packed(matrix.shape, joined, arrays, {"parts": tuple(placed), "shared": int(is_shared.sum())})
        require_within(whole.nbytes, byte_limit)
        return whole

    def locate(self, packed: Packed) -> tuple[HostArray, HostArray]:
        placed = placed_parts(packed)
        visits = to_host(packed.arrays["visits"]).reshape(-1, len(placed))
        rows, columns = np.zeros((2, len(packed.values)), np.int64)
        for number, place in enumerate(placed):
            own, slots = place.within(packed), slice(place.slots.start, place.slots.stop)
            layout = place.part.strategy.layout(self.product._replace(shape=own.shape))
            rows[slots], columns[slots] = layout.locate(own)
            if number:
                strips = np.sort(visits[visits[:, number] >= 0, 0]).astype(np.int64)
                rows[slots] = (
                    strips.take(rows[slots] // self.strip, mode="clip") * self.strip + rows[slots] % self.strip
                )
        return rows, columns

    def shares(self, packed: Packed) -> list[Share]:
        placed = sorted(placed_parts(packed), key=lambda place: self.parts.index(place.part))
        return [Share(place.part.name, str(place.part.strategy), place.entries, place.slots) for place in placed]

    def estimate(self, matrix: HostCsr) -> Estimate:
        left, slots, nbytes = 1.0, 0.0, 0.0
        for cut, _ in self.parts:
            share, fill = cut.sample(matrix) if cut else (left, 1.0)
            share, group = min(share, left), cut.height * cut.length if cut else 1
            left -= share
            slots += share * matrix.nnz / (fill or 1)
            nbytes += share * matrix.nnz / (fill or 1) * (matrix.values.itemsize + 3 / group)
        return Estimate(slots, nbytes + 2 * matrix.shape[0] * len(self.parts))

    def _pieces(self, left: HostCsr) -> Iterator[tuple[Part, HostCsr]]:
        for part in self.parts:
            piece, left = part.cut.divide(left) if part.cut else (left, left)
            if piece.nnz:
                yield part, piece


def _without_empty_strips(matrix: HostCsr, is_kept: HostArray) -> HostCsr:
    row_start = matrix.row_start[np.append(is_kept, True)]
    return matrix._replace(shape=(len(row_start) - 1, matrix.shape[1]), row_start=row_start)


def _window(values: Buffer, slots: range) -> Buffer:
    if not isinstance(values, DeviceArray):
        return values[slots.start : slots.stop]
    address = values.address + slots.start * values.dtype.itemsize
    window = DeviceArray(address, (len(slots),), values.dtype, values.device, values.library, values)
    window.stream = values.stream
    return window
