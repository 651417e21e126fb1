"""Storage over the arrays of a layout, whichever library they are from. Their indices are not checked yet."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..formats import Format, levels_of
from ..primitives import I, compute, element, gather, read, reshaped, select, where
from ..runtime.buffers import Buffer, DeviceArray, beside
from ..runtime.cuda import driver
from ..runtime.dtypes import DType, checked_dtype, index_dtype
from ..runtime.libraries import DRIVER, NUMPY, Library, library_of
from .convert import from_dense
from .layouts import Compressed, coordinate_format
from .storage import Storage


class Borrowed(NamedTuple):
    storage: Storage
    why_copied: str | None  # None if the values are the source's own memory


def view_compressed(
    layout: Compressed, shape: tuple[int, ...], positions: Any, indices: Any, values: Any, dtype: DType | None
) -> Borrowed:
    rank = layout.batches + 1
    if len(values.shape) != rank + 2 * bool(layout.block) + layout.trailing:
        raise ValueError(f"the values must be a flat array, not one of shape {tuple(values.shape)}")
    if layout.block and any(size % side for size, side in zip(shape[rank - 1 :], layout.block, strict=False)):
        raise ValueError(f"blocks of shape {layout.block} do not divide the shape {shape}; pad the matrix")
    starts = share_indices(positions, rank)
    if isinstance(starts, DeviceArray):
        driver.require_idle(starts.device, starts.stream)
    if not layout.batches and len(starts):  # SciPy allows spare room after the last entry
        count = element(starts, len(starts) - 1)
        if not 0 <= count <= min(len(indices), len(values)):
            raise ValueError(
                f"the index pointer ends at {count}, but there are {len(indices)} indices and {len(values)} values; "
                "each entry needs one of each"
            )
        outer = (shape[0] if layout.by_rows else shape[1]) // (layout.block or (1, 1))[not layout.by_rows]
        if len(starts) == outer + 1:
            indices, values = indices[:count], values[:count]
    coordinates = share_indices(indices, rank)
    if layout.batches and starts.size:
        starts = reshaped(starts, (math.prod(starts.shape[:-1]), starts.shape[-1]))
        coordinates = reshaped(coordinates, (math.prod(coordinates.shape[:-1]), coordinates.shape[-1]))
        ends = read(starts)[(I + 1) * starts.shape[1] - 1]
        if len(select(ends.differs(coordinates.shape[1]), len(starts), starts)):
            raise ValueError(f"the index pointer of every batch must end at {coordinates.shape[1]}, its entry count")
    shared, why_copied = share_values(values, dtype)
    format = layout.format()
    arrays = {"positions": starts, "coordinates": coordinates}
    levels = tuple(arrays if level.kind == "compressed" else {} for level in levels_of(format))
    full = bool(layout.batches) and not (layout.block or layout.trailing)
    return Borrowed(Storage(format, shape, levels, reshaped(shared, (shared.size,)), full=full), why_copied)


def view_coordinates(shape: tuple[int, ...], coords: Sequence[Any], values: Any, dtype: DType | None) -> Borrowed:
    arrays, (shared, why_copied) = [share_indices(array) for array in coords], share_values(values, dtype)
    trailing = len(shape) - len(arrays)
    if any((len(array), *shape[len(arrays) :]) != tuple(shared.shape) for array in arrays):
        nouns = ("rows", "columns") if len(shape) == 2 else ("indices",) * len(shape)
        counts = ", ".join(f"{len(array)} {noun}" for array, noun in zip(arrays, nouns, strict=False))
        raise ValueError(f"there are {counts} and {shared.size} values; they must pair up")
    levels = [{"coordinates": array} for array in arrays] + [{}] * trailing
    levels[0]["positions"] = _whole(len(shared), shared)
    format = coordinate_format(len(shape), trailing)
    return Borrowed(Storage(format, shape, tuple(levels), reshaped(shared, (shared.size,))), why_copied)


def view_diagonals(shape: tuple[int, ...], offsets: Any, data: Any, dtype: DType | None) -> Borrowed:
    coordinates, (values, why_copied) = share_indices(offsets), share_values(data, dtype)
    if len(values.shape) != 2 or len(values) != len(coordinates):
        raise ValueError(f"there are {len(coordinates)} offsets and data of shape {values.shape}; each needs one row")
    (rows, columns), width, offset = shape, values.shape[1], read(coordinates)
    kept = select((offset > -rows) & (offset < columns), len(coordinates) if rows and columns else 0, values)
    if width != columns or len(kept) < len(coordinates):
        why_copied = "its diagonals are not as long as its rows, or lie outside it"
        diagonal, column = read(kept)[I // columns], I % columns
        sources = compute(
            where(column < width, diagonal * width + column, -1), len(kept) * columns, index_dtype(values.size), values
        )
        coordinates, values = gather(coordinates, kept), gather(values, sources)
    level = {"positions": _whole(len(coordinates), values), "coordinates": coordinates}
    return Borrowed(Storage(Format("dia"), shape, (level, {}), reshaped(values, (values.size,))), why_copied)


def _whole(count: int, like: Buffer) -> Buffer:
    """The positions of a first level."""
    return beside(np.array([0, count], index_dtype(count)), like)


def view_dense(source: Any, library: Library, dtype: DType | None) -> Borrowed:
    if library is not DRIVER and not library.is_plain(source):
        flipped = library.permute(source, tuple(range(len(source.shape)))[::-1])
        if library.is_plain(flipped):
            values, why_copied = share_values(flipped, dtype)
            return Borrowed(from_dense(values).transposed(), why_copied)
    values, why_copied = share_values(source, dtype)
    return Borrowed(from_dense(values), why_copied)


def _share(array: Any, dtype: DType) -> tuple[Buffer, bool]:
    """The array as kernels can read it, and whether that took a copy."""
    library = library_of(array) or NUMPY
    usable = library.is_plain(array) and library.dtype(array) == dtype and library.address(array) % dtype.alignment == 0
    return library.lend(array) if usable else library.share(library.copy(array, dtype)), not usable


def share_indices(array: Any, ndim: int = 1) -> Buffer:
    library = library_of(array) or NUMPY
    dtype = library.dtype(array)
    if dtype.kind not in "iu" or len(array.shape) != ndim:
        raise ValueError(f"indices must be a flat array of integers, not {dtype} of shape {tuple(array.shape)}")
    if not np.can_cast(dtype, np.int64) and (most := int(library.to_host(array).max(initial=0))) >> 63:
        raise ValueError(f"the index {most} is too large; indices must be below 2^63")
    return _share(array, np.dtype(np.int32 if np.can_cast(dtype, np.int32) else np.int64))[0]


def share_values(array: Any, dtype: DType | None) -> tuple[Buffer, str | None]:
    own = checked_dtype((library_of(array) or NUMPY).dtype(array), "the matrix")
    values, copied = _share(array, dtype or own)
    cause = "its dtype changes" if (dtype or own) != own else "its values are strided or in another byte order"
    return values, cause if copied else None
