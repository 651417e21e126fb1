"""`sparsify`: finds a model's pruned layers, and swaps those that run faster sparse."""

import collections
import functools
import time
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch
from torch import nn

from ...runtime.cuda.driver import gpu
from .engine import Engine
from .examples import Example, Usage, inferring, observe, read_examples
from .forms import Form, effective, form_of, is_computed, obstacle
from .linear import SparseLinear
from .matrix import Matrix
from .rehearsal import rehearse
from .report import SparsifiedLayer, SparsifyReport, Timing, model_bytes, numberless, pattern_of
from .routes import DENSE, MOST_DENSITY, Builder
from .search import GENERAL_BUDGET, Outcome, Workload, likeness, search
from .swapping import Place, Swap, follower, places_of, unwrapped
from .timing import bytes_between_calls, wall_seconds

# A model up to this size keeps its dense layers until it has been timed whole. In a larger one the layers' own times
# tell all, and memory is better freed as it goes.
_MOST_HELD_BYTES = 1 << 31
_TOLERATED = 1.04
_MOST_ROUNDS, _TRIAL_SECONDS = 25, 1.0
_SPARSE_TENSOR_CORES = (8, 0)
_BUDGET = GENERAL_BUDGET / 2  # for a layer that shares a search, and finds the general tuner's kernels compiled


