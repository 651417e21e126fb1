"""A graph's adjacency matrix, which PyTorch Geometric's layers take for a sparse torch tensor."""

import copy
import numbers
import sys
from collections.abc import Hashable
from typing import Any

import torch

from ...runtime.libraries.torch_arrays import refuse_tangent
from ...storage.csr import compressed_storage
from ...tensor import Tensor, matmul
from ...tensor.contents import Contents
from ...tensor.hooks import Recorded, is_compiling, is_parameter
from ...tensor.kin import Kin
from ...tensor.pickling import require_known
from ...tensor.products.options import check_names
from ...tensor.tensor import wrap
from ..autograd.dynamo import follow_as_object
from ..autograd.entries import TORCH, wide_dtype
from ..autograd.functions import product
from ..autograd.matrix import Matrix
from ..autograd.self_tuning import SelfTuning
from ..autograd.tickets import Ticket
from ..autograd.tracked import eagerly
from .fallback import by_torch
from .graph import Graph, graph_of

_BUDGET = 5.0
_VERSION = 1  # of a pickle


def adjacency(
    edge_index: Any,
    edge_weight: Any = None,
    size: int | tuple[int | None, int | None] | None = None,
    *,
    normalize: str | None = None,
    tune: bool | float = False,
) -> "Adjacency":
    """The `adj_t` of a graph, for PyTorch Geometric's layers or for `adj @ x`. Its rows are the edges' targets.

    Args:
        edge_index: integers of shape (2, edges): the sources, then the targets, in any order. Parallel edges each
            count, in a sum, a mean and a maximum alike.
        edge_weight: one number for each edge. Weights that need a gradient get one. They, and any Parameter, are
            read at every product. Others are copied.
        size: the number of nodes, or a pair (sources, targets). Without it, the highest node in an edge is the last.
        normalize: "gcn" gives each node one self loop and scales by the degrees, as GCNConv does by itself. Pair it
            with `GCNConv(normalize=False)`.
        tune: search for the fastest kernel, for the matrix and its transpose, once for each width of features. It
            pays for a graph that stays. A number gives each search's seconds.
    """
    return eagerly(_adjacency, edge_index, edge_weight, size, normalize, tune)


def _adjacency(edge_index: Any, edge_weight: Any, size: Any, normalize: str | None, tune: Any) -> "Adjacency":
    if not isinstance(tune, numbers.Real) or not float(tune) >= 0:
        raise TypeError(f"tune is True, False or a number of seconds, not {tune!r}")
    follow_as_object(Adjacency)
    with torch.inference_mode(False):
        graph = graph_of(edge_index, size, normalize)
    return _weighted(_Shared(graph, _BUDGET if tune is True else float(tune)), edge_weight, None)


class _Shared:
    """What adjacencies that differ only in their weights have in common."""

    def __init__(self, graph: Graph, budget: float) -> None:
        self.pattern: list[Any] = [TORCH.share(graph.row_start), TORCH.share(graph.columns)]
        if graph.columns.is_cpu:  # torch frees its own memory when a tensor is sent to another process
            self.pattern = [array.copy() for array in self.pattern]
            with torch.inference_mode(False):
                row_start, columns = map(torch.from_numpy, self.pattern)
            graph = graph._replace(row_start=row_start, columns=columns)
        self.graph, self.budget, self.kin, self.has_warned = graph, budget, Kin(), False
        self.searched: dict[Hashable, Tensor] = {}
        self.for_learning: Ticket | None = None

    def ticket(self, values: Any) -> Ticket:
        row_start, columns = self.pattern
        storage = compressed_storage(True, self.graph.shape, row_start, columns, TORCH.share(values))
        contents = Contents(storage, is_snapshot=True, kin=self.kin)
        return Ticket(SelfTuning(contents, self.budget, self.searched) if self.budget else Matrix(contents))


