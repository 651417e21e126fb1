"""After a full disk, Ctrl-C or a GPU out of memory, nothing stored is lost and the next call works.

Kills during a compile are in test_cases.py, and during a save in io/test_saving.py.
"""

import contextlib
import errno
import resource
import signal
import sys
import tempfile
import threading
from concurrent.futures import Future
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import scipy.sparse

import skipzero as sz
from skipzero.runtime import c_compiler
from skipzero.runtime.cache import PLANS
from skipzero.runtime.errors import NoCompilerError
from skipzero.synthesis.judging import child
from skipzero.synthesis.problem import problem_of
from skipzero.tuning import kept, sampled, schedules, search, sparse_product
from tests.leaks import Holdings
from tests.runtime.processes import run_python
from tests.support import get, put
from tests.synthesis.designs import example
from tests.synthesis.scripted import reply_with
from tests.tensor.samples import GPU_LIBRARIES, arrays_of, banded, raises_one_line, scattered, small, whole_numbers

x = np.array([1.0, 10, 100])
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


@contextlib.contextmanager
def room_for(nbytes):
    """Writes fail past this point of any file, as they do on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (nbytes, limits[1]))
    try:
        with mock.patch.object(sys, "dont_write_bytecode", True):  # an import would leave a cut file for every process
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("suffix", [".skz", ".npz", ".mtx", ".mtx.gz", ".tns", ".csv", ".h5"])
def test_a_save_to_a_full_disk_keeps_the_old_file(tmp_path, suffix):
    if suffix == ".h5":
        pytest.importorskip("h5py")
    path, large = tmp_path / f"a{suffix}", banded()
    sz.save(path, large)
    sz.save(path, small())
    before = path.read_bytes()
    with raises_one_line(OSError, path.name), room_for(3000):
        sz.save(path, large)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
    sz.save(path, large)
    assert sz.load(path).nnz == large.nnz


def test_a_model_saved_to_a_full_disk_keeps_the_old_one(tmp_path):
    torch = pytest.importorskip("torch")
    from skipzero.torch import save

    save(torch.nn.Sequential(torch.nn.Linear(2, 2)), tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    large = torch.nn.Sequential(torch.nn.Linear(64, 64))
    with raises_one_line(OSError, "too large"), room_for(3000):
        save(large, tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    save(large, tmp_path)
    assert [path.stat().st_size > 64 * 64 * 4 for path in tmp_path.iterdir()] == [True]


def test_a_disk_that_is_full_at_first_use_is_not_held_against_the_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("SKIPZERO_CACHE_DIR", str(tmp_path))
    c_compiler._search.cache_clear()
    full = mock.patch.object(tempfile, "mkdtemp", side_effect=OSError(errno.ENOSPC, "No space left on device"))
    with raises_one_line(NoCompilerError, "free some space"), full:
        sz.tune(small(), x, budget=0)
    assert (sz.tune(small(), x, budget=0) @ x).tolist() == [201, 30]


@pytest.fixture
def design_key(tmp_path, monkeypatch):
    monkeypatch.setenv("SKIPZERO_DATA_DIR", str(tmp_path))
    key = problem_of(small(), x).key
    kept.keep(key, kept.Kept(example(), {}, 1.5))
    return key


def test_a_full_disk_keeps_the_earlier_design(design_key):
    before = kept.path_of(design_key).read_bytes()
    with pytest.warns(RuntimeWarning, match="could not be saved"), room_for(100):
        kept.keep(design_key, kept.Kept(example(), {}, 2.0))
    assert (kept.path_of(design_key).read_bytes(), kept.recall(design_key).gain) == (before, 2)


def test_a_design_that_others_could_have_changed_is_not_run(design_key):
    kept.path_of(design_key).chmod(0o666)
    with pytest.warns(RuntimeWarning, match="other users can write"):
        assert kept.recall(design_key) is None
    kept.keep(design_key, kept.Kept(example(), {}, 2.0))
    assert kept.recall(design_key).gain == 2


@contextlib.contextmanager
def ctrl_c_at(owner, name):
    """The signal comes at the first call of that function. It must get out, and leave no thread behind.

    The call must be on this thread. From another the signal would land anywhere, and a finalizer would swallow it.
    """
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    real, once, threads = getattr(owner, name), threading.Lock(), set(threading.enumerate())

    def interrupted(*arguments):
        if once.acquire(blocking=False):
            signal.raise_signal(signal.SIGINT)
        return real(*arguments)

    try:
        with mock.patch.object(owner, name, interrupted), pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGINT, handler)
    for thread in set(threading.enumerate()) - threads:
        thread.join(30)
    assert set(threading.enumerate()) <= threads


@pytest.fixture
def no_plans(tmp_path, monkeypatch):
    monkeypatch.setattr(PLANS, "name", str(tmp_path / "plans"))


@pytest.mark.usefixtures("no_plans")
@pytest.mark.parametrize(
    ("owner", "stage"),
    [(Future, "result"), (search, "Plan"), (search, "race")],
    ids=["compiling", "checking", "racing"],
)
def test_ctrl_c_in_a_tune_leaves_no_thread_and_no_half_search(device, owner, stage):
    matrix, operand = scattered(), whole_numbers(17)
    A = sz.asarray(matrix, device=device)
    with ctrl_c_at(owner, stage):
        sz.tune(A, put(operand, device), budget=600)
    assert PLANS.usage() == (0, 0)
    for tensor in (A, sz.tune(A, put(operand, device), budget=0.01)):
        np.testing.assert_array_equal(get(tensor @ put(operand, device)), matrix @ operand)


@pytest.mark.usefixtures("no_plans")
@pytest.mark.parametrize(
    ("op", "module", "stage"),
    [
        *(("matmul", sparse_product, stage) for stage in ("refill", "interleave")),
        *(("sddmm", sampled, stage) for stage in ("SampledPlan", "race")),
        *(("ij,j->i", schedules, stage) for stage in ("Compiled", "wall_sampler")),
    ],
)
def test_ctrl_c_in_the_other_tunes_leaves_no_half_search(op, module, stage):
    A = sz.asarray(small())
    operands, run, expected = {
        "matmul": ((A.T,), lambda T: (T @ A.T).toarray(), [[5, 0], [0, 9]]),
        "sddmm": ((np.ones((2, 1)), x[None]), lambda T: sz.sddmm(T, *operands).toarray(), [[1, 0, 200], [0, 30, 0]]),
        "ij,j->i": ((x,), lambda T: sz.einsum(op, T, x), [201, 30]),
    }[op]
    with ctrl_c_at(module, stage):
        sz.tune(A, *operands, op=op, budget=600)
    assert PLANS.usage() == (0, 0)
    assert not sz.explain(A, *operands, op=op).to_dict()["tuned"]
    assert [run(T).tolist() for T in (A, sz.tune(A, *operands, op=op, budget=0))] == [expected] * 2


@pytest.mark.usefixtures("no_plans")
def test_ctrl_c_in_a_synthesis_ends_its_child_and_loses_no_design(design_key, tmp_path, monkeypatch):
    monkeypatch.setattr("skipzero.synthesis.search.TUNE_BUDGET", 0.0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before, children, start = kept.path_of(design_key).read_bytes(), [], child.Child.__init__
    monkeypatch.setattr(child.Child, "__init__", lambda self, *rest: start(self, *rest) or children.append(self))
    with ctrl_c_at(child.Child, "_await_answer"):
        sz.synthesize(small(), x, llm=lambda _: reply_with("another"), verbose=False)
    assert [one._process.returncode for one in children] == [-signal.SIGKILL]
    assert (list(tmp_path.glob("skipzero-*")), kept.path_of(design_key).read_bytes()) == ([], before)
    T = sz.tune(small(), x, budget=0)
    assert (sz.explain(T, x).strategy, (T @ x).tolist()) == (example().title, [201, 30])


@contextlib.contextmanager
def pool_that_cannot_grow(library):
    """The library's own allocator fails, as on a full GPU, and other processes keep their memory."""
    if library == "cupy":
        pool = pytest.importorskip("cupy").get_default_memory_pool()
        release, limit, lifted = pool.free_all_blocks, pool.set_limit, 0
    else:
        cuda = pytest.importorskip("torch").cuda
        release, limit, lifted = cuda.empty_cache, cuda.set_per_process_memory_fraction, 1.0
    release()
    limit(1 if library == "cupy" else 1e-9)
    try:
        yield
    finally:
        limit(lifted)