def sparsify(model: Any, example_inputs: Any, *, compact: bool = False) -> SparsifyReport:
    """Swap, in place, each pruned `nn.Linear`, `Conv1D` and 1x1 convolution that runs faster as a `SparseLinear`.

    The zeros may come from any tool. Each kernel is checked against float64, and timed against the dense layer at
    the shapes that the examples give it, on the device where the model is. Print the result to see what was chosen.

    Args:
        example_inputs: one call of the model, as a tuple of arguments or a dict of keywords, or a list of calls. For
            a language model, both a prompt and a decoding step are timed.
        compact: save memory first: pack every pruned layer and keep no dense copy, even where that would be faster.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"sparsify takes a torch.nn.Module, not {type(model).__name__}")
    if any(parameter.is_meta for parameter in model.parameters()):
        raise ValueError("some of the model's parameters are on the meta device and have no values; load them first")
    model = unwrapped(model)
    start, examples = time.perf_counter(), read_examples(model, example_inputs)
    with inferring(model):
        work = _Work(model, examples, compact)
        reports = [work.visit(name) for name in list(work.layers)]
        if work.swaps and (slowness := _slowness(model, examples, work.swaps)) > _TOLERATED:
            for swap in work.swaps:
                swap.toggle()
            note = f"put back, since the whole model ran {slowness - 1:.0%} slower"
            reports = [work.earlier[item.name]._replace(note=note) if item.swapped else item for item in reports]
    return SparsifyReport(tuple(reports), work.model_bytes, model_bytes(model), time.perf_counter() - start)


class _Work:
    """What is known of one model, and what has been done to it."""

    def __init__(self, model: Any, examples: list[Example], compact: bool) -> None:
        forms = {module: form for module in model.modules() if (form := _form(module)) is not None}
        usages, calls = observe(model, forms, examples)
        self.model_bytes, self._compact = model_bytes(model), compact
        places = places_of(model)
        self.layers: dict[str, tuple[Any, Form, Usage, list[Place], tuple[str, Place] | None]] = {}
        for name, module in model.named_modules():
            if module in forms:
                fusion = follower(module, places[module])
                fusion = fusion if fusion and calls[module] == calls[fusion[1][0]] else None  # none calls it directly
                self.layers[name] = module, forms[module], usages[module], places[module], fusion
        held = (item for module in model.modules() for item in module._parameters.values() if item is not None)
        self._holders = collections.Counter(item.data_ptr() for item in held if item.layout is torch.strided)
        self._rehearse = functools.partial(rehearse, model, examples)
        self._objections: dict[str, str] = {}  # by kind of layer, of which only the first is rehearsed
        self._outcomes: dict[Hashable, Outcome] = {}
        self.swaps: list[Swap] = []
        self.earlier: dict[str, SparsifiedLayer] = {}

    def visit(self, name: str) -> SparsifiedLayer:
        module, form, usage, places, fusion = self.layers.pop(name)
        packed = module._engine if isinstance(module, SparseLinear) else None
        if packed and packed.activation:
            fusion = None
        activation = fusion[0] if fusion else packed.activation if packed else ""
        if not packed and (reason := obstacle(module)):
            nbytes, shape = module.weight.nbytes, tuple(module.weight.shape[:2][:: -1 if form.transposed else 1])
            return SparsifiedLayer(name, shape, None, None, False, nbytes, nbytes, note=reason)
        weight = effective(module, "weight")
        matrix = packed.matrix if packed and packed.tied is None else Matrix.of(form.as_matrix(weight))
        bias = effective(module, "bias")
        builder = Builder.of(matrix, bias is not None, activation, usage.zeros)
        nbytes = matrix.shape[0] * matrix.shape[1] * matrix.dtype.itemsize
        report = SparsifiedLayer(name, matrix.shape, None, None, False, nbytes, packed.nbytes if packed else nbytes)
        if builder is None:
            return report._replace(note=f"no kernel takes {matrix.dtype} on {matrix.device.type}")
        report = report._replace(sparsity=1 - builder.census.density, pattern=pattern_of(builder.census))
        own = (item for key, item in module.named_parameters() if "bias" not in key)
        is_tied = any(self._holders[item.data_ptr()] > 1 for item in own)
        if is_tied and is_computed(module, "weight"):
            return report._replace(note="it masks a tied weight; make the mask permanent first")
        if not usage.inputs:
            unfit = "its inputs are nested, sparse or empty"
            return report._replace(note=unfit if usage.is_called else "the examples do not call it")
        kind = numberless(name)
        if self._objections.get(kind):
            return report._replace(note=self._objections[kind])

        workload = Workload(form, usage.ranges(), bytes_between_calls(self.model_bytes, nbytes, matrix.device))
        key = likeness(builder, workload)
        if key not in self._outcomes:
            self._outcomes[key] = search(builder, workload, self._compact and report.pattern != "dense")
        outcome = self._outcomes[key]
        self.earlier[name] = report = report._replace(timings=_timings(outcome, {}), note=_note(builder, outcome))
        if not outcome.plan and not packed:
            return report

        engine = Engine(form, activation, usage.zeros, weight if is_tied else None)
        engine.fill(matrix, bias is not None, outcome.plan or dict.fromkeys(outcome.times, DENSE), builder, _BUDGET)
        if None in engine.routes.values():
            engine.dense()
        new = SparseLinear._around(engine, _baked(bias, module) if is_computed(module, "bias") else bias)
        swap = Swap(module, new, places, fusion and fusion[1])
        timings = _timings(outcome, new.plans)
        if kind in self._objections:
            swap.toggle()
        elif self._objections.setdefault(kind, self._rehearse(swap, matrix.dtype)):
            return report._replace(note=self._objections[kind])
        if self.model_bytes <= _MOST_HELD_BYTES and not self._compact:
            self.swaps.append(swap)
        return report._replace(swapped=True, nbytes=engine.nbytes + nbytes * is_tied, timings=timings)


def _form(module: Any) -> Form | None:
    return module._form if isinstance(module, SparseLinear) else form_of(module)


def _baked(bias: Any, module: Any) -> Any:
    """A parameter in the place of a computed bias, trainable if that was."""
    is_trained = any(item.requires_grad for name, item in module.named_parameters() if "bias" in name)
    with torch.inference_mode(False):
        return nn.Parameter(bias.detach().clone(), is_trained)


def _timings(outcome: Outcome, plans: Mapping[int, str]) -> tuple[Timing, ...]:
    timings = []
    for rows, times in outcome.times.items() if any(outcome.times.values()) else ():
        kernel, sparse = plans.get(rows, DENSE), {name: time for name, time in times.items() if name != DENSE}
        timings.append(Timing(rows, kernel, times.get(DENSE), sparse.get(kernel, min(sparse.values(), default=None))))
    return tuple(timings)


def _note(builder: Builder, outcome: Outcome) -> str:
    layer, census = builder.layer, builder.census
    if outcome.failures:
        return f"left out {outcome.failures[0]}"
    if census.two_four and layer.on_gpu and gpu(layer.device).capability < _SPARSE_TENSOR_CORES:
        return "this GPU has no sparse tensor cores, so 2:4 counts as unstructured"
    if any(outcome.times.values()):
        return ""
    return "not pruned" if census.density > MOST_DENSITY else "no kernel suits it at these shapes"


def _slowness(model: Any, examples: Sequence[Example], swaps: Sequence[Swap]) -> float:
    """The swapped model's time over the dense one's, on its worst example. Only a bad figure is measured at length.

    Layers that are faster alone can make a model slower: by costing it a fused path, or if it reads their weights.
    """
    worst = 0.0
    for example in examples:
        best, deadline = [float("inf")] * 2, time.perf_counter() + _TRIAL_SECONDS
        for finished in range(1, _MOST_ROUNDS + 1):
            for side in (0, 1):
                for swap in swaps:
                    swap.toggle()
                best[side] = min(best[side], wall_seconds(functools.partial(example.run, model)))
            if (finished >= 2 and best[1] <= best[0]) or (finished >= 5 and time.perf_counter() > deadline):
                break
        worst = max(worst, best[1] / best[0])
    return worst
