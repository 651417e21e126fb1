"""Calls that are rare, and must work all the same."""

import signal

import numpy as np
import pytest

import skipzero as sz


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("dtype", ["int8", "bool"])
def test_a_wider_out_widens_the_arithmetic(count, dtype):
    arguments = ",".join("i" * count), *[np.full(3, 100).astype(dtype)] * count
    assert sz.einsum(*arguments, out=np.zeros((), int)) == np.einsum(*arguments, out=np.zeros((), int))


@pytest.mark.parametrize(("dtype", "value"), [("bool", 1), ("int8", 100), ("float16", 200)])
def test_a_step_on_two_narrow_sparse_operands_is_in_the_type_of_the_whole(dtype, value):
    rng = np.random.default_rng(0)
    a, X = ((rng.random((200, 200)) < 0.5) * value).astype(dtype), rng.random((200, 200))
    left, right, wide = sz.asarray(a[:20], format="csr"), sz.asarray(a, format="csr"), a.astype(float)
    np.testing.assert_allclose(sz.einsum("ij,jk,kl->il", left, right, X), wide[:20] @ wide @ X, rtol=1e-12)


def test_a_gradient_leaves_the_steps_in_the_type_of_the_whole():
    torch = pytest.importorskip("torch")
    A, x = sz.asarray(np.ones((3, 3), bool), format="csr"), torch.ones(3, dtype=torch.float64, requires_grad=True)
    result = sz.einsum("ij,jk,k->i", A, A, x, optimize=[(0, 1), (0, 1)])
    result.sum().backward()
    assert result.tolist() == x.grad.tolist() == [9, 9, 9]


def test_the_type_of_the_result_does_not_hang_on_the_order_of_the_operands():
    first, *others = (np.ones(3, dtype) for dtype in ("int8", "uint8", "float16"))
    assert sz.einsum("i,i,i->i", sz.asarray(first, format="coo"), *others).dtype == np.result_type(first, *others)


def test_subscripts_as_bytes_and_a_planner_with_its_limit_as_a_list():
    assert sz.einsum(b"i,i,i", *[np.ones(2)] * 3, optimize=["greedy", 100]) == 2


def test_steps_over_output_labels_alone_are_not_held_to_the_limit():
    a = np.random.default_rng(0).random((100, 100))
    result = sz.einsum("ab,ba,ab,ba->ab", a, a, a, a, mode="sparse", simplify=False, memory_limit=1)
    np.testing.assert_allclose(result, (a * a.T) ** 2)


def test_exact_refuses_an_operand_that_needs_a_gradient():
    torch = pytest.importorskip("torch")
    with pytest.raises(TypeError, match="detach"):
        sz.einsum("i,i,i", *[torch.ones(2, requires_grad=True)] * 3, exact=True)


def test_signals_are_handled_within_one_block_of_long_products():
    long, handled = np.array([3**40000] * 16, object), []
    sz.einsum("i,j->ij", long[:2], long[:2], exact=True)
    previous = signal.signal(signal.SIGVTALRM, lambda *_: handled.append(1))
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.001, 0.001)
    try:
        result = sz.einsum("i,j->ij", long, long, exact=True)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert result[3, 5] == 3**80000
    assert len(handled) > 10


def test_a_sparse_result_is_outside_the_memory_limit():
    rng = np.random.default_rng(0)
    S = sz.from_coords(rng.integers(0, 3000, (2, 20_000)), np.ones(20_000), (3000, 3000))
    plan = sz.plan_einsum("ij,jk->ik", S, S, memory_limit=1e5)
    assert (plan(S, S).to_scipy() != S.to_scipy() @ S.to_scipy()).nnz == 0 and "slices" not in str(plan)


def test_a_long_label_is_cut_into_enough_parts_at_once():
    x = np.random.default_rng(0).random((600, 600))
    plan = sz.plan_einsum("ij,ij,ij,ij->", x, x, x, x, memory_limit=3e5)
    assert plan(x, x, x, x) == pytest.approx((x**4).sum()) and plan.operations < 4 * x.size


def test_two_matrices_with_more_rows_than_memory():
    A = sz.from_coords([[5, 10**11], [10**11, 7]], [2.0, 3.0], (10**12, 10**12))
    product = sz.einsum("ij,jk->ik", A, A)
    assert (product.coords.tolist(), product.values.tolist()) == ([[5], [7]], [6])


def test_a_modulus_past_the_range():
    assert sz.einsum("i->", np.array([1.7e308 + 1.7e308j]), strip_exponent=True) == (pytest.approx(1.7 + 1.7j), 308)


@pytest.mark.parametrize("limit", ["max_input", -1])
def test_opt_einsums_keywords(limit):
    options = {"backend": "numpy", "use_blas": False, "memory_limit": limit}
    assert sz.einsum("ab,bc,cd,da", *[np.ones((3, 3))] * 4, **options) == 81
