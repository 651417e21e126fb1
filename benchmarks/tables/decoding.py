"""The decoding table: a whole language model after `sparsify`, against the dense model with the same zeros."""

import copy
import inspect
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import transformers

from benchmarks.contest import records_of
from benchmarks.device import Device
from benchmarks.options import pick
from benchmarks.timing import median_seconds
from skipzero import get_num_threads
from skipzero.torch import sparsify
from skipzero.torch.layers.timing import wall_seconds

PROMPT, STEPS = 32, 16
TARGET = 1.4
SECONDS = {"cpu": 8.0, "cuda": 1.5}
# The sparse model's logits may be this many times as far from those of a wider type as the dense model's are, and a
# little more for float32 sums in another order: a sparse kernel's are longer than those of a blocked BLAS.
MOST_ERROR_RATIO, ERROR_OF_SUMS = 3.0, 32 * torch.finfo(torch.float32).eps
PARTS = {"cpu": ("body", "head"), "cuda": ("stock", "fused")}


def run(device: Device, parts: Sequence[str]) -> Iterator[dict[str, Any]]:
    torch.set_num_threads(get_num_threads())
    for part in pick(parts, PARTS[device.name]):
        if device.name == "cpu":
            name = f"GPT-2, 70% zeros, tied head {'pruned too' if part == 'head' else 'left whole'}"
            yield from measure(name, pruned_gpt2(with_head=part == "head"), SECONDS["cpu"])
        else:
            name = f"Llama-7B's shape, 2:4, head left whole{', fused norms' * (part == 'fused')}"
            yield from measure(name, pruned_llama(transformers.LlamaConfig(), "cuda", part == "fused"), SECONDS["cuda"])
        device.release_memory()


@torch.no_grad()
def pruned_gpt2(with_head: bool) -> Any:
    """Each weight loses its smallest 70%."""
    model = transformers.GPT2LMHeadModel.from_pretrained("openai-community/gpt2")
    layers = [module for module in model.modules() if isinstance(module, transformers.Conv1D)]
    for layer in layers + [model.lm_head] * with_head:
        sizes = layer.weight.abs()
        layer.weight.data = layer.weight * (sizes > sizes.flatten().kthvalue(int(0.7 * sizes.numel())).values)
    return model.eval()


@torch.no_grad()
def pruned_llama(config: Any, device: str, fused_norms: bool = False) -> Any:
    """Random weights, of which each group of four keeps a random two. transformers' own norm takes eight launches."""
    torch.manual_seed(0)
    with torch.device(device):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float16)
        masks = torch.tensor([[bits >> i & 1 for i in range(4)] for bits in (3, 5, 6, 9, 10, 12)], dtype=torch.float16)
        for name, module in list(model.model.named_modules()):
            if isinstance(module, torch.nn.Linear):
                module.weight *= masks[torch.randint(6, (module.weight.numel() // 4,))].view_as(module.weight)
            elif fused_norms and name.endswith("norm"):
                model.model.set_submodule(name, torch.nn.RMSNorm(config.hidden_size, config.rms_norm_eps).half())
    return model.eval()


class Decoder:
    """Reads a prompt, and then the other tokens one at a time. With a `static` cache on a GPU, a step is one graph."""

    def __init__(self, model: Any, tokens: torch.Tensor, static: bool) -> None:
        self._model, self._tokens, self._static = model, tokens, static
        self._keyword = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        self._places = torch.arange(tokens.shape[1], device=tokens.device)
        self._position = self._places[None, :1].clone()
        self._cache = transformers.StaticCache(config=model.config, max_cache_len=tokens.shape[1]) if static else None
        self._next: Callable[[], torch.Tensor] = self._step
        if static and tokens.is_cuda:
            self.read_prompt()
            self._step()
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                logits = self._step()
            self._next = lambda: graph.replay() or logits

    def read_prompt(self) -> torch.Tensor:
        if self._static:
            self._cache.reset()
        else:
            self._cache = transformers.DynamicCache()
        self._position.fill_(PROMPT)
        return self._forward(self._places[None, :PROMPT])

    def logits(self) -> torch.Tensor:
        return torch.cat([self.read_prompt(), *(self._next().clone() for _ in range(STEPS))], 1)

    def prompt_seconds(self) -> float:
        return self._seconds(self.read_prompt, 3)

    def step_seconds(self) -> float:
        self.read_prompt()
        return self._seconds(self._next, STEPS)

    def _step(self) -> torch.Tensor:
        logits = self._forward(self._position)
        self._position += 1
        return logits

    def _forward(self, positions: torch.Tensor) -> torch.Tensor:
        mask = (self._places <= positions[..., None])[None] if self._static else None
        options = {"position_ids": positions, "attention_mask": mask, "use_cache": True, self._keyword: self._cache}
        return self._model(self._tokens.gather(1, positions), **options).logits

    def _seconds(self, run: Callable[[], object], calls: int) -> float:
        """The median call, each waited for, as it would be to choose the next token."""
        return statistics.median(wall_seconds(run) for _ in range(calls))


@torch.no_grad()
def measure(name: str, dense: Any, seconds: float, static: bool | None = None) -> list[dict[str, Any]]:
    """A case for a decoding step, and one for the prompt."""
    generator = torch.Generator().manual_seed(0)
    tokens = torch.randint(dense.config.vocab_size, (1, PROMPT + STEPS), generator=generator).to(dense.device)
    static = tokens.is_cuda if static is None else static
    wide = torch.float64 if dense.dtype == torch.float32 else torch.float32
    expected = copy.deepcopy(dense).to(wide)(tokens).logits
    sparse = copy.deepcopy(dense)
    report = sparsify(sparse, (tokens[:, :PROMPT],))
    print(report, flush=True)

    decoders = {"skipzero": Decoder(sparse, tokens, static), "dense": Decoder(dense, tokens, static)}
    errors = {side: float((d.logits() - expected).norm() / expected.norm()) for side, d in decoders.items()}
    case = {"matrix": name, "dtype": str(dense.dtype).removeprefix("torch."), "logit_errors": errors}
    allowed = MOST_ERROR_RATIO * errors["dense"] + ERROR_OF_SUMS
    if not errors["skipzero"] <= allowed <= 100 * torch.finfo(dense.dtype).eps:
        return [case | {"error": f"the logits are off by more than rounding: {errors}"}]
    case |= {"bytes": report.after_bytes / report.before_bytes, "sparsify_seconds": report.seconds}
    case |= {"swapped": len(report.swapped), "layers": len(report.layers)}
    cases = []
    for work, timer, target in (("step", "step_seconds", TARGET), ("prompt", "prompt_seconds", None)):
        times = median_seconds({side: getattr(decoder, timer) for side, decoder in decoders.items()}, seconds)
        cases.append(case | {"operands": work, "target": target, "contenders": records_of(times)})
    return cases
