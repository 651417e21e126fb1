"""What a model is told of the product.

The matrix's values are replaced before anything here sees it, so none can reach a prompt, nor any fact about them.
"""

import json
import math
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..kernels.features import BLOCK, LONG_ROW, STRIP, features_of
from ..kernels.written.design import Design
from ..runtime.c_compiler import find_compiler
from ..runtime.cpu import host_cpu
from ..runtime.cuda.driver import gpu
from ..runtime.memory import describe_bytes
from ..runtime.source import specialise
from ..runtime.threads import get_num_threads
from ..storage.csr import HostCsr, compressed_storage
from ..tensor import Tensor, explain, tune
from ..tensor.explanation import candidate_cells, describe_seconds
from ..tensor.tensor import from_storage
from ..tuning.planner import shortlist
from ..tuning.record import Candidate
from .bandwidth import read_bandwidth
from .contract import contract
from .picture import describe_pattern
from .problem import Problem
from .prompting import clipped, one_line, prompt

_PACKAGE = Path(__file__).parents[1]
_BOILERPLATE = ("plans/epilogue.h", "kernels/half.h")
_SOURCE_CHARACTERS = 16_000
_MOST_CANDIDATES = 20
_OF_VALUES = ("symmetric_values", "equal_values")
_INSTRUCTIONS = re.compile(r"avx.*|amx.*|fma|f16c|bmi.|sse4.*|popcnt|gfni|asimd.*|sve.*|neon")


class Best(NamedTuple):
    """The fastest kernel that may be shown."""

    section: str  # of a prompt, with its source
    nbytes: int  # of the packed matrix


class Briefing:
    def __init__(self, problem: Problem, x: Any, tune_budget: float, kept: Design | None) -> None:
        right = problem.right
        self._problem = problem = problem._replace(left=_blinded(problem.left), right=right and _blinded(right))
        x = x if problem.right is None else _tensor(problem.right, problem.device)
        tuned = tune(_tensor(problem.left, problem.device), x, budget=tune_budget)
        explanation = explain(tuned, x)
        self._report = report = explanation.to_dict()
        self.candidates = report["candidates"]
        self._language = "c" if problem.device == "cpu" else "cuda"
        self.system = prompt("role", contract=contract(problem))

        left, itemsize = problem.left, problem.dtype.itemsize
        if problem.right is None:
            self._terms = left.nnz * problem.width
            self._operand_bytes = sum(left.shape) * problem.width * itemsize
        else:
            self._terms = int(np.diff(problem.right.row_start)[left.columns].sum(dtype=np.int64))
            self._results = (tuned @ x).nnz
            self._operand_bytes = (problem.right.nnz + self._results) * itemsize

        if kept and kept.title == explanation.strategy:
            self.first_best = self.written(kept, report["nbytes"])
        else:
            fields = {"strategy": report["strategy"], "idea": report["idea"], "remark": prompt("library_source")}
            section = prompt("source", **fields, language=self._language, source=_excerpt(explanation.source))
            self.first_best = Best(section, report["nbytes"])

    def written(self, design: Design, nbytes: int) -> Best:
        parts = design.to_dict()
        source, packer = parts.pop("source"), parts.pop("packer", "")
        remark = prompt("written_source", description=json.dumps(parts))
        fields = {"strategy": design.name, "idea": one_line(design.idea).rstrip("."), "remark": remark}
        section = prompt(
            "source", **fields, language=self._language, source=clipped(source.strip(), _SOURCE_CHARACTERS)
        )
        if packer:
            section += f"\n\n```c packer\n{clipped(packer.strip(), _SOURCE_CHARACTERS)}\n```"
        return Best(section, nbytes)

    def opening(self, seconds: float, request: str, short: bool = False) -> str:
        """The first message. A short one is for a model with little context."""
        problem = self._problem
        pattern = _describe(problem.left, short)
        if problem.right is not None:
            pattern = f"## A\n\n{pattern}\n\n## B\n\n{_describe(problem.right, short)}\n\n## C"
            pattern += f"\n\nIt has {self._results:,} entries, which are sums of {self._terms:,} terms."
        return prompt(
            "briefing",
            product=f"A {self._report['product']}",
            machine=_describe_machine(problem.device),
            pattern=pattern,
            ranking=self._ranking(4 if short else _MOST_CANDIDATES),
            standing=self.standing(self.first_best, seconds),
            source="" if short else self.first_best.section,
            request=request,
        )

    def standing(self, best: Best, seconds: float) -> str:
        problem = self._problem
        nbytes = best.nbytes + self._operand_bytes
        bandwidth = read_bandwidth(nbytes, problem.device)
        return prompt(
            "standing",
            seconds=describe_seconds(seconds),
            nbytes=describe_bytes(nbytes),
            read_seconds=describe_seconds(nbytes / bandwidth),
            bandwidth=f"{bandwidth / 1e9:,.1f}",
            share=f"{nbytes / bandwidth / seconds:.0%}",
            least_bytes=describe_bytes(problem.left.values.nbytes + self._operand_bytes),
            rate=f"{self._terms / seconds / 1e9:,.2f}",
        )

    def _ranking(self, most: int) -> str:
        candidates = [Candidate(**row) for row in self.candidates]
        if len(candidates) == 1 and self._problem.right is None:  # a kept design, which was taken with no race
            prospects = shortlist(self._problem.left, self._problem.product, math.inf)
            rivals = (str(p.strategy) for p in prospects if str(p.strategy) != candidates[0].strategy)
            candidates += [Candidate(name, "not timed again") for name in rivals]
        shown = [c for place, c in enumerate(candidates) if place < most or c.status == "best"]
        # A failure's note may quote a compiler, with this machine's paths.
        cells = (candidate_cells(c._replace(note="") if c.status == "failed" else c) for c in shown)
        rows = [("kernel", "time", "size", "outcome"), ("---",) * 4, *cells]
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return (
            f"{table}\n\nThe ranker had the winner as {self._report['ranking']}." if self._report["ranking"] else table
        )


