"""The search for a product with a dense operand: plan, then pack, compile, check and race what the budget allows."""

import time
import weakref
from collections.abc import Sequence
from concurrent import futures

import numpy as np

from ..formats import CSC, CSR, levels_of
from ..kernels.study import studying
from ..kernels.written.dense import Written
from ..plans import Layout, Packed, Plan, Product, Strategy, UnsuitableError
from ..runtime.buffers import Buffer
from ..runtime.c_compiler import find_compiler
from ..runtime.libraries import owner_of
from ..runtime.modules import Module, load_module
from ..runtime.source import Source
from ..runtime.threads import get_num_threads
from ..storage.convert import with_format
from ..storage.csr import Csr, canonical, segments
from ..storage.storage import Storage
from . import planner, store
from .contest import REFUSALS, Progress, decide, refusal
from .kept import kept_for
from .pattern import Pattern
from .record import Candidate
from .signals import Design
from .snapshot import Snapshot
from .timer import race
from .verify import Verifier

_MOST_BYTES = 1.5  # of a tuned matrix, over CSR's
_LEAST_ROOM = 1 << 20  # for the layouts of one heat, however small the matrix


def search(
    storage: Storage, product: Product, budget: float, progress: Progress | None = None, hint: str | None = None
) -> Snapshot:
    """The matrix, packed for the fastest right strategy found in `budget` seconds, or for the one that `hint` names.

    The layouts in memory at any time take no more than two of the largest allowed would.
    """
    start = time.perf_counter()
    find_compiler()  # the packers need it, also for a GPU
    if storage.is_dense:  # its zeros go, and the other values keep their order
        storage = with_format(storage, CSC if levels_of(storage.format)[0].expression.left else CSR)
    workshop = MatrixWorkshop(storage, product)
    matrix = workshop.matrix
    with studying(matrix):
        prospects = planner.shortlist(matrix, product, workshop.byte_limit)
        kept = kept_for(matrix, product.width, product.dtype, product.device) if Written.applies(product) else None
        if kept:
            written = planner.Prospect(Written(kept.design), Design(Written.family, {}, None, 0), "")
            settled = kept.enter(written, prospects, product.device, budget)
            hint = hint or (settled if product.epilogue.is_plain else None)
        workshop.prospects = {prospect.strategy: prospect for prospect in prospects}
        strategies = list(workshop.prospects)
        key = store.plan_key(matrix, product, strategies)
        outclassed = {prospect.strategy for prospect in prospects if prospect.outclassed}
        timed = matrix.nnz > 0
        try:
            plan, record = decide(
                workshop,
                strategies,
                key,
                budget,
                start,
                timed=timed,
                progress=progress,
                hint=hint,
                outclassed=outclassed,
            )
        finally:
            workshop.close()
        workshop.pattern.note_entries(matrix, plan)
    ranking = planner.ranking_of(plan.strategy, prospects)
    origin = kept.story if kept and isinstance(plan.strategy, Written) else ""
    record = record._replace(seconds=time.perf_counter() - start, ranking=ranking, origin=origin)
    return Snapshot(plan, workshop.pattern, record)


