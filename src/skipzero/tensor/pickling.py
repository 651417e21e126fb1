"""A pickle holds a Tensor's plain arrays and the names of its tuned strategies, never a packed layout or code."""

from typing import Any

import numpy as np

from ..formats import Format
from ..runtime.buffers import Buffer, parse_device, to_host
from ..runtime.dtypes import checked_dtype
from ..storage.check import check_bounds, check_padding, is_ordered
from ..storage.convert import with_device
from ..storage.storage import Storage
from .tensor import Tensor, wrap
from .tuned.hints import Hints, follow_hints, hints_of
from .warning import warn

_VERSION = 2


def reduce(tensor: Tensor) -> tuple[Any, ...]:
    contents = tensor._contents
    storage = contents.storage(False).map(to_host)
    state = {
        "format": str(storage.format),
        "shape": storage.shape,
        "levels": [dict(level) for level in storage.levels],
        "values": storage.values,
        "ordered": storage.ordered,
        "present": storage.present,
        "full": storage.full,
        "device": contents.device,
        "flipped": tensor._flipped,
        "snapshot": contents.is_snapshot,
        "lends_copies": contents.lends_copies,  # `copy.copy` shares the arrays
        **hints_of(contents)._asdict(),
    }
    return restore, (_VERSION, state)


def require_known(what: str, version: int, newest: int) -> None:
    if version > newest:
        raise ValueError(f"{what} was pickled by a newer skipzero (version {version} of the state); upgrade")


def restore(version: int, state: dict[str, Any]) -> Tensor:
    """Pickles name this function, so it stays here."""
    require_known("this Tensor", version, _VERSION)
    if version == 1:  # CSR or CSC, which may be unsorted
        state = state | {"ordered": False, "present": None, "full": False}
    arrays = (tuple(state["levels"]), state["values"], state["ordered"], state["present"], state["full"])
    storage = Storage(Format(state["format"]), state["shape"], *arrays).map(_usable)
    check_bounds(storage)
    check_padding(storage)
    if version == 1:
        storage = storage._replace(ordered=is_ordered(storage))
    storage = with_device(storage, parse_device(state["device"]))
    hints = Hints(**{key: state[key] for key in Hints._fields if key in state})
    try:
        contents = follow_hints(storage, hints, state["snapshot"])
    except MemoryError as error:
        warn(f"the Tensor is unpickled untuned, because its plan needs more memory ({error}); skipzero.tune tunes it")
        contents = follow_hints(storage, Hints(), state["snapshot"])
    contents.lends_copies |= state.get("lends_copies", False)
    return wrap(contents, state["flipped"])


def _usable(array: Buffer) -> Buffer:
    """A pickle may come from a machine with another byte order, or lend its arrays from unaligned memory."""
    return np.require(to_host(array), checked_dtype(array.dtype, "the pickle"), ["C", "A"])
