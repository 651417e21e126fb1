"""One way to run one product. The tuner, the verifier and `explain` know only this interface."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ..runtime.buffers import Buffer, HostArray, beside, to_host
from ..runtime.program import Argument, Launch
from ..storage.csr import HostCsr
from .epilogue import count_dtype
from .product import Product

_COUNTS = "row counts"  # no name that a layout or a design could give


class UnsuitableError(Exception):
    """Packing found that this matrix does not suit the strategy. The message says why."""


class AssumptionError(UnsuitableError):
    """The pattern may suit the strategy, but the values are not as it assumes."""


class Packed(NamedTuple):
    """A matrix in a kernel's layout. Each entry's value is in one slot of `values`; the other slots hold zero.

    Entries share a slot only under a strategy that `assumes` their values to be the same.
    """

    shape: tuple[int, int]
    values: Buffer
    arrays: Mapping[str, Buffer]  # all else that kernels read, which depends on the pattern alone
    facts: Mapping[str, object] = {}  # small things learnt of the pattern, which kernels are specialised by

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + sum(array.nbytes for array in self.arrays.values())

    def counted(self, lengths: HostArray) -> "Packed":
        """With each row's number of entries, as every reduction but the sum needs."""
        counts = beside(lengths.astype(count_dtype(self.shape[1])), self.values)
        return self._replace(arrays={**self.arrays, _COUNTS: counts})

    @property
    def counts(self) -> Buffer | None:
        return self.arrays.get(_COUNTS)

    def uncounted(self) -> "Packed":
        return self._replace(arrays={name: array for name, array in self.arrays.items() if name != _COUNTS})

    def epilogue_arguments(self, product: Product) -> tuple[Argument, ...]:
        return product.epilogue.arguments(self.arrays[_COUNTS] if product.epilogue.needs_counts else None)

    def beside(self, neighbour: Buffer) -> "Packed":
        """A host layout, moved to the device and the library of `neighbour`."""
        arrays = {name: beside(to_host(array), neighbour) for name, array in self.arrays.items()}
        return self._replace(values=beside(to_host(self.values), neighbour), arrays=arrays)


class Estimate(NamedTuple):
    """What packing would give, judged from features or a sample."""

    slots: float  # the multiply-adds for each column of the operand, padding included
    nbytes: float


class Share(NamedTuple):
    """What one part of a split matrix holds."""

    name: str
    strategy: str
    entries: int
    slots: range


class Layout(ABC):
    """How entries are laid out in memory. Strategies for several products and devices share one."""

    pads: ClassVar[bool] = False  # kernels take every zero for padding
    copies: ClassVar[int] = 1  # of the entries, held at once while it packs

    @abstractmethod
    def pack(self, matrix: HostCsr, byte_limit: float) -> Packed:
        """New host arrays, sharing nothing with `matrix`. Raises UnsuitableError rather than pass the limit."""

    @abstractmethod
    def locate(self, packed: Packed) -> tuple[HostArray, HostArray]:
        """The row and the column of every slot. Those of padding may be anything."""

    def entries(self, packed: Packed, filled: HostArray) -> tuple[HostArray, HostArray, HostArray]:
        """The row, the column and the slot of every entry, given the slots that are not padding."""
        rows, columns = self.locate(packed)
        return rows[filled], columns[filled], filled

    def shares(self, packed: Packed) -> list[Share]:
        """The parts, if the matrix is split."""
        return []

    def estimate(self, matrix: HostCsr) -> Estimate | None:
        """For the ranker, and for dropping a design unpacked. It should cost far less than one product."""
        return None


@dataclasses.dataclass(frozen=True)
class Method(ABC):
    """What the tuner and `explain` know of any family: a frozen dataclass, whose fields are numbers and flags."""

    family: ClassVar[str]
    idea: ClassVar[str]  # one sentence for `explain`: what it does and where that pays

    def __str__(self) -> str:
        chosen = ((field, getattr(self, field.name)) for field in dataclasses.fields(self) if field.repr)
        words = [field.name if value is True else f"{field.name}={value}" for field, value in chosen if value]
        return f"{self.family}({', '.join(words)})" if words else self.family


@dataclasses.dataclass(frozen=True)
class Strategy(Method):
    """A family for products with a dense operand, which packs the matrix in a layout of its own.

    `assumes` says what it takes for granted of the values, which is always that some entries have the same bits. Its
    layout gives those one slot, and checks them all when it packs, raising AssumptionError.
    """

    assumes: ClassVar[str] = ""

    @classmethod
    @abstractmethod
    def applies(cls, product: Product) -> bool:
        """Whether the family has a kernel for this kind of product."""

    @classmethod
    @abstractmethod
    def choices(cls, matrix: HostCsr, product: Product) -> Iterator[Self]:
        """The parameters worth timing for this matrix on this machine, the most promising first."""

    @abstractmethod
    def layout(self, product: Product) -> Layout: ...

    @abstractmethod
    def steps(self, packed: Packed, product: Product) -> list[Launch]:
        """The launches that set every element of the output."""

    def runs(self, product: Product) -> bool:
        """Whether this design can run the product, which may differ in its epilogue from the one it was chosen for."""
        return self.applies(product)

    def traits(self, matrix: HostCsr, product: Product) -> dict[str, float]:
        """What the ranker knows a design by, beside its family, its layout's estimate and the matrix's features.

        A flag that is set brings curves of its own, and any other number, which is not negative, is a feature. Add
        what decides the family's speed, and give a size relative to the cache or vector that it was chosen for.
        """
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.repr}
        return {name: value for name, value in fields.items() if isinstance(value, int | float)}

    def obstacle(self, matrix: HostCsr, product: Product) -> str:
        """Why the design cannot run on this machine, as for want of shared memory; or nothing. Asked before packing."""
        return ""

    def loses_zeros(self, product: Product, values: Buffer, entries: int) -> bool:
        """Whether a stored zero would be taken for padding where it matters: it may be a row's maximum or minimum."""
        matters = product.epilogue.is_extreme and self.layout(product).pads
        return matters and int(np.count_nonzero(to_host(values))) < entries

    def alignment(self, product: Product) -> int:
        """The bytes to which the operand and the output must be aligned."""
        return product.dtype.itemsize
