"""The driver with no array library, NVRTC, and what happens when either is missing."""

import numpy as np
import pytest

import skipzero as sz
from skipzero.runtime.cache import KERNELS
from skipzero.runtime.cuda import driver, nvrtc
from skipzero.runtime.errors import CompileError, CudaError
from skipzero.runtime.libraries import DRIVER
from skipzero.runtime.source import Source
from tests.runtime.processes import run_python
from tests.tensor.samples import raises_one_line, small

ON_GPU = """
from skipzero.runtime.libraries import DRIVER
A, v = sz.asarray(M, device="cuda"), DRIVER.from_host(x, "cuda:0")
"""
ASK_FOR_GPU = """
try:
    sz.asarray(M, device="cuda")
except RuntimeError as error:
    print(error)
assert (sz.asarray(M) @ x).tolist() == [201, 30]
"""


@pytest.mark.gpu
def test_the_bare_driver_multiplies_and_tunes_in_any_thread():
    output = run_python(
        ON_GPU,
        """
        from concurrent.futures import ThreadPoolExecutor
        T = sz.tune(A, v, budget=0.01)
        print(DRIVER.to_host(A @ v).tolist(), DRIVER.to_host(T.toarray()).tolist())
        print(ThreadPoolExecutor().submit(lambda: DRIVER.to_host(T @ v).tolist()).result())
        print({"torch", "cupy"} & set(sys.modules))
        """,
    )
    assert output.splitlines() == ["[201.0, 30.0] [[1.0, 0.0, 2.0], [0.0, 3.0, 0.0]]", "[201.0, 30.0]", "set()"]


@pytest.mark.gpu
def test_cuda_in_a_forked_child_raises_and_names_spawn():
    output = run_python(
        ON_GPU,
        """
        y = A @ v
        sz.matmul(A, v, out=y)
        if os.fork() == 0:
            for attempt in (lambda: A @ v, lambda: A.T @ y, lambda: sz.asarray(M, device="cuda")):
                try:
                    attempt()
                except RuntimeError as error:
                    print("'spawn'" in str(error))
            del A, v, y
            print((sz.asarray(M) @ x).tolist(), flush=True)
            os._exit(0)
        print(os.wait()[1], DRIVER.to_host(A @ v).tolist())
        """,
    )
    assert output.splitlines() == ["True", "True", "True", "[201.0, 30.0]", "0 [201.0, 30.0]"]


@pytest.mark.gpu
def test_a_gpu_that_the_machine_lacks_is_refused():
    with raises_one_line(ValueError, "there is no cuda:.*numbered from 0"):
        sz.asarray(small(), device=f"cuda:{driver.device_count()}")


@pytest.mark.gpu
def test_an_array_larger_than_the_gpu_is_refused_with_its_size():
    with raises_one_line(MemoryError, "needs 8 TB"):
        DRIVER.empty((10**12,), np.dtype(np.float64), "cuda:0")


def test_without_a_gpu_the_error_names_the_cpu_as_the_way_out():
    pytest.importorskip("cuda.bindings")
    (line,) = run_python(ASK_FOR_GPU, CUDA_VISIBLE_DEVICES="").splitlines()
    assert "NVIDIA" in line
    assert "use the device 'cpu'" in line


def test_without_the_bindings_the_error_names_the_extra():
    (line,) = run_python("sys.modules['cuda'] = sys.modules['cuda.bindings'] = None", ASK_FOR_GPU).splitlines()
    assert "`cuda` extra" in line


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    pytest.importorskip("cuda.bindings")
    monkeypatch.setenv("SKIPZERO_CACHE_DIR", str(tmp_path))
    return nvrtc


def test_nvrtc_needs_no_gpu_and_caches_by_source_and_target(compiler):
    one, two = (Source("k.cu", f'extern "C" __global__ void k(int *p) {{ *p = {n}; }}') for n in (1, 2))
    images = [compiler.build(*job) for job in ((one, (9, 0)), (one, (8, 0)), (two, (9, 0)), (one, (9, 0)))]
    assert all(image.startswith(b"\x7fELF") for image in images)
    assert len(set(images)) == KERNELS.usage()[0] == 3


def test_nvrtc_reports_the_first_complaint(compiler):
    with raises_one_line(CompileError, "k.cu did not compile.*undeclared_name"):
        compiler.build(Source("k.cu", "__global__ void k() { undeclared_name(); }"), (9, 0))
    assert KERNELS.usage() == (0, 0)


def test_a_gpu_too_old_for_nvrtc_is_named_as_the_cause(compiler):
    with raises_one_line(CudaError, "compute capability 3.5.*use a newer GPU"):
        compiler.build(Source("k.cu", "__global__ void k() {}"), (3, 5))
