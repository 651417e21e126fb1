"""The hints in a .skz file. They can only make a Tensor faster: whatever is wrong with them, it loads untuned."""

from typing import Any

import numpy as np

from skipzero.formats import CSR
from skipzero.io.binary.skz.container import dtype_called, field
from skipzero.io.errors import BrokenFileError, quote, summarize
from skipzero.plans.epilogue import ACTIVATIONS, REDUCTIONS
from skipzero.runtime.buffers import HostArray, to_host
from skipzero.runtime.dtypes import accumulator, promote
from skipzero.runtime.memory import describe_bytes
from skipzero.storage.admit import admit
from skipzero.storage.convert import with_device
from skipzero.storage.storage import Storage
from skipzero.tensor.tensor import Tensor, from_storage, storage_of, wrap
from skipzero.tensor.tuned.hints import Hints, follow_hints, hints_of
from skipzero.tensor.warning import warn
from skipzero.tuning.machine import machine_name

# Checking a plan fills dense operands of its width. They may take this many bytes, or this many times the matrix's.
_OPERAND_BYTES, _OPERAND_RATIO = 256 << 20, 1000
_EPILOGUE = {"reduce": REDUCTIONS, "bias": ("", "row", "column"), "activation": ("", *ACTIVATIONS)}


def describe_tuning(tensor: Tensor, arrays: dict[str, HostArray]) -> dict[str, Any] | None:
    """The header's "tuning", if there is any. The patterns that it needs are added to `arrays`."""
    contents = tensor._contents
    hints, plans = hints_of(contents), []
    for side, (dense, sparse) in enumerate(zip(hints.tuned, hints.sparse, strict=True)):
        if dense:
            keys = ("strategy", "dtype", "width", *_EPILOGUE)
            plans.append({"op": "matmul", "side": side, **dict(zip(keys, dense, strict=True))})
        if sparse:
            name, dtype, pattern = sparse
            plans.append({"op": "spgemm", "side": side, "strategy": name, "dtype": dtype, "width": pattern.shape[1]})
            arrays |= {f"right{side}.{key}": to_host(array) for key, array in storage_of(pattern).levels[1].items()}
        plans += [{"op": "einsum", "side": side, "strategy": s, "outline": o} for o, s in hints.einsums[side].items()]
    if hints.sddmm:
        plans.append({"op": "sddmm", "side": 0, **dict(zip(("strategy", "dtype", "width"), hints.sddmm, strict=True))})
    calls = [call for side in contents.sides for call in list(side.einsums.values())]
    is_joined = any(call.record and len(call.einsum.sparse) > 1 for call in calls)
    if is_joined or any(f.tuned and not hint for f, hint in zip(contents.kin.factors, hints.sparse, strict=True)):
        warn("a tuning with out, top_k or mask, or for an einsum of several sparse operands, is not saved")
    machine = {"device": tensor.device.partition(":")[0], "machine": machine_name(tensor.device)}
    return {**machine, "transposed": tensor._flipped, "plans": plans} if plans else None


def with_tuning(storage: Storage, tuning: object, arrays: dict[str, HostArray]) -> Tensor:
    try:
        return _tuned(storage, tuning, arrays)
    except BrokenFileError:
        cause = "its plan is not one that this version knows"
    except (ValueError, TypeError, RuntimeError, MemoryError, ImportError) as error:
        cause = str(error) if isinstance(error, _UnusableError) else f"its plan failed ({summarize(error)})"
    warn(f"the file's Tensor is loaded untuned, because {cause}; skipzero.tune tunes it for this machine")
    return from_storage(storage)


class _UnusableError(ValueError):
    """Why sound hints are of no use here."""


def _tuned(storage: Storage, tuning: object, arrays: dict[str, HostArray]) -> Tensor:
    device, machine, here = field(tuning, "device", str), field(tuning, "machine", str), machine_name(storage.device)
    if device != storage.device.partition(":")[0]:
        raise _UnusableError(f"it was tuned on {quote(machine)} and is not loaded with device={quote(device)}")
    if machine != here:
        raise _UnusableError(f"it was tuned on other hardware, {machine[:100]!r}, and this is {here!r}")
    flipped = field(tuning, "transposed", bool)
    stored = storage.transposed() if flipped else storage
    hints = _hints(stored, field(tuning, "plans", list), arrays)
    contents = follow_hints(stored, hints, is_snapshot=True)
    for wanted, built in zip(hints.strategies, hints_of(contents).strategies, strict=True):
        if wanted and wanted != built:
            fault = "is unknown or unsuitable here" if built else "could not be built (see `skipzero doctor`)"
            raise _UnusableError(f"its strategy {quote(wanted)} {fault}")
    return wrap(contents, flipped)


def _hints(storage: Storage, plans: list[Any], arrays: dict[str, HostArray]) -> Hints:
    """Words from the file become kernel parameters, so only known ones pass. A strategy's name is only compared."""
    found: dict[tuple[str, int], Any] = {}
    einsums: list[dict[str, str]] = [{}, {}]
    for plan in plans:
        op, side, name = field(plan, "op", str), field(plan, "side", int), field(plan, "strategy", str)
        _require(side <= (op != "sddmm") and name != "")
        if op == "einsum":
            einsums[side][field(plan, "outline", str)] = name
            continue
        width, dtype = field(plan, "width", int), dtype_called(field(plan, "dtype", str))
        _require(len(storage.shape) == 2)
        _require(accumulator(promote(storage.dtype, dtype)) == accumulator(dtype) or op != "matmul")
        if op == "spgemm":
            level = {key: arrays.get(f"right{side}.{key}", np.empty(0)) for key in ("positions", "coordinates")}
            marks = np.zeros(len(level["coordinates"]), bool)
            pattern = admit(CSR, (storage.shape[1 - side], width), [{}, level], marks)
            found[op, side] = name, dtype.name, from_storage(with_device(pattern, storage.device))
        else:
            _require(op in ("matmul", "sddmm") and (op == "matmul") <= width)
            _require_checkable(storage, width * dtype.itemsize)
            epilogue = {key: field(plan, key, str) for key in _EPILOGUE} if op == "matmul" else {}
            _require(all(word in _EPILOGUE[key] for key, word in epilogue.items()))
            found[op, side] = name, dtype.name, width, *epilogue.values()
    tuned, sparse = ([found.get((op, side)) for side in (0, 1)] for op in ("matmul", "spgemm"))
    return Hints(tuned, found.get(("sddmm", 0)), sparse, einsums)


def _require_checkable(storage: Storage, row_bytes: int) -> None:
    most = max(_OPERAND_BYTES, _OPERAND_RATIO * from_storage(storage).nbytes)
    if max(sum(storage.shape), 1) * row_bytes > most:
        raise _UnusableError(f"checking its plan would take more than the limit of {describe_bytes(most)} for operands")


def _require(condition: bool) -> None:
    if not condition:
        raise _UnusableError("its plan is not one that this version knows")
