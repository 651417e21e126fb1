import os

import numpy as np
import pytest
import threadpoolctl

import skipzero as sz
from skipzero.runtime import threads
from tests.runtime.processes import run_python
from tests.tensor.samples import banded, raises_one_line, tuned_as, with_long_rows

needs_affinity = pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no CPU affinity on this system")
pytestmark = pytest.mark.usefixtures("thread_count_restored")


def test_the_thread_count_can_be_set_and_read():
    sz.set_num_threads(np.int64(3))
    assert sz.get_num_threads() == 3


@pytest.mark.parametrize(("count", "kind"), [(0, ValueError), (-1, ValueError), (2.0, TypeError), ("2", TypeError)])
def test_a_bad_thread_count_is_refused_and_changes_nothing(count, kind):
    sz.set_num_threads(3)
    with raises_one_line(kind, "number of threads must be"):
        sz.set_num_threads(count)
    assert sz.get_num_threads() == 3


def test_threadpoolctl_sees_limits_and_restores_the_pool():
    sz.set_num_threads(3)
    assert [pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "skipzero"] == [3]
    with threadpoolctl.threadpool_limits(1):
        assert sz.get_num_threads() == 1
    assert sz.get_num_threads() == 3
    with threadpoolctl.threadpool_limits(1, user_api="blas"):
        assert sz.get_num_threads() == 3


def test_a_threadpoolctl_limit_holds_for_the_first_product():
    code = """
        import threadpoolctl
        with threadpoolctl.threadpool_limits(1):
            sz.asarray(M) @ x
            print(sz.get_num_threads())
        print(sz.get_num_threads())
    """
    assert run_python(code, OMP_NUM_THREADS=5).split() == ["1", "5"]


@pytest.mark.parametrize(
    ("variable", "cpus", "quota", "expected"),
    [
        ("", 8, None, 8),
        ("", 8, 3, 3),
        ("", 2, 3, 2),
        ("5", 8, 3, 5),
        (" 4,2", 8, None, 4),
        ("0", 8, None, 8),
        ("-2", 8, None, 8),
        ("many", 8, 3, 3),
    ],
)
def test_the_default_follows_the_variable_then_affinity_and_quota(monkeypatch, variable, cpus, quota, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cpus)), raising=False)
    monkeypatch.setattr(threads, "cpu_quota", lambda: quota)
    monkeypatch.setattr(threads, "_settled", False)
    assert sz.get_num_threads() == expected


@needs_affinity
def test_a_forked_child_counts_again_by_the_variable_or_its_cpus_unless_the_count_was_chosen():
    code = """
        def count_in_child():
            if os.fork() == 0:
                os._exit(sz.get_num_threads())
            return os.waitstatus_to_exitcode(os.wait()[1])

        print(sz.get_num_threads())
        os.environ["OMP_NUM_THREADS"] = "2"
        print(count_in_child())
        del os.environ["OMP_NUM_THREADS"]
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        print(count_in_child())
        sz.set_num_threads(7)
        print(count_in_child())
    """
    assert run_python(code, OMP_NUM_THREADS=5).split() == ["5", "2", "1", "7"]


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {}, None),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "1000 100000"}, 1),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "800000 100000", "c/cpu.max": "1 100000"}, 3),
        ("3:cpu,cpuacct:/a", {"cpu/a/cpu.cfs_quota_us": "400000", "cpu/a/cpu.cfs_period_us": "100000"}, 4),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_the_tightest_container_quota_is_found(tmp_path, membership, files, expected):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert threads.cpu_quota(str(tmp_path), str(tmp_path / "membership")) == expected


def rounding(matrix, width):
    """The pattern with float32 values, and an operand, whose sums depend on their order."""
    generator = np.random.default_rng(0)
    matrix.data = generator.standard_normal(matrix.nnz, np.float32)
    return matrix, generator.standard_normal((matrix.shape[1], *width), np.float32)


def bits_on_any_thread_count(product):
    results = set()
    for count in (1, 2, 3, 8):
        sz.set_num_threads(count)
        results.add(product().tobytes())
    return results


@pytest.mark.parametrize("width", [(), (3,)], ids=["vector", "matrix"])
@pytest.mark.parametrize("format", ["csr", "csc"])
def test_an_untuned_product_has_the_same_bits_on_any_thread_count(format, width):
    matrix, x = rounding(with_long_rows().asformat(format), width)
    assert len(bits_on_any_thread_count(lambda: sz.asarray(matrix) @ x)) == 1


def test_a_tuned_product_has_the_same_bits_on_any_thread_count():
    """tests/kernels shows it of every family's plan."""
    matrix, x = rounding(banded(4096), ())
    T = tuned_as("sliced", matrix, x)
    assert len(bits_on_any_thread_count(lambda: T @ x)) == 1


@pytest.mark.parametrize("threads", [1, 2])
def test_a_thread_with_a_small_stack_runs_a_kernel_with_a_large_frame(threads):
    program = """
        import threading
        from skipzero.kernels import registry
        from skipzero.kernels.spmm.panels import PanelsOnCpu
        registry.FAMILIES = (PanelsOnCpu,)
        W = scipy.sparse.random_array((1024, 1024), density=0.3, format="csr", dtype="f4")
        X = np.ones((1024, 128), "f4")
        T = sz.tune(W, X, budget=0)
        threading.stack_size(128 << 10)
        threading.Thread(target=lambda: print(np.allclose(T @ X, W @ X, rtol=1e-4))).start()
    """
    assert run_python(program, OMP_NUM_THREADS=threads) == "True"