def _blinded(matrix: HostCsr) -> HostCsr:
    return matrix._replace(values=(1 + np.random.default_rng(0).random(matrix.nnz)).astype(matrix.values.dtype))


def _tensor(matrix: HostCsr, device: str) -> Tensor:
    return from_storage(compressed_storage(True, *matrix)).to_device(device)


def _describe(matrix: HostCsr, short: bool) -> str:
    features = {name: value for name, value in features_of(matrix)._asdict().items() if name not in _OF_VALUES}
    listed = ", ".join(
        f"{name} {value:{'.4g' if isinstance(value, float) else 'd'}}" for name, value in features.items()
    )
    text = prompt("features", features=listed, strip=STRIP, block=BLOCK, long_row=LONG_ROW)
    return text if short else f"{text}\n\n{describe_pattern(matrix.shape, matrix.row_start, matrix.columns)}"


def _describe_machine(device: str) -> str:
    if device != "cpu":
        card = gpu(device)
        return prompt(
            "machine_cuda",
            **card._asdict() | {"capability": "{}.{}".format(*card.capability), "l2": describe_bytes(card.l2_bytes)},
        )
    cpu = host_cpu()
    return prompt(
        "machine_cpu",
        **cpu._asdict(),
        threads=get_num_threads(),
        caches=", ".join(f"{nbytes >> 10:,} KiB" for nbytes in (cpu.l1_bytes, cpu.l2_bytes, cpu.l3_bytes)),
        instructions=" ".join(filter(_INSTRUCTIONS.fullmatch, cpu.features)) or "the architecture's baseline",
        gathers="quick" if cpu.gathers_quickly else "often no quicker than scalar loads, where they exist",
        compiler=Path(find_compiler().command[0]).name,
    )


def _excerpt(source: str) -> str:
    """Without the headers that every kernel has, and with long lists of constants cut short."""
    prelude = (_PACKAGE / "runtime" / "prelude.h").read_text(encoding="utf-8")
    for name in _BOILERPLATE:
        header = specialise(_PACKAGE / name).text.partition(prelude)[2].strip()
        source = source.replace(header, f"// ({Path(name).name} is left out.)")
    lines = (line if len(line) <= 200 else f"{line[:200]} ..." for line in source.replace(prelude, "").splitlines())
    return clipped("\n".join(filter(None, lines)), _SOURCE_CHARACTERS)
