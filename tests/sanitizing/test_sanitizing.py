"""Keeps `make sanitize` and `make sanitize-gpu` in working order."""

import contextlib
import ctypes
import os
import re
import sys

import pytest

from skipzero.runtime.cuda import driver, nvrtc
from skipzero.runtime.errors import CudaError
from skipzero.synthesis.judging.pages import pages_on
from tests.runtime.processes import finish, start
from tests.sanitizing import __main__ as runner
from tests.sanitizing import gpu, gpu_guards, tools

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sanitizers are set up for Linux")


def test_planted_faults_are_caught_and_a_slice_is_clean(tmp_path):
    try:
        tools.sanitizer_libraries("address"), tools.sanitizer_libraries("thread")
    except tools.MissingError as error:
        pytest.skip(str(error))
    terse = dict.fromkeys(tools.sanitizer_options(), "symbolize=0")  # naming a planted fault's callers takes a second
    output = finish(start("-m", "tests.sanitizing", "--quick", "--folder", tmp_path, cwd=tools.ROOT, **terse))
    assert re.search(r"pool-thread: 200 rounds passed\n\w+-gcc-address: 7 passed", output)


def test_a_missing_tool_is_a_failure_that_names_its_package(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    for name, job in runner.jobs(runner.native_isas(), tmp_path, is_quick=False).items():
        if "-zig-" not in name:
            has_passed, text = runner.outcome(job)
            assert not has_passed
            assert "install the system package" in text


def test_the_tests_that_it_names_exist():
    for name in (name for names in runner.OWN_TESTS.values() for name in names):
        path, _, test = name.partition("::")
        assert f"def {test}" in (tools.ROOT / "tests" / path).read_text()


def test_a_c_file_that_no_log_names_is_reported(tmp_path):
    *others, last = tools.kernel_files()
    (tmp_path / "log").write_text("".join(f"built {name}\n" for name in others))
    assert runner.never_built([tmp_path / "log"]) == [last]


def test_the_planted_cuda_kernel_compiles():
    try:
        nvrtc.version()
    except CudaError as error:
        pytest.skip(str(error))
    assert b"read_one" in nvrtc.build(gpu.PLANTED, (9, 0))


def test_on_a_gpu_the_first_check_that_catches_the_planted_read_is_used(monkeypatch):
    monkeypatch.setattr(gpu.shutil, "which", lambda name: name)
    monkeypatch.setattr(gpu, "is_caught", lambda *_: True)
    assert gpu.command()[0] == "compute-sanitizer"
    monkeypatch.setattr(gpu, "is_caught", lambda tool, _: not tool)
    assert gpu.command()[-2:] == ["-p", "tests.sanitizing.gpu_guards"]
    monkeypatch.setattr(gpu, "is_caught", lambda *_: False)
    with pytest.raises(SystemExit, match="nothing was checked"):
        gpu.command()


def test_each_gpu_test_is_in_one_share_and_one_failure_fails_the_run(tmp_path):
    tests = gpu.selected(["tests/runtime/test_cuda.py"])
    assert tests
    assert all(test.startswith("tests/runtime/test_cuda.py::test_") for test in tests)
    echo = "import sys; text = open(sys.argv[1][1:]).read(); print(text); sys.exit('bad' in text.split())"
    assert gpu.run_in_shares([sys.executable, "-c", echo], tests, tmp_path)
    assert sorted(line for log in tmp_path.iterdir() for line in log.read_text().splitlines()) == sorted(tests)
    assert not gpu.run_in_shares([sys.executable, "-c", echo], [*tests, "bad"], tmp_path)


def test_a_share_keeps_the_slow_tests_that_were_selected(monkeypatch, tmp_path):
    monkeypatch.setattr(gpu, "is_caught", lambda tool, _: not tool)
    (test,) = gpu.selected(["tests/storage/test_random_formats.py", "-m", "gpu and slow"])
    assert gpu.run_in_shares([*gpu.command(), "--collect-only"], [test], tmp_path)
    assert "1 test collected" in (tmp_path / "gpu-0.log").read_text()


def test_a_guarded_buffer_ends_at_a_page_that_cannot_be_read(monkeypatch):
    """With the host's pages in place of a GPU's."""
    monkeypatch.setattr(gpu_guards, "pages_on", lambda _, *arguments: pages_on("cpu", *arguments))
    monkeypatch.setattr(driver, "on", contextlib.nullcontext)
    monkeypatch.setattr(driver, "require_memory", lambda *_: None)
    monkeypatch.setattr(driver, "retire", lambda device, held, release: release())
    address, (reader, writer) = gpu_guards.allocate("cuda:0", 48), os.pipe()

    def can_read(offset):
        return ctypes.CDLL(None).write(writer, ctypes.c_void_p(address + offset), ctypes.c_size_t(1)) == 1

    assert [can_read(0), can_read(47), can_read(48)] == [True, True, False]
    gpu_guards.free("cuda:0", address)
    assert address not in gpu_guards._cleanups
    os.close(reader), os.close(writer)
