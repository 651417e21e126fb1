"""Designs that won a synthesis, each with its source and origin, in the user's data folder.

They cost too much to be lost with the cache. A file's name stands for the pattern, the product and the machine, and in
no way for this release, so that it is found by every later one.
"""

import contextlib
import hashlib
import json
import os
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..kernels.written.design import Design
from ..runtime.atomic import replacing
from ..runtime.dtypes import DType
from ..runtime.private import make_private, read_private
from ..runtime.threads import get_num_threads
from ..storage.csr import HostCsr
from .machine import machine_name
from .store import kernel_digest

_KIND, _VERSION = "skipzero design", 1
_KEY = re.compile(r"\d+x\d+-\d+-[0-9a-f]{32}")
MOST_BYTES = 4 << 20  # of a design's file
_HASHED_AT_ONCE = 1 << 18

Entrant = TypeVar("Entrant")

_unsaved: dict[Path, "Kept"] = {}  # what could not be written, so that this process at least has it


class Kept(NamedTuple):
    design: Design
    origin: Mapping[str, Any]  # plain JSON. `explain` shows its "llm", and "tune_budget" is the budget that it beat
    gain: float  # over tune's own winner
    conditions: str = ""  # under which that was measured; `keep` sets them

    @property
    def has_won(self) -> bool:
        """One that was imported may be right and no faster, and must not be what runs when nothing is timed."""
        return self.gain > 1

    def is_settled(self, device: str, budget: float) -> bool:
        """Whether it beat a search this long, of today's families on today's threads. A race would only add noise."""
        beaten = self.origin.get("tune_budget")
        is_longer = isinstance(beaten, int | float) and budget > beaten
        return self.has_won and not is_longer and self.conditions == _conditions(device)

    def enter(self, entrant: Entrant, rivals: list[Entrant], device: str, budget: float) -> str | None:
        """Put it among tune's own candidates, first if it has won. Returns its name if no race is needed."""
        rivals.insert(0 if self.has_won else 1, entrant)
        return self.design.title if self.is_settled(device, budget) else None

    @property
    def story(self) -> str:
        author = "".join(filter(str.isprintable, str(self.origin.get("llm", "a language model"))))[:100]
        return f"{author} wrote it for this pattern, and it measured {self.gain:.2f} times the speed of tune's own"


def data_folder() -> Path:
    if moved := os.environ.get("SKIPZERO_DATA_DIR"):
        return Path(moved).expanduser()
    import platformdirs

    return platformdirs.user_data_path("skipzero")


def design_key(left: HostCsr, right: HostCsr | int, dtype: DType, device: str) -> str:
    """For a sorted matrix times another, or times a dense operand of that width. The types of indices do not count."""
    operand = f"dense {right}" if isinstance(right, int) else f"sparse {right.shape[1]}"
    hashed = hashlib.sha256(f"{machine_name(device)}; {dtype.name}; {operand}".encode())
    for matrix in (left,) if isinstance(right, int) else (left, right):
        for array in (matrix.row_start, matrix.columns):
            for start in range(0, len(array), _HASHED_AT_ONCE):
                hashed.update(np.ascontiguousarray(array[start : start + _HASHED_AT_ONCE], "<i8").data)
    return _prefix(left.shape, left.nnz) + hashed.hexdigest()[:32]


def has_any_like(shape: tuple[int, int], entries: int) -> bool:
    """Whether a matrix of this size is worth hashing."""
    prefix = _prefix(shape, entries)
    return any(key.startswith(prefix) for key in _keys())


def kept_for(left: HostCsr, right: HostCsr | int, dtype: DType, device: str) -> Kept | None:
    return recall(design_key(left, right, dtype, device)) if has_any_like(left.shape, left.nnz) else None


def recall(key: str) -> Kept | None:
    path = path_of(key)
    if path in _unsaved:
        return _unsaved[path]
    try:
        return decode(read_private(path, MOST_BYTES + 1))
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        warnings.warn(f"skipzero is not using the design in {path}: {error}", RuntimeWarning, stacklevel=2)
        return None


def keep(key: str, kept: Kept) -> None:
    """Store it, in the place of any earlier design for this key."""
    on_gpu = bool(kept.design.launches[0].threads)
    kept, path = kept._replace(conditions=_conditions("cuda" if on_gpu else "cpu")), path_of(key)
    try:
        make_private(path.parent)
        with replacing(str(path), private=True) as file:
            file.write(encode(kept))
        _unsaved.pop(path, None)
    except OSError as error:
        _unsaved[path] = kept
        warnings.warn(
            f"the design could not be saved in {path.parent} ({error.strerror}), so only this process will use it; "
            "export it, or set SKIPZERO_DATA_DIR to a writable folder",
            RuntimeWarning,
            stacklevel=2,
        )


def listing() -> dict[str, Kept]:
    return {key: kept for key in sorted(_keys()) if (kept := recall(key))}


def forget(key: str) -> bool:
    """Delete a design. False if there was none."""
    if key not in _keys():
        return False
    _unsaved.pop(path_of(key), None)
    path_of(key).unlink(missing_ok=True)
    return True


def path_of(key: str) -> Path:
    return data_folder() / "designs" / f"{key}.json"


def encode(kept: Kept) -> bytes:
    body = kept._replace(origin=dict(kept.origin))._asdict() | {"design": kept.design.to_dict()}
    return json.dumps({"kind": _KIND, "version": _VERSION, **body, "sha256": _checksum(body)}, indent=1).encode()


def decode(content: bytes) -> Kept:
    """Raises ValueError with the cause. Nothing is compiled or run."""
    try:
        entry = json.loads(content) if len(content) <= MOST_BYTES else None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON ({error})") from None
    if not isinstance(entry, dict) or entry.get("kind") != _KIND:
        raise ValueError("it is not a design that skipzero exported")
    if entry.get("version") != _VERSION:
        raise ValueError(f"it has version {str(entry.get('version'))[:20]!r} of the format; upgrade skipzero")
    body = {name: entry.get(name) for name in Kept._fields}
    if entry.get("sha256") != _checksum(body):
        raise ValueError("its checksum does not match, so it was damaged or edited; export it again")
    design, origin, gain, conditions = body.values()
    if not (isinstance(origin, dict) and isinstance(conditions, str) and isinstance(gain, int | float)):
        raise ValueError("its origin, gain or conditions have the wrong type")
    if not 0 <= gain < 1e300:
        raise ValueError("its gain is no ratio of times")
    return Kept(Design.from_dict(design), origin, float(gain), conditions)


def _checksum(body: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def _conditions(device: str) -> str:
    threads = f", threads {get_num_threads()}" if device == "cpu" else ""
    return f"families {kernel_digest()[:16]}{threads}"


def _prefix(shape: tuple[int, int], entries: int) -> str:
    return f"{shape[0]}x{shape[1]}-{entries}-"


def _keys() -> set[str]:
    folder = data_folder() / "designs"
    names = [path.name for path in _unsaved if path.parent == folder]
    with contextlib.suppress(OSError):
        names += os.listdir(folder)
    return {name[:-5] for name in names if name.endswith(".json") and _KEY.fullmatch(name[:-5])}
