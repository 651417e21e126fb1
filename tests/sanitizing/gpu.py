"""Runs the CUDA tests under compute-sanitizer's memcheck: `python -m tests.sanitizing.gpu [PYTEST'S SELECTION]`.

A planted read shows whether that works on this machine. If not, they run with guarded buffers, which must catch it.
Each core takes a share of the tests under a sanitizer of its own, and logs to build/sanitize/gpu-N.log.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from skipzero.runtime.buffers import to_host, upload
from skipzero.runtime.libraries import DRIVER
from skipzero.runtime.program import Launch, Program
from skipzero.runtime.source import specialise
from tests.sanitizing import gpu_guards
from tests.sanitizing.tools import ROOT
from tests.support import has_gpu

PLANTED = specialise(Path(__file__).with_name("planted.cu"))
# Tests provoke errors from the driver on purpose. The padding keeps an overrun from landing in the next array.
# By default the tool waits ten seconds for the first call of CUDA, which collecting the tests can outlast.
# With the host's backtraces on, torch.compile's CUDA graphs find tensors still alive, even in a program without us.
_MEMCHECK = (
    "--tool=memcheck",
    "--target-processes=application-only",
    "--error-exitcode=1",
    "--report-api-errors=no",
    "--padding=256",
    "--launch-timeout=600",
    "--show-backtrace=device",
)
# The designs that the judge is tested on are faulty on purpose.
_SELECTION = ("-m", "gpu", "--ignore=tests/synthesis")
# A share is already selected, so the empty -m lifts the project's own filter.
_PYTEST = ("-m", "pytest", "-m", "", "-v", "--tb=short", "--timeout=1800")
_MOST_SHARES = 16


def read_past_the_end(is_guarded):
    if is_guarded:
        gpu_guards.pytest_configure()
    data = upload(np.zeros(12, np.int32), DRIVER, "cuda:0")
    for count in (11, 12):
        Program([Launch(PLANTED, "read_one", (data, count), 1, 1)], "cuda:0")(DRIVER)
        to_host(data)
        print("read", count, flush=True)


def is_caught(tool, sign):
    """Whether the last element can be read under the tool, or else with guards, and the next cannot."""
    code = f"from tests.sanitizing.gpu import read_past_the_end; read_past_the_end({not tool})"
    done = subprocess.run([*tool, sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    said = done.stdout + done.stderr
    if done.returncode and "read 11" in said and sign in said:
        return True
    print(said[-1000:])
    return False


def command():
    tool = shutil.which("compute-sanitizer") or shutil.which("/usr/local/cuda/bin/compute-sanitizer")
    if tool and is_caught([tool, *_MEMCHECK], "Invalid __global__ read"):
        print("compute-sanitizer caught a planted read, and runs the tests", flush=True)
        return [tool, *_MEMCHECK, sys.executable, *_PYTEST]
    cause = "it missed a planted read" if tool else "it was not found; it comes with the CUDA toolkit"
    print(f"compute-sanitizer: NOT RUN, since {cause}")
    if not is_caught([], "ILLEGAL_ADDRESS"):
        sys.exit("guarded buffers missed a planted read, so nothing was checked")
    print("guarded buffers caught a planted read, and are used for the tests", flush=True)
    return [sys.executable, *_PYTEST, "-p", gpu_guards.__name__]


def selected(arguments):
    listing = [sys.executable, "-m", "pytest", "-q", "--collect-only", *_SELECTION, *arguments]
    done = subprocess.run(listing, cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}no tests could be selected, so nothing was checked")
    return done.stdout.partition("\n\n")[0].splitlines()


def run_in_shares(command, tests, logs):
    """Whether every share passed. They have one cache, so that each kernel is compiled once."""
    count = min(os.cpu_count(), _MOST_SHARES, len(tests))
    logs.mkdir(parents=True, exist_ok=True)

    def run(share):
        listing, log = Path(folder, f"{share}.txt"), logs / f"gpu-{share}.log"
        listing.write_text("\n".join(tests[share::count]))
        environment = {"SKIPZERO_TEST_CACHE": folder} | os.environ
        with log.open("w") as out:
            status = subprocess.call([*command, f"@{listing}"], cwd=ROOT, env=environment, stdout=out, stderr=out)
        print("FAILED" if status else "passed", log, *log.read_text().splitlines()[-2:], flush=True)
        return status

    with tempfile.TemporaryDirectory(prefix="skipzero-sanitize-") as folder, ThreadPoolExecutor(count) as pool:
        return not any(list(pool.map(run, range(count))))


def main(arguments):
    if not has_gpu():
        sys.exit("no NVIDIA GPU was found, so nothing was checked")
    sys.exit(not run_in_shares(command(), selected(arguments), ROOT / "build" / "sanitize"))


if __name__ == "__main__":
    main(sys.argv[1:])
