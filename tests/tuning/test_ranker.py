import dataclasses
import json
import math
import threading
import weakref

import numpy as np
import pytest
import scipy.sparse

import skipzero as sz
from skipzero.kernels.features import Features
from skipzero.kernels.layouts.rows import Rows
from skipzero.kernels.spmv.csr import CsrOnCpu
from skipzero.plans import Estimate, Product
from skipzero.storage.csr import HostCsr
from skipzero.tuning import planner, ranker, search, signals, store
from skipzero.tuning.machine import Machine
from skipzero.tuning.ranker import Ranker
from skipzero.tuning.signals import Design, Situation
from tests.tensor.samples import banded, raises_one_line, scattered
from tests.tuning.planted import Planted, plant

MACHINE = Machine(64, 2, 32 << 10, 1 << 20, 32 << 20)
FEATURES = Features(1000, 1000, 9000, 0.009, 9.0, 9, diagonal_fill=0.75, typical_row=9.0)
SITUATION = Situation(FEATURES, 8, 1, MACHINE)
S, x = scattered(), np.ones(17)


def rank(monkeypatch, predicted, measured):
    """Plant the `measured` designs, each a family of its own, and a ranker that knows the `predicted`."""
    raced = plant(monkeypatch, measured)
    monkeypatch.setattr(Planted, "family", property(lambda self: self.name))
    levels = {"*": 0.0} | {name: math.log(seconds) for name, seconds in predicted.items()}
    monkeypatch.setattr(ranker, "shipped", lambda _: {"spmv": Ranker({}, levels, {})})
    return raced


def candidates(budget):
    return sz.explain(sz.tune(S, x, budget=budget), x).to_dict()["candidates"]


def test_a_prediction_is_the_sum_of_its_tags_curves_and_its_reasons_are_the_largest_differences():
    curves = {
        "runs": {"diagonal_fill": [1.0, -1.0], "mean_row": [0.0, -0.1]},
        "runs.wide": {"mean_row": [0.0, 0.04], "empty_rows": [0.3, 0.0]},
    }
    knots = {"diagonal_fill": [0, 1], "mean_row": [0, 2], "empty_rows": [0, 1]}
    model = Ranker(knots, {"*": -20.0, "runs": 0.1, "runs.wide": 0.01, "plain": 0.0}, curves)
    traits = [("runs", {"wide": True}), ("plain", {"wide": False}), ("plain", {"wide": True}), ("other", {})]
    runs, plain, *unknown = model.predict(SITUATION, [Design(*pair, None, 0) for pair in traits])
    assert plain.seconds == pytest.approx(math.exp(-20) * 5000)
    assert math.log(runs.seconds / plain.seconds) == pytest.approx(0.11 - 0.5 - 0.1 + 0.04 + 0.3)
    assert runs.reasons_over(plain) == ["its runs of diagonals are 75% full", "rows have 9 entries on average"]
    assert unknown == [None, None]


def test_reasons_are_true_figures_of_the_matrix_and_never_the_designs_own_settings():
    names = ("preference", "trait height", "slots", "cached_slots")
    levels = dict.fromkeys(("*", "a", "a.height", "b"), 0.0)
    model = Ranker(dict.fromkeys(names, (0, 1)), levels, {"a": dict.fromkeys(names, (-1, -1))})
    padded = Estimate(1.5 * FEATURES.entries, 1)
    own, rival = model.predict(SITUATION, [Design("a", {"height": 4}, padded, 0), Design("b", {}, padded, 0)])
    assert own.reasons_over(rival) == ["with any padding, it does 1.5 times the multiply-adds of CSR"]


def test_a_matrix_and_a_machine_that_are_both_twice_as_large_give_the_same_signals_of_size():
    features = FEATURES._replace(rows=2000, columns=2000, entries=18_000)
    twice = Situation(features, 8, 1, MACHINE._replace(workers=4, far_cache=2 * MACHINE.far_cache))
    first, second = signals.matrix_signals(SITUATION), signals.matrix_signals(twice)
    for name in ("work", "rows", "footprint", "overflow", "output"):
        assert first[name].value == pytest.approx(second[name].value)


@pytest.mark.parametrize("device_kind", ["cpu", "cuda"])
def test_the_shipped_rankers_are_small_and_read_only_signals_that_exist(device_kind):
    path = ranker.FOLDER / f"{device_kind}.json"
    assert path.stat().st_size < 100_000
    assert sum(json.loads(path.read_text())["matrices"].values()) >= 60
    design = Design("any", {}, Estimate(1, 1), 0)
    existing = {"width", *signals.matrix_signals(SITUATION), *signals.design_signals(SITUATION, design)}
    assert set(ranker.shipped(device_kind)) == {"spmv", "spmm"}
    for model in ranker.shipped(device_kind).values():
        assert {name for name in model.knots if not name.startswith("trait ")} <= existing
        assert all(len(curve) == len(model.knots[name]) for tag in model.curves.values() for name, curve in tag.items())


def test_a_ranker_of_another_version_is_refused():
    with raises_one_line(ValueError, "version 99, not 1; fit it again"):
        ranker.parse({"version": 99})


def test_the_shipped_ranker_tells_a_stencil_from_a_graph_without_packing(monkeypatch):
    monkeypatch.setattr(planner, "machine_of", lambda _: MACHINE)
    size, rng = 40_000, np.random.default_rng(0)
    stencil = scipy.sparse.diags_array(rng.random(5), offsets=[-200, -1, 0, 1, 200], shape=(size, size), format="csr")
    graph = scipy.sparse.csr_array((rng.random(5 * size), tuple(rng.integers(0, size, (2, 5 * size), np.int32))))
    firsts = []
    for matrix in (stencil, graph):
        product = Product(matrix.shape, matrix.dtype, matrix.dtype, 1, "cpu")
        rows = HostCsr(matrix.shape, matrix.indptr, matrix.indices, matrix.data)
        firsts.append(planner.shortlist(rows, product, 1.5 * rows.nbytes)[0].strategy.family)
    assert firsts == ["diagonals", "sliced"]