@pytest.mark.parametrize("job", ["product", "transpose", "sparse product", "conversion", "tune"])
@pytest.mark.parametrize("library", GPU_LIBRARIES)
def test_a_gpu_out_of_memory_raises_and_the_next_call_works(library, job):
    arrays, rows = arrays_of(library), 1 << 23  # every result is larger than a spare block of the pool
    A = sz.asarray(arrays.sparse(scipy.sparse.eye_array(rows, format="csr") * 3)[0])
    ones = arrays.put(np.ones(rows))
    call, expected = {
        "product": (lambda: A @ ones, 3),
        "transpose": (lambda: A.T @ ones, 3),
        "sparse product": (lambda: (A @ A) @ ones, 9),
        "conversion": (lambda: A.asformat("csc") @ ones, 3),
        "tune": (lambda: sz.tune(A, ones, budget=0) @ ones, 3),
    }[job]
    errors = MemoryError if library == "cupy" else (MemoryError, arrays.torch.OutOfMemoryError)
    with pytest.raises(errors), pool_that_cannot_grow(library):
        call()
    assert (arrays.get(call()) == expected).all()


@pytest.mark.gpu
def test_the_driver_out_of_memory_raises_and_the_next_call_works():
    from skipzero.runtime.cuda import driver
    from skipzero.runtime.libraries import DRIVER

    A = sz.asarray(small(), device="cuda:0")
    with raises_one_line(MemoryError, "memory"):  # all of it, of which the context already has some
        DRIVER.empty((driver.gpu("cuda:0").memory_bytes,), np.dtype(np.uint8), "cuda:0")
    assert get(A @ put(x, "cuda:0")).tolist() == [201, 30]


