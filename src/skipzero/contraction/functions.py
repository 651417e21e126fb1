"""`einsum` and `plan_einsum`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..formats import Format
from ..runtime.dtypes import DType
from ..runtime.libraries import NUMPY, library_of
from ..tensor import Tensor
from ..tensor.einsum.notation import Notation, split_interleaved
from ..tensor.hooks import front, is_compiling
from ..tensor.products.out import check_library, check_shape
from .few import contract_few
from .operands import Operands
from .options import Options
from .plan import EinsumPlan


def einsum(
    *arguments: Any,
    optimize: Any = "auto",
    mode: str = "auto",
    simplify: bool = True,
    memory_limit: float | str | None = None,
    exact: bool = False,
    strip_exponent: bool = False,
    format: str | Format | None = None,
    dtype: Any = None,
    casting: str = "safe",
    order: str = "K",
    out: Any = None,
    backend: str = "auto",
    use_blas: bool = True,
) -> Any:
    """`numpy.einsum` of any number of operands, each sparse or dense, with each step done dense or sparse.

    Call it as `einsum("ij,jk->ik", A, X)` with any Unicode labels, or as `einsum(A, [0, 1], X, [1, 2], [0, 2])` with
    any hashable ones. The result is a sparse Tensor if it has two or more dimensions and each of them is a dimension of
    a sparse operand. Otherwise it is an array of the dense operands' library.

    Args:
        optimize: "auto", "greedy" or "min-fill"; a path; or an optimiser of opt_einsum or cotengra, or its name.
        mode: "auto" chooses at each step; "dense" and "sparse" do every step one way.
        simplify: first shrink the network by what its values allow.
        memory_limit: in bytes, for all but the operands and the result. Half of the machine's memory unless given.
            As in opt_einsum, -1 means that default, and "max_input" the size of the largest operand.
        exact: compute in integers of any size, and return Python's. Every value must be a whole number.
        strip_exponent: return `(mantissa, power)`, whose value is `mantissa * 10**power`.
        format: return a Tensor in this format, whatever the rule above says.
        dtype, casting, order, out: as in `numpy.einsum`.
        backend, use_blas: taken so that a call written for opt_einsum runs. The operands and the cost model decide.
    """
    notation, operands = split_arguments(arguments)
    if out is not None and dtype is None and not exact and not is_compiling():
        dtype = _widened_by(out, operands)
    result = NotImplemented
    is_plain = mode == "auto" and simplify is True and exact is False and strip_exponent is False and casting == "safe"
    is_plain = is_plain and memory_limit is None and dtype is None and _is_automatic(optimize)
    if is_plain and is_compiling():
        result = front().einsum(notation, operands, format)
    elif is_plain and len(operands) <= 3:
        result = contract_few(notation, operands, format)
    if result is NotImplemented:
        if strip_exponent and out is not None:
            raise TypeError("strip_exponent=True returns a pair, so out does not apply")
        options = Options(optimize, mode, simplify, memory_limit, exact, strip_exponent, format, dtype, casting)
        result = (
            front().eagerly(_planned, notation, operands, options)
            if is_compiling()
            else _planned(notation, operands, options)
        )
    return result if out is None and order == "K" else _placed(result, out, order, casting)


def plan_einsum(
    *arguments: Any,
    optimize: Any = "auto",
    mode: str = "auto",
    simplify: bool = True,
    memory_limit: float | str | None = None,
    exact: bool = False,
    strip_exponent: bool = False,
    format: str | Format | None = None,
    dtype: Any = None,
    casting: str = "safe",
) -> EinsumPlan:
    """A plan for `einsum(*arguments, ...)`. Call it as `plan(*operands)` with any operands of the same shapes.

    It keeps none of the operands, and each call does again all that depends on their values. `plan.path` is the order
    in opt_einsum's form, `plan.steps` describes the latest run, and `print(plan)` shows its costliest steps.
    """
    notation, operands = split_arguments(arguments)
    options = Options(optimize, mode, simplify, memory_limit, exact, strip_exponent, format, dtype, casting).checked(
        operands
    )
    return EinsumPlan(notation, Operands(operands, options), options, is_kept=True)


def _planned(notation: Notation, given: Sequence[Any], options: Options) -> Any:
    options = options.checked(given)
    operands = Operands(given, options)
    return EinsumPlan(notation, operands, options, is_kept=False)._contract(operands)


def split_arguments(arguments: tuple[Any, ...]) -> tuple[Notation, Sequence[Any]]:
    if len(arguments) > 1 and isinstance(arguments[0], str):
        return arguments[0], arguments[1:]
    if len(arguments) > 1 and isinstance(arguments[0], bytes):
        return arguments[0].decode(), arguments[1:]
    return split_interleaved(arguments)


def _widened_by(out: Any, operands: Sequence[Any]) -> DType | None:
    """NumPy computes in the type of `out` if that is wider than the operands'."""
    if (library := library_of(out)) is None:
        return None
    own, wanted = Operands(operands, Options()).dtype, library.dtype(out)
    return wanted if wanted != own and wanted.char not in "gGO" and np.can_cast(own, wanted) else None


def _is_automatic(optimize: Any) -> bool:
    return isinstance(optimize, bool) or optimize is None or (isinstance(optimize, str) and optimize == "auto")


def _placed(result: Any, out: Any, order: str, casting: Any) -> Any:
    if order not in ("K", "C", "F", "A", None):
        raise ValueError(f"order must be 'K', 'C', 'F' or 'A', not {order!r:.40}")
    if isinstance(result, Tensor):
        raise TypeError("the result is a sparse Tensor, so out and order do not apply")
    library = library_of(result) or NUMPY
    if out is None:
        if order not in ("C", "F") or not getattr(result, "ndim", 0):
            return result
        axes = tuple(range(result.ndim))[:: 1 if order == "C" else -1]
        view = library.permute(result, axes)
        return result if library.is_plain(view) else library.permute(library.copy(view, library.dtype(view)), axes)
    check_library(out, library)
    result = np.asarray(result) if library is NUMPY else result
    check_shape(out, tuple(result.shape))
    if not np.can_cast(library.dtype(result), library.dtype(out), casting):
        raise TypeError(
            f"{library.dtype(result)} cannot go into out, of {library.dtype(out)}, under casting={casting!r}"
        )
    library.check_writable(out)
    library.assign(out, result)
    return out