def test_with_no_budget_the_first_right_design_by_rank_runs_untimed(monkeypatch):
    predicted = {"usual": 3.0, "likely": 2.0, "drops one entry": 1.9}
    raced = rank(monkeypatch, predicted, dict.fromkeys(predicted, 1e-6))
    explanation = sz.explain(sz.tune(S, x, budget=0), x)
    assert (explanation.strategy, raced) == ("likely", [])
    assert "rank:  number 2 of 3 by its features, at 1.50 times the predicted speed of usual" in str(explanation)


def test_a_design_that_the_ranker_never_met_is_tried_second_and_can_win(monkeypatch):
    rank(monkeypatch, {"a": 1.2, "b": 1.0, "c": 1.1}, {"a": 2e-6, "b": 2e-6, "c": 2e-6, "new": 1e-6})
    rows = candidates(1000)
    assert ([row["strategy"] for row in rows], rows[1]["status"]) == (["b", "new", "c", "a"], "best")


def test_a_design_ranked_far_behind_is_raced_only_while_most_of_the_budget_is_left(monkeypatch):
    rank(monkeypatch, {"hopeless": 9.0, "best": 1.0, "close": 1.5}, {"hopeless": 1e-6, "best": 2e-6, "close": 3e-6})
    monkeypatch.setattr("skipzero.tuning.contest._FOR_OUTCLASSED", 1e-12)
    assert [(row["status"], row["note"]) for row in candidates(1000)][2] == ("skipped", "it was ranked far behind")
    assert candidates(math.inf)[2]["status"] == "best"


def test_designs_that_cannot_fit_are_dropped_before_packing(monkeypatch):
    class Huge(Rows):
        def estimate(self, matrix):
            return Estimate(matrix.nnz, 1e9)

        def pack(self, matrix, byte_limit):
            pytest.fail("it was packed")

    plant(monkeypatch, {"huge": 1e-9, "greedy": 1e-9, "modest": 1e-6})
    monkeypatch.setattr(Planted, "layout", lambda self, product: Rows() if self.name == "modest" else Huge())
    monkeypatch.setattr(Planted, "obstacle", lambda self, *_: "too many registers" * (self.name == "greedy"))
    huge, greedy, modest = candidates(1000)
    assert (huge["status"], greedy["note"], modest["status"]) == ("unsuitable", "too many registers", "best")
    assert huge["note"].startswith("would take about 1")


def test_the_kernels_of_a_heat_compile_at_the_same_time(monkeypatch):
    plant(monkeypatch, {"first": 1e-6, "skips the last row": 1e-6, "drops one entry": 1e-6})
    both, load = threading.Barrier(2, timeout=60), search.load_module
    monkeypatch.setattr(search, "get_num_threads", lambda: 2)
    monkeypatch.setattr(search, "load_module", lambda *arguments: (both.wait(), load(*arguments))[1])
    assert [row["status"] for row in candidates(1000)] == ["best", "failed", "failed"]
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("skipzero-compile")]


@pytest.mark.parametrize(("held_to_pack", "least_room"), [(1, 0), (2, 4.7)])
def test_the_layouts_of_a_search_and_their_packing_stay_within_its_room(monkeypatch, held_to_pack, least_room):
    live, peaks = weakref.WeakValueDictionary(), []

    @dataclasses.dataclass(frozen=True)
    class Counted(Rows):
        copies = held_to_pack
        name: str = ""

        def pack(self, matrix, byte_limit):
            packed = super().pack(matrix, byte_limit)
            live[self.name] = packed.values
            peaks.append((len(live) - 1 + self.copies) * packed.nbytes / matrix.nbytes)
            return packed

    plant(monkeypatch, {f"design {i}": 1e-6 * (20 - i) for i in range(9)})
    monkeypatch.setattr(Planted, "layout", lambda self, product: Counted(name=self.name))
    monkeypatch.setattr(search, "_LEAST_ROOM", least_room * sz.asarray(banded()).nbytes)
    operand = np.ones(1032)
    assert sz.explain(sz.tune(banded(), operand, budget=1000), operand).strategy == "design 8"
    assert len(peaks) == 9
    assert 2 <= max(peaks) <= max(3, least_room)


def test_the_key_of_a_large_pattern_changes_with_any_index_and_with_the_designs_on_offer():
    size = 70_001
    columns = np.arange(size, dtype=np.int32)
    matrix = HostCsr((size, size), np.arange(size + 1, dtype=np.int32), columns, np.ones(size))
    product, usual = Product(matrix.shape, *[matrix.values.dtype] * 2, 1, "cpu"), [CsrOnCpu()]
    variants = [columns]
    for places in ([0, 1], [0, 2], [0, 16], [0, 1024], [5, 65_541], [size - 2, size - 1]):
        variants.append(columns.copy())
        variants[-1][places] = columns[places[::-1]]
    variants.append(np.append(columns[:-1], np.int32(0)))
    keys = [store.plan_key(matrix._replace(columns=variant), product, usual) for variant in variants]
    assert len({*keys, store.plan_key(matrix, product, [*usual, Planted("assuming")])}) == len(variants) + 1
    assert store.plan_key(matrix._replace(columns=columns.copy()), product, usual) == keys[0]