@on_linux
def test_a_small_run_of_the_leak_check_finds_nothing_but_each_planted_kind():
    """In a new process, since what other tests have left here may be freed meanwhile, and hide a growth."""
    code = """
        import mmap, threading
        from tests import leaks
        held, never = [], threading.Event()

        def leak(number):
            held.append(mmap.mmap(-1, 200_000))
            held[-1].write(bytes(200_000))
            os.open(os.devnull, os.O_RDONLY)
            threading.Thread(target=never.wait, daemon=True).start()

        for job in [(leaks.products(), 12_000), (lambda number: leaks.tune(number, 0), 27), (leak, 90)]:
            print(leaks.excess(leaks.growth(*job)))
    """
    planted = [field for field in Holdings._fields if field != "gpu_bytes"]
    assert run_python(code, cwd=Path(__file__).parents[1]).splitlines() == ["[]", "[]", str(planted)]


@on_linux
@pytest.mark.gpu
def test_on_a_gpu_the_leak_check_finds_only_the_arrays_planted_in_each_pool():
    code = """
        import numpy as np
        from skipzero.runtime.libraries import DRIVER, torch_library
        from tests import leaks
        held, gpu = [], "cuda:0"

        def leak_in(library):
            return lambda number: held.append(library.empty((1000,), np.dtype(np.float32), gpu))

        jobs = [(leaks.products(gpu), 3000), (lambda number: leaks.tune(number, 0, gpu), 27)]
        for job in [*jobs, (leak_in(DRIVER), 30), (leak_in(torch_library()), 30)]:
            print("gpu_bytes" in leaks.excess(leaks.growth(*job, gpu)))
    """
    assert run_python(code, cwd=Path(__file__).parents[1]).split() == ["False", "False", "True", "True"]