class Adjacency(torch.Tensor, Recorded):  # type: ignore[misc]
    """Make one with `adjacency`. It has the layout `torch.sparse_csr`, and cannot be changed in place.

    `torch.sparse.mm` and `@` run skipzero's kernels. Any other function of torch is given a plain CSR tensor.
    `shape`, `dtype`, `device`, `T`, `detach` and the like are a torch tensor's.
    """

    layout, ndim, is_sparse_csr = torch.sparse_csr, 2, True
    _shared: _Shared
    _weights: Any
    _dtype: Any
    _ticket: Ticket
    _is_learnt: bool
    _in_double: "Adjacency | None"

    def with_values(self, edge_weight: Any) -> "Adjacency":
        """The same graph with other weights, in the order of `edge_index`. They are normalised if the first were."""
        return eagerly(_weighted, self._shared, edge_weight, None)

    @property
    def tensor(self) -> Tensor:
        """The matrix as a CSR Tensor, in which parallel edges are summed. It is tuned for the latest width, if any."""
        if is_compiling():
            return eagerly(Adjacency.tensor.fget, self)  # type: ignore[attr-defined]
        matrix = self._ticket.matrix
        tuned = list(getattr(matrix, "searched" if self._is_learnt else "tuned", {}).values())
        tensor = tuned[-1] if tuned else wrap(matrix.contents)
        return tensor.with_values(self._values()) if self._is_learnt else tensor

    def matmul(self, x: Any, reduce: str = "sum") -> Any:
        """For each target, the sum, mean, max or min over its edges of the weight times the source's row of x."""
        reduce, graph = {"add": "sum", "amax": "max", "amin": "min"}.get(reduce, reduce), self._shared.graph
        if not isinstance(x, torch.Tensor) or x.layout != torch.strided:
            if reduce != "sum" and graph.degrees is not None:
                raise TypeError(f"a {reduce} over parallel edges needs a dense torch tensor; convert the operand")
            return matmul(self.tensor, x, reduce=reduce)
        if x.ndim == 2 and x.shape[0] != graph.shape[1]:
            raise ValueError(
                f"the adjacency has {graph.shape[1]} source nodes and the features have {x.shape[0]} rows; "
                "give adjacency the number of nodes as its size, or the pair (sources, targets)"
            )
        follows_x = self._weights is None and x.dtype != self._dtype and x.is_floating_point()
        values, dtype = self._values(), self._dtype
        if follows_x and x.dtype == torch.float64 and graph.normalize:
            if not is_compiling():
                self._in_double = self._in_double if self._in_double is not None else eagerly(self.to, x.dtype)
                return self._in_double.matmul(x, reduce)
            values, dtype = graph.values(None, x.dtype), x.dtype
        if reduce == "sum" or graph.degrees is None:
            y = product(self._ticket, values, False, x, reduce=reduce)
        elif reduce == "mean":
            y = product(self._ticket, values, False, x.to(wide_dtype(x.dtype)))  # the sum may overflow a half type
            y = y / graph.degrees.clamp(min=1).view(-1, *[1] * (x.ndim > 1))
            y = y.to(dtype) if x.dtype == dtype else y
        else:
            check_names(None, reduce)
            ends = [
                product(self._ticket, v, False, x, reduce=reduce) for v in graph.extreme_values(self._weights, dtype)
            ]
            y = ends[0] if len(ends) == 1 else (torch.maximum if reduce == "max" else torch.minimum)(*ends)
        return y.to(x.dtype) if follows_x else y

    def __matmul__(self, x: Any) -> Any:
        return self.matmul(x)

    def __rmatmul__(self, x: Any) -> Any:
        return product(self._ticket, self._values(), False, x, swapped=True) if torch.is_tensor(x) else x @ self.tensor

    def _values(self) -> Any:
        return self._shared.graph.values(self._weights, self._dtype) if self._is_learnt else None

    @property
    def shape(self) -> Any:
        return torch.Size(self._shared.graph.shape)

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self._shared.graph.shape[dim]

    def dim(self) -> int:
        return 2

    @property
    def dtype(self) -> Any:
        return self._dtype

    @property
    def device(self) -> Any:
        return self._ticket.device

    @property
    def requires_grad(self) -> bool:
        return self._is_learnt and self._weights.requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        # A reentrant checkpoint detaches its inputs and sets this. It could not pass a gradient on to the weights.
        if wanted != self.requires_grad:
            raise TypeError(
                "an adjacency needs a gradient only if its weights do; call with_values or detach, "
                "and give a checkpoint use_reentrant=False"
            )

    @property
    def T(self) -> Any:
        return self.t()

    @property
    def is_cuda(self) -> bool:
        # PyTorch Geometric's `spmm` asks only in order to do without `torch.sparse.mm`'s reductions, which CUDA lacks.
        if is_compiling() or sys._getframe(1).f_globals.get("__name__") == "torch_geometric.utils._spmm":
            return False
        return self.device.type == "cuda"

    def to(self, *arguments: Any, **options: Any) -> "Adjacency":
        """On another device, where it is tuned afresh, or with another floating dtype."""
        probe = torch.empty(0, dtype=self._dtype, device=self.device).to(*arguments, **options)
        if (probe.dtype, probe.device) == (self._dtype, self.device):
            return self
        shared, weights = self._shared, None if self._weights is None else self._weights.to(probe.device)
        if probe.device != self.device:
            shared = _Shared(shared.graph.to(probe.device), shared.budget)
        return _weighted(shared, weights, probe.dtype)

    def detach(self) -> "Adjacency":
        return _weighted(self._shared, self._weights.detach(), self._dtype) if self._is_learnt else self

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _restore, (_VERSION, tuple(self._shared.graph), self._shared.budget, self._weights, self._dtype)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Adjacency":
        return _weighted(self._shared, copy.deepcopy(self._weights, memo), self._dtype)

    def __format__(self, specification: str) -> str:
        return format(repr(self), specification)

    def __repr__(self, *, tensor_contents: Any = None) -> str:
        graph = self._shared.graph
        options = f", normalize={graph.normalize!r}" * bool(graph.normalize) + ", tuned" * bool(self._shared.budget)
        return f"<Adjacency {graph.shape[0]} x {graph.shape[1]}, {graph.edge_count} edges on {self.device}{options}>"

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        options = options or {}
        if function is torch.Tensor.__rmatmul__:
            function, arguments = torch.matmul, arguments[::-1]
        if function in _PRODUCTS and len(arguments) >= 2 and set(options) <= {"reduce"}:
            if isinstance(arguments[0], Adjacency):
                return arguments[0].matmul(*arguments[1:], **options)
            if len(arguments) == 2 and not options:
                return arguments[1].__rmatmul__(arguments[0])
        return eagerly(by_torch, Adjacency, function, arguments, options)


