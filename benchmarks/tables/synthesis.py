"""The synthesis table: a model's kernels against `tune`'s winner, measured apart from the search itself.

By default the model's recorded replies are judged again, so the table can be made anew with no model.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import scipy.sparse

import skipzero as sz
from benchmarks.contest import hold_contest
from benchmarks.device import Device
from benchmarks.figures import Case
from benchmarks.generators import Pattern
from benchmarks.options import pick
from benchmarks.problem import Contender, Entry
from benchmarks.tables import spgemm
from skipzero.runtime.cpu import host_cpu

REPLIES = Path(__file__).parents[1] / "replies"
CONTESTS = {"cpu": 9, "cuda": 1}  # one lasts half a second, and a shared processor's speed swings for as long


class Subject(NamedTuple):
    matrix: str
    columns: int | None  # of the dense operand; None for the numeric pass of A @ A

    @property
    def operands(self) -> str:
        return "A @ A" if self.columns is None else "A @ x" if self.columns == 1 else f"A @ X, {self.columns} columns"


SUBJECTS = {
    "cpu": [
        *(Subject("bcsstk17", 1), Subject("soc-Slashdot0902", 1), Subject("dlmc_tf_ffn_mag90", 32)),
        *(Subject("cage11", 16), Subject("wang4", None), Subject("bcsstk16", None)),
    ],
    "cuda": [Subject("cnr-2000", 1), Subject("dlmc_rn50_conv_mag70", 32), Subject("cage11", None)],
}


def run(device: Device, folder: Path, only: Sequence[str], llm: str | None, budget: float) -> Iterator[Case]:
    subjects = {subject.matrix: subject for subject in SUBJECTS[device.name]}
    for name in pick(only, subjects, "matrix"):
        with tempfile.TemporaryDirectory(prefix="skipzero-benchmark-") as data:
            os.environ["SKIPZERO_DATA_DIR"] = data
            case = _case(device, subjects[name], folder / f"{name}.npz", llm, data, budget)
        yield case


def _case(device: Device, subject: Subject, file: Path, llm: str | None, folder: str, budget: float) -> Case:
    stored = scipy.sparse.load_npz(file).tocsr().sorted_indices()
    if subject.columns is None:
        side = spgemm.side_of(device)
        matrix = side.matrix(Pattern.of(stored), "float32")
        x = sz.asarray(matrix)
    else:  # with the file's own values, which tune may find to be equal or symmetric
        problem = device.problem(Pattern.of(stored), "float32", subject.columns if subject.columns > 1 else None)
        matrix, x = problem.matrix, problem.x
        live = matrix.data if device.name == "cpu" else matrix.values()
        live[...] = stored.data if device.name == "cpu" else live.new_tensor(stored.data)

    tensors = {"tune": sz.tune(matrix, x, budget=budget)}
    search = _search(device, subject, file, llm, folder)
    tensors["synthesized"] = sz.tune(matrix, x, budget=budget)
    if subject.columns is None:
        contest = partial(spgemm.race_tuned, side, matrix, tensors, x)
    else:
        runs = {name: partial(sz.matmul, tensor, x, out=problem.y) for name, tensor in tensors.items()}
        entries = [Entry(name, "ours", partial(Contender, run)) for name, run in runs.items()]
        contest = partial(hold_contest, device, problem, entries)
    contenders = _median_contest([contest() for _ in range(CONTESTS[device.name])])
    designs = [
        {"round": x["round"], "name": x["name"], "outcome": x["status"], "reason": x["check"]} for x in search["trials"]
    ]
    return {
        "kind": subject.operands,
        "matrix": subject.matrix,
        "strategies": {name: sz.explain(tensor, x).strategy for name, tensor in tensors.items()},
        "designs": designs,
        "contenders": contenders,
    }


def _median_contest(contests: list[dict[str, Any]]) -> dict[str, Any]:
    """The one with the median ratio, unless a contender failed in any."""
    if failed := [records for records in contests if any("error" in record for record in records.values())]:
        return failed[0]
    contests.sort(key=lambda records: records["tune"]["seconds"] / records["synthesized"]["seconds"])
    return contests[len(contests) // 2]


def _written_for(device: Device) -> str:
    """A reply suits the vectors that its prompt named."""
    if device.name == "cuda":
        return "cuda"
    return "avx512" if host_cpu().vector_bytes == 64 else "avx2"


def _search(device: Device, subject: Subject, file: Path, llm: str | None, folder: str) -> dict[str, Any]:
    operand = ["--times", file] if subject.columns is None else ["--columns", str(subject.columns)]
    model = ["--llm", llm]
    if llm is None:
        replies = shutil.copytree(REPLIES / f"{subject.matrix}-{_written_for(device)}", Path(folder) / "replies")
        model = ["--llm", f"files:{replies}", "--wait", "0", "--rounds", str(len(os.listdir(replies)))]
    arguments = [file, *operand, *model, "--dtype", "float32", "--device", device.name, "--json"]
    done = subprocess.run([sys.executable, "-m", "skipzero", "synthesize", *arguments], stdout=subprocess.PIPE)
    if done.returncode:
        raise ValueError(f"the search for {subject.matrix} failed")
    return json.loads(done.stdout)
