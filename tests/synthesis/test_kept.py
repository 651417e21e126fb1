"""A kept design is an ordinary strategy, which later searches use."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import skipzero as sz
from skipzero.runtime.cache import KERNELS, PLANS
from skipzero.synthesis.problem import problem_of
from skipzero.tuning import kept as store
from skipzero.tuning import machine
from skipzero.tuning.kept import Kept
from tests.support import ACTIVATIONS, assert_product, get, put
from tests.synthesis.designs import WALKS, example, uneven, walking

S = uneven()
X = np.random.default_rng(1).uniform(-1, 1, (130, 19)).astype(np.float32)


@pytest.fixture(autouse=True)
def data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SKIPZERO_DATA_DIR", str(tmp_path / "data"))


def keep(design, A, x, gain=1.5, **origin):
    key = problem_of(A, x).key
    store.keep(key, Kept(design, {"llm": "test:model", **origin}, gain))
    return key


def runs(T, x, **options):
    return sz.explain(T, x, **options).strategy


@pytest.mark.parametrize("layout", [*WALKS, "reversed"])
def test_each_layout_multiplies_unpacks_and_takes_new_values(layout, device):
    A, x, design = sz.asarray(S, device=device), put(X, device), walking(layout, device)
    keep(design, A, x)
    T = sz.tune(A, x)
    assert runs(T, x) == design.title
    assert_product(T @ x, S, X)
    back = T.to_device("cpu").to_scipy()
    assert all(np.array_equal(getattr(back, name), getattr(S, name)) for name in ("indptr", "indices", "data"))
    other = scipy.sparse.csr_array((np.arange(S.nnz, dtype=np.float32), S.indices, S.indptr), S.shape)
    revalued = T.with_values(put(other.data, device))
    assert runs(revalued, x) == design.title
    assert_product(revalued @ x, other, X)


def test_it_is_found_by_pattern_whatever_the_format_indices_and_values():
    design = example()
    keep(design, S, X)
    wide = scipy.sparse.csr_array((S.data + 1, S.indices.astype(np.int64), S.indptr.astype(np.int64)), S.shape)
    for same in (wide, S.tocsc(), S.tocoo()):
        T = sz.tune(same, X)
        assert_product(T @ X, same, X)
        explained = sz.explain(T, X)
        assert explained.strategy == design.title == runs(pickle.loads(pickle.dumps(T)), X)
        assert "test:model wrote it" in str(explained) and design.source in explained.source
    for A, x in ((S[::-1], X), (S, X[:, 0]), (S.astype(np.float64), X)):
        assert "synthesized" not in runs(sz.tune(A, x, budget=0), x)


def test_clearing_the_cache_does_not_lose_it(tmp_path, monkeypatch):
    key = keep(example(), S, X)
    monkeypatch.setenv("SKIPZERO_CACHE_DIR", str(tmp_path / "cache"))
    KERNELS.clear(), PLANS.clear()
    assert store.listing()[key].design == example()
    assert store.path_of(key).parent.stat().st_mode & 0o077 == 0
    assert store.forget(key) and not store.forget(key) and not store.listing()


@pytest.mark.parametrize(("width", "reduce", "activation"), [(19, "sum", "relu"), (1, "mean", "gelu")])
def test_an_epilogue_follows_it(width, reduce, activation, device):
    A, x, design = sz.asarray(S, device=device), put(X[:, :width].copy(), device), example(device)
    keep(design, A, x)
    bias = np.linspace(-1, 1, 150, dtype=np.float32)[:, None]
    options = {"bias": put(bias, device), "reduce": reduce, "activation": activation}
    sums = S.astype(np.float64) @ X[:, :width] / np.maximum(np.diff(S.indptr)[:, None] * (reduce == "mean"), 1)
    for T in (sz.tune(A, x), sz.tune(A, x, budget=0, **options)):
        assert runs(T, x, **options) == design.title
        np.testing.assert_allclose(get(sz.matmul(T, x, **options)), ACTIVATIONS[activation](sums + bias), atol=1e-4)
    assert runs(T, x, reduce="max") != design.title


def test_a_table_may_be_named_like_what_a_mean_needs():
    tables = {name: {"type": "int32", "length": "ROWS + 1"} for name in ("counts", "row_start")}
    design = walking("dia_row", tables=tables, packer="void pack(struct packing *p) {}")
    keep(design, S, X)
    for T in (sz.tune(S, X), sz.tune(S, X, budget=0, reduce="mean")):
        assert runs(T, X, reduce="mean") == design.title
        np.testing.assert_allclose(sz.matmul(T, X, reduce="mean"), sz.matmul(S, X, reduce="mean"), atol=1e-5)


@pytest.mark.parametrize("record", [{"gain": 0.5}, {"tune_budget": 5.0}], ids=["lost", "beat a shorter search"])
def test_one_that_has_not_beaten_this_search_has_to_race(record):
    S, x = uneven(600, 600), np.ones((600, 16), np.float32)
    design = walking("dia_row")
    keep(design, S, x, **record)
    candidates = sz.explain(sz.tune(S, x, budget=60), x).to_dict()["candidates"]
    timed = [row["strategy"] for row in candidates if row["seconds"]]
    assert design.title in timed and len(timed) > 1


@pytest.mark.parametrize("sparse", [False, True], ids=["spmm", "spgemm"])
def test_one_that_lost_does_not_run_untimed(sparse):
    operand = uneven(130, 40, seed=2) if sparse else X
    keep(example(sparse=sparse), S, operand, gain=0.5)
    assert "synthesized" not in runs(sz.tune(S, operand, budget=0), operand)


def test_it_serves_a_transpose_a_file_and_many_threads(tmp_path):
    design, y = walking("reversed"), np.ones((150, 19), np.float32)
    key = keep(design, S.T, y)
    sz.save(tmp_path / "tuned.skz", sz.tune(S, X, budget=0, transpose=True))
    T = sz.load(tmp_path / "tuned.skz")
    assert runs(T.T, y) == design.title != runs(T, X)
    with ThreadPoolExecutor(4) as pool:
        for scale, found in enumerate(pool.map(lambda scale: T.T @ (scale * y), range(16))):
            assert_product(found, S.T, scale * y)
    store.forget(key)
    with pytest.warns(RuntimeWarning, match="loaded untuned"):
        T = sz.load(tmp_path / "tuned.skz")
    assert runs(T.T, y) != design.title
    assert_product(T.T @ y, S.T, y)


def test_a_wrong_one_is_caught_by_the_usual_check():
    design = walking("csr", source=walking("csr").source.replace("FOR(i, 0, ROWS)", "FOR(i, 1, ROWS)"))
    keep(design, S, X)
    T = sz.tune(S, X, budget=0)
    assert runs(T, X) != design.title
    assert_product(T @ X, S, X)


@pytest.mark.parametrize("layout", ["example", "reversed", "dia_row"])
def test_the_numeric_pass_runs_it(layout, device):
    right = uneven(130, 40, seed=2)
    design = example(device, sparse=True) if layout == "example" else walking(layout, device, sparse=True)
    unsorted = scipy.sparse.csr_array(S[:, ::-1].sorted_indices()[:, ::-1])
    assert not unsorted.has_sorted_indices
    keep(design, sz.asarray(S, device=device), sz.asarray(right, device=device))
    jumbled = scipy.sparse.csr_array(right[:, ::-1].sorted_indices()[:, ::-1])
    for left, other in ((S, right), (unsorted, jumbled), (S.tocsc(), right.tocsc())):
        B = sz.asarray(other, device=device)
        T = sz.tune(sz.asarray(left, device=device), B)
        assert runs(T, B) == design.title
        found = (T @ (B.with_values(put(3 * other.data, device)))).to_device("cpu").toarray()
        np.testing.assert_allclose(found, 3 * S.toarray() @ right.toarray(), rtol=1e-5)
        found = (T.with_values(put(left.data**2, device)) @ B).to_device("cpu").toarray()
        np.testing.assert_allclose(found, S.toarray() ** 2 @ right.toarray(), rtol=1e-5)


def test_an_adjacency_and_a_layer_use_it(device):
    torch = pytest.importorskip("torch")
    from skipzero.torch import SparseLinear, adjacency

    dense = torch.from_numpy(uneven(130, 130).toarray() + np.tri(130, k=-60, dtype=np.float32)).to(device)
    x, design = torch.from_numpy(X).to(device), example(device)
    keep(design, dense, x)
    targets, sources = dense.nonzero().T
    graph = adjacency(torch.stack([sources, targets]), dense[targets, sources], tune=0.01)
    torch.testing.assert_close(graph @ x, dense @ x, atol=1e-4, rtol=1e-4)
    assert runs(graph.tensor, x) == design.title

    store.keep(problem_of(dense, x[:, 0]).key, Kept(design, {}, 2.0))
    bias = torch.ones(130, device=device)
    layer, other = SparseLinear(dense, bias, activation="relu"), SparseLinear(dense.flip(0), bias)
    torch.testing.assert_close(layer(x.T[:1]), (x.T[:1] @ dense.T + 1).relu(), atol=1e-4, rtol=1e-4)
    assert layer.plans == {1: "tune"} != other.plans
    assert runs(layer._engine.routes[1].store, x[:, :1], bias=bias[:, None], activation="relu") == design.title


def test_a_damaged_file_is_left_alone_with_a_warning():
    path = store.path_of(keep(example(), S, X))
    damaged = path.read_text().replace("sum +=", "sum -=")
    path.write_text(damaged)
    with pytest.warns(RuntimeWarning, match="checksum"):
        assert_product(sz.tune(S, X, budget=0) @ X, S, X)
    assert path.read_text() == damaged


def test_a_folder_that_cannot_be_written_still_serves_this_process(tmp_path):
    (tmp_path / "data").write_text("a file in the folder's place")
    with pytest.warns(RuntimeWarning, match="could not be saved"):
        keep(example(), S, X)
    assert runs(sz.tune(S, X), X) == example().title


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"{", "not JSON"),
        (b"[" * 10**5, "not JSON"),
        (b"[]", "not a design"),
        (b"\xff", "not JSON"),
        (b'{"kind": "skipzero design", "version": 2}', "upgrade"),
    ],
    ids=range(5),
)
def test_a_file_that_is_no_design_is_refused(content, cause):
    with pytest.raises(ValueError, match=cause):
        store.decode(content)


def test_version_1_opens_and_its_key_is_unchanged(monkeypatch):
    kept = store.decode((Path(__file__).parent / "design_version_1.json").read_bytes())
    keep(kept.design, S, X)
    T = sz.tune(S, X)
    assert runs(T, X) == "synthesized(walk, 20813f5b)"
    assert_product(T @ X, S, X)
    processor = machine.host_cpu()._replace(name="any", vector_bytes=32)
    monkeypatch.setattr(machine, "host_cpu", lambda: processor)
    assert problem_of(np.eye(2), np.ones(2)).key == "2x2-2-6b106f24d04dd6b7d70db99dcabd22d9"