class MatrixWorkshop:
    """Builds and checks the plans of one product. A heat's kernels compile in parallel while its layouts are packed."""

    def __init__(self, storage: Storage, product: Product) -> None:
        self.product = product
        self.matrix = canonical(storage)
        self.pattern = Pattern(storage)
        self.prospects: dict[Strategy, planner.Prospect] = {}
        self.hampered = False
        # A thirty-second is kept back for the bit per slot that stored zeros need.
        self.byte_limit = (_MOST_BYTES * self.matrix.nbytes - self.pattern.nbytes) * 32 / 33
        self.room = max(2 * _MOST_BYTES * self.matrix.nbytes, _LEAST_ROOM)  # for the layouts of a heat
        self._neighbour = storage.values
        reference = segments(storage) if storage.format == CSR else Csr(*self.matrix).beside(storage.values)
        self.verifier = Verifier(reference, product, owner_of(storage.values))
        self._begun: dict[Strategy, tuple[Packed | Candidate, float]] = {}  # with the seconds spent so far
        self._layouts: list[tuple[Layout, Packed]] = []  # of this heat; designs with equal layouts share the arrays
        self._held: list[tuple[weakref.ref[Buffer], int]] = []  # every layout's values, and its bytes
        self._compiling: dict[Source, futures.Future[Module]] = {}
        self._compilers: futures.ThreadPoolExecutor | None = None

    def begin(self, strategy: Strategy, is_first: bool) -> bool:
        if is_first:
            self._end_heat()
        elif not self._has_room(strategy):
            return False
        start = time.perf_counter()
        outcome: Packed | Candidate
        try:
            outcome = self._pack(strategy)
            self._layouts.append((strategy.layout(self.product), outcome))
            self._compilers = self._compilers or futures.ThreadPoolExecutor(get_num_threads(), "skipzero-compile")
            for step in strategy.steps(outcome, self.product):
                if step.size and step.source not in self._compiling:
                    self._compiling[step.source] = self._compilers.submit(load_module, step.source, self.product.device)
        except REFUSALS as error:
            outcome = refusal(self, strategy, error, start)
        self._begun[strategy] = outcome, time.perf_counter() - start
        return True

    def attempt(self, strategy: Strategy) -> tuple[Plan | None, Candidate]:
        begun, spent = self._begun.pop(strategy, (None, 0.0))
        start = time.perf_counter() - spent
        if isinstance(begun, Candidate):
            return None, begun
        try:
            packed = begun or self._pack(strategy)
            for step in strategy.steps(packed, self.product) if begun else ():
                if step.source in self._compiling:
                    self._compiling[step.source].result()
            plan = Plan(strategy, packed, self.product)
            self.verifier.check(plan)
        except REFUSALS as error:
            return None, refusal(self, strategy, error, start)
        return plan, Candidate(str(strategy), "slower", None, packed.nbytes, time.perf_counter() - start)

    def race(self, plans: Sequence[Plan], seconds: float) -> list[float]:
        self._end_heat()  # a compiler that is still at work would disturb the timing
        return race(plans, self.verifier, seconds)

    def close(self) -> None:
        self._end_heat()
        if self._compilers:
            self._compilers.shutdown()

    def wait_for_compilers(self) -> None:
        futures.wait([job for job in self._compiling.values() if not job.cancelled()])

    def _end_heat(self) -> None:
        for job in self._compiling.values():
            job.cancel()
        self.wait_for_compilers()
        for unfinished in (self._compiling, self._begun, self._layouts):
            unfinished.clear()

    def _has_room(self, strategy: Strategy) -> bool:
        prospect = self.prospects[strategy]
        if prospect.obstacle or self._shared(strategy):
            return True
        estimate = prospect.design.estimate
        wanted = min(1.1 * estimate.nbytes, self.byte_limit) if estimate else self.byte_limit
        held = sum(nbytes for values, nbytes in self._held if values() is not None)
        return held + wanted * strategy.layout(self.product).copies <= self.room

    def _shared(self, strategy: Strategy) -> Packed | None:
        layout = strategy.layout(self.product)
        return next((packed for other, packed in self._layouts if other == layout), None)

    def _pack(self, strategy: Strategy) -> Packed:
        matrix, product = self.matrix, self.product
        if strategy in self.prospects and self.prospects[strategy].obstacle:
            raise UnsuitableError(self.prospects[strategy].obstacle)
        if strategy.loses_zeros(product, matrix.values, matrix.nnz):
            raise UnsuitableError(
                f"its padding looks like the stored zeros, which count in a {product.epilogue.reduce}"
            )
        if shared := self._shared(strategy):
            return shared
        packed = strategy.layout(product).pack(matrix, self.byte_limit).beside(self._neighbour)
        if product.epilogue.needs_counts:
            packed = packed.counted(np.diff(matrix.row_start))
        self._held.append((weakref.ref(packed.values), packed.nbytes))
        return packed