_PRODUCTS = (
    torch.sparse.mm,
    torch.mm,
    torch.matmul,
    torch.spmm,
    torch.mv,
    torch.Tensor.mm,
    torch.Tensor.matmul,
    torch.Tensor.mv,
    torch.Tensor.__matmul__,
)


def _restore(version: int, graph: tuple[Any, ...], budget: float, weights: Any, dtype: Any) -> Adjacency:
    """Pickles name this function, so it stays here."""
    require_known("this adjacency", version, _VERSION)
    return _weighted(_Shared(Graph(*graph), budget), weights, dtype)


def _weighted(shared: _Shared, weights: Any, dtype: Any) -> Adjacency:
    graph = shared.graph
    if weights is not None:
        weights = _checked_weights(weights, graph)
    is_learnt = weights is not None and (weights.requires_grad or is_parameter(weights))
    if dtype is None:
        dtype = weights.dtype if weights is not None and weights.is_floating_point() else torch.get_default_dtype()
    if not dtype.is_floating_point:
        raise TypeError(f"an adjacency has floating-point weights, not {dtype}; for other kinds use its .tensor")
    ticket = shared.for_learning if is_learnt else None
    if ticket is None or ticket.dtype != dtype:
        with torch.inference_mode(False), torch.no_grad():
            ticket = shared.ticket(graph.values(weights, dtype))
            weights = weights if weights is None or is_learnt else weights.clone()
        shared.for_learning = ticket if is_learnt else shared.for_learning
    if "torch._dynamo" in sys.modules:  # a worker that only unpickles one is spared the seconds that this import takes
        follow_as_object(Adjacency)
    made = torch.Tensor._make_subclass(Adjacency, torch.empty(0, dtype=dtype, device=ticket.device))
    made._shared, made._weights, made._dtype, made._ticket = shared, weights, dtype, ticket
    made._is_learnt, made._in_double = is_learnt, None
    return made


def _checked_weights(weights: Any, graph: Graph) -> Any:
    weights = torch.as_tensor(weights)
    if weights.shape != (graph.edge_count,):
        raise ValueError(
            f"edge_weight has the shape {tuple(weights.shape)}; it must be ({graph.edge_count},), one for each edge"
        )
    if weights.is_complex():
        raise TypeError(f"edge_weight has the dtype {weights.dtype}; for a complex matrix use skipzero.from_coords")
    if weights.device != graph.columns.device:
        raise ValueError(f"edge_index is on {graph.columns.device} and edge_weight is on {weights.device}; move one")
    refuse_tangent(weights)
    return weights
