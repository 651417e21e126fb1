import gzip
import json
import mmap
import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import skipzero as sz
from skipzero.io.binary.skz import tuning
from skipzero.runtime.cache import PLANS
from skipzero.tensor.einsum.compiled import Einsum
from skipzero.tensor.tensor import storage_of
from skipzero.tuning import sampled, search, sparse_product
from tests.io.damage import flips, refusal, survivors, truncations
from tests.runtime.processes import run_python
from tests.storage.samples import DTYPES, SPARSE_MATRIX_FORMATS, M, assert_holds, formats, random_dense, shuffled
from tests.support import get, put
from tests.tensor.samples import banded, scattered, small, small_unsorted, tuned_as, whole_numbers

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SAMPLES = Path(__file__).with_name("skz_version_1")
X = np.array([1.0, 10, 100])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.skz"


def saved(path, tensor, **options):
    sz.save(path, tensor)
    return sz.load(path, **options)


def unpack(path):
    """A second reader, written from docs/skz.md."""
    content = path.read_bytes()
    magic, version, length, crc32 = struct.unpack_from("<8sIII", content)
    assert (magic, version, crc32) == (b"\x89SKZ\r\n\x1a\n", 1, zlib.crc32(content[:16] + content[20 : 20 + length]))
    header, start, arrays = json.loads(content[20 : 20 + length]), 20 + length, {}
    for row in header.pop("arrays"):
        arrays[row["name"]] = array = np.frombuffer(content, row["dtype"], row["length"], start).copy()
        end = start + -(-array.nbytes // 64) * 64
        assert start % 64 == 0 and zlib.crc32(content[start:end]) == row["crc32"]
        start = end
    assert start == len(content)
    return header, arrays


def pack(path, header, arrays, version=1, **overrides):
    """A second writer, which checks nothing."""
    bodies = [array.tobytes() + bytes(-array.nbytes % 64) for array in arrays.values()]
    rows = [
        {"name": name, "dtype": array.dtype.name, "length": array.size, "crc32": zlib.crc32(body)} | overrides
        for (name, array), body in zip(arrays.items(), bodies, strict=True)
    ]
    text = json.dumps(header | {"arrays": rows}).encode()
    text += b" " * (-(20 + len(text)) % 64)
    start = struct.pack("<8sII", b"\x89SKZ\r\n\x1a\n", version, len(text))
    path.write_bytes(start + struct.pack("<I", zlib.crc32(start + text)) + text + b"".join(bodies))


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", array), mmap.mmap)


@pytest.mark.parametrize("format", [*SPARSE_MATRIX_FORMATS, "dense", "dense_col"])
def test_every_named_format_comes_back_with_its_own_arrays(device, path, format):
    dense = random_dense((7, 9), 0.3)
    B = saved(path, shuffled(dense, format, device), device=device)
    assert (B.format, B.device) == (sz.Format(format), device)
    assert_holds(B, dense)
    assert all(map(is_mapped, storage_of(sz.load(path, mmap=True)).arrays()))
    assert_holds(saved(path, B.T), dense.T)


@settings(max_examples=40, deadline=None, derandomize=True, database=None, suppress_health_check=[HealthCheck.too_slow])
@given(data=st.data(), shape=st.lists(st.integers(0, 5), max_size=4).map(tuple))
def test_any_format_of_any_rank_comes_back(tmp_path_factory, data, shape):
    path, format = tmp_path_factory.getbasetemp() / "any.skz", data.draw(formats(len(shape)))
    dense = random_dense(shape, data.draw(st.sampled_from([0, 0.2, 1])))
    A = shuffled(dense, format, "cpu")
    B = saved(path, A, mmap=True)
    assert B.format == format and is_mapped(storage_of(B).values)
    assert_holds(B, dense)
    assert_array_equal(B.coords, A.coords)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_comes_back(path, dtype):
    dense = random_dense((5, 6), 0.4, dtype)
    assert_holds(saved(path, sz.asarray(dense, format="csr")), dense)


def test_the_bits_of_odd_values_and_stored_zeros_are_kept(path):
    values = np.array([0.0, -0.0, np.nan, -np.inf])
    B = saved(path, sz.from_coords([[0, 0, 1, 2], [0, 1, 2, 0]], values, (3, 3), format="bsr(2,2)"))
    assert B.values.tobytes() == values.tobytes()


def test_a_wide_index_survives(path):
    B = saved(path, sz.from_coords([[0], [2**31 + 5]], [6.0], (1, 2**32), format="csr"))
    assert (B.shape, B.coords.tolist()) == ((1, 2**32), [[0], [2**31 + 5]])


def test_unsorted_entries_keep_their_order(path):
    B = saved(path, small_unsorted())
    assert (B.values.tolist(), B[:, :1].toarray().tolist()) == ([2, 1, 3], [[1], [0]])
    assert B.asformat("coo").values.tolist() == [1, 2, 3]


def test_what_borrowed_diagonals_hold_outside_the_matrix_is_not_saved(path):
    B = saved(path, scipy.sparse.dia_array((np.array([[77.0, 0, 2], [1, 3, 88]]), [1, 0]), shape=(2, 3)))
    assert (B.nnz, B.toarray().tolist()) == (3, [[1, 0, 0], [0, 3, 2]])
    assert unpack(path)[1]["values"].tolist() == [0, 0, 2, 1, 3, 0]


def test_the_bytes_are_as_specified(path):
    sz.save(path, small())
    header, arrays = unpack(path)
    assert header == {"format": "(i, j) -> (i: dense, j: compressed)", "shape": [2, 3]}
    listed = {name: array.tolist() for name, array in arrays.items()}
    assert listed == {"1.positions": [0, 2, 3], "1.coordinates": [0, 2, 1], "values": [1, 2, 3]}


@pytest.mark.parametrize("format", ["csr", "bsr", "ell", "delta", "bitmap"])
def test_samples_of_version_1_still_load(format):
    assert_holds(sz.load(SAMPLES / f"{format}.skz"), M)


def test_the_tuned_sample_of_version_1_loads_tuned_on_its_own_machine_only(monkeypatch):
    with pytest.warns(RuntimeWarning, match="loaded untuned.*other hardware, 'a sample CPU'") as caught:
        A = sz.load(SAMPLES / "tuned.skz")
    assert caught.pop(RuntimeWarning).filename == __file__
    assert not sz.explain(A, X).to_dict()["tuned"] and (A @ X).tolist() == [201, 30]
    monkeypatch.setattr(tuning, "machine_name", lambda device: "a sample CPU")
    A = sz.load(SAMPLES / "tuned.skz")
    assert sz.explain(A, X).to_dict()["tuned"] and (A @ X).tolist() == [201, 30]


def test_a_mapped_tensor_is_read_only_and_outlives_a_save_over_its_file(path):
    A = saved(path, small(), mmap=True)
    assert is_mapped(A.values) and not A.values.flags.writeable
    sz.save(path, A * 2)
    sz.save(path, sz.load(path, mmap=True).T)
    assert ((A @ X).tolist(), (X @ sz.load(path)).tolist()) == ([201, 30], [402, 60])
    assert sz.load(path).values.flags.writeable


def test_only_a_plain_skz_file_can_be_mapped(tmp_path):
    for name in ("a.skz.gz", "a.npz"):
        sz.save(tmp_path / name, small())
    assert "cannot be mapped; unpack it" in refusal(tmp_path / "a.skz.gz", mmap=True)
    with pytest.raises(TypeError, match="mmap does not apply"):
        sz.load(tmp_path / "a.npz", mmap=True)


@pytest.mark.parametrize("mapped", [False, True])
def test_no_damage_goes_unseen(path, mapped):
    sz.save(path, small())
    content = path.read_bytes()
    assert not survivors(path, [*truncations(content, 7), *flips(content, 2), content + b"more"], mmap=mapped)


def test_damage_under_a_compressor_is_seen_too(path):
    sz.save(path, small())
    content = path.read_bytes()
    assert not survivors(path, map(gzip.compress, [*truncations(content, 7), *flips(content, 7), content + b"more"]))


@pytest.mark.parametrize("mapped", [False, True])
@pytest.mark.parametrize(
    ("format", "change", "cause"),
    [
        ("csr", {"1.coordinates": np.int32([0, 3, 1])}, "column index 3, outside"),
        ("csr", {"1.coordinates": np.int32([0, -1, 1])}, "column index -1, outside"),
        ("csr", {"1.coordinates": np.int32([2, 2, 1])}, "1 of the entries repeat"),
        ("csr", {"1.coordinates": np.float32([0, 2, 1])}, "are float32, not int32 or int64"),
        ("csr", {"1.positions": np.int32([0, 4, 3])}, "falls from 4 to 3"),
        ("csr", {"1.positions": None}, "'1.positions' is missing"),
        ("csr", {"values": np.ones(2)}, "2 values for 3 slots"),
        ("csr", {"values": np.uint8([1, 2, 1]).view(bool)}, "neither 0 nor 1"),
        ("csr", {"present": np.uint8([7])}, "only a sparse format that pads"),
        ("dcsr", {"0.coordinates": np.int32([0, 0]), "1.coordinates": np.int32([0, 2, 2])}, "1 of the entries repeat"),
        ("ell", {"present": np.uint8([15])}, "1 of the entries repeat"),
        ("ell", {"present": np.uint8([3])}, "padding holds a value"),
        ("ell", {"present": np.uint8([7 + 128])}, "past the last"),
        ("bsr(2,2)", {"present": None}, "outside the shape"),
        ("bitmap_csr", {"1.words": np.uint8([5, 3])}, "must count the bits"),
        ("bitmap_csr", {"1.words": np.uint64([5, 2])}, "are uint64, not uint8"),
        ("delta_csr", {"1.gaps": np.uint8([0, 9, 1])}, "run past the end"),
    ],
)
def test_arrays_that_are_no_tensor_are_refused_despite_right_checksums(path, format, change, cause, mapped):
    sz.save(path, sz.asarray(M, format=format))
    header, arrays = unpack(path)
    pack(path, header, {name: array for name, array in (arrays | change).items() if array is not None})
    assert cause in refusal(path, mmap=mapped)


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({}, {"version": 2}, "version 2.*upgrade"),
        ({}, {"length": 10**15}, "cut short"),
        ({}, {"length": -1}, "'length' is missing or invalid"),
        ({}, {"dtype": "object"}, "unknown dtype 'object'"),
        ({}, {"name": "values"}, "lists an array twice"),
        ({"shape": [2, 3.0]}, {}, "'shape' is missing or invalid"),
        ({"shape": [2]}, {}, "needs a shape of 2 sizes"),
        ({"shape": [10**15, 3]}, {}, "1000000000000000 rows need"),
        ({"format": "(i, j) -> (i: dense, j: hashed)"}, {}, "format is unknown"),
    ],
)
def test_a_bad_header_is_refused(path, change, options, cause):
    sz.save(path, small())
    header, arrays = unpack(path)
    pack(path, header | change, arrays, **options)
    with pytest.raises(ValueError, match=f"a.skz: .*{cause}"):
        sz.load(path)


def test_an_empty_shape_has_no_entries(path):
    pack(path, {"format": "ell", "shape": [1, 0]}, {"1.coordinates": np.int32([5]), "values": np.ones(1)})
    assert "can have no entries" in refusal(path)


def test_another_writers_unsorted_levels_are_sorted(path):
    lists = {"0.positions": [0, 2], "0.coordinates": [1, 0], "1.positions": [0, 1, 3], "1.coordinates": [1, 2, 0]}
    arrays = {name: np.int64(numbers) for name, numbers in lists.items()} | {"values": np.array([3.0, 2, 1])}
    pack(path, {"format": str(sz.Format("dcsr")), "shape": [2, 3], "note": "ignored"}, arrays)
    assert_holds(sz.load(path), M)


@pytest.fixture
def no_search(monkeypatch):
    """Call it once the tuning is done."""

    def forbid():
        for module, name in ((search, "race"), (sampled, "race"), (sparse_product, "interleave"), (PLANS, "get")):
            monkeypatch.setattr(module, name, None)

    return forbid


def assert_tuned_alike(before, after, *operands, **options):
    found = sz.explain(after, *operands, **options)
    assert found.to_dict()["tuned"] and found.strategy == sz.explain(before, *operands, **options).strategy


def test_a_tuned_tensor_is_saved_as_plain_arrays_and_loads_with_no_search(device, path, no_search):
    S = banded()
    x, y = whole_numbers((1032, 3)), whole_numbers((1024, 3))
    T = tuned_as("blocks", sz.asarray(S, device=device), put(x, device), transpose=True)
    no_search()
    U, V = saved(path, T.T, device=device).T, saved(path, T, device=device, mmap=True)
    for before, after, expected, operand in ((T, V, S, x), (T.T, V.T, S.T, y), (T, U, S, x), (T.T, U.T, S.T, y)):
        assert_tuned_alike(before, after, put(operand, device))
        assert_array_equal(get(after @ put(operand, device)), expected @ operand)
    arrays = unpack(path)[1]
    assert [array.tolist() for array in arrays.values()] == [S.indptr.tolist(), S.indices.tolist(), S.data.tolist()]


def test_the_tuning_of_a_fused_product_is_kept(device, path):
    x, options = put(X, device), {"bias": put([-300.0, 1], device), "activation": "relu"}
    T = sz.tune(sz.asarray(small(), device=device), x, budget=0, **options)
    U = saved(path, T, device=device)
    assert_tuned_alike(T, U, x, **options)
    assert get(sz.matmul(U, x, **options)).tolist() == [0, 31]


def test_the_tuning_of_a_sampled_product_is_kept(device, path, no_search):
    S, left, right = scattered(), whole_numbers((17, 4)), whole_numbers((4, 23))
    operands = put(left, device), put(right, device)
    T = sz.tune(sz.asarray(S, device=device).T, *operands, op="sddmm", budget=0)
    no_search()
    U = saved(path, T, device=device)
    assert_tuned_alike(T, U, *operands, op="sddmm")
    assert_array_equal(get(sz.sddmm(U, *operands).toarray()), S.T.toarray() * (left @ right))


def test_the_tuning_of_a_sparse_product_is_kept(device, path, no_search):
    A = sz.asarray(small(), device=device)
    T = sz.tune(A, A.T, budget=0)
    no_search()
    U = saved(path, T, device=device)
    assert_tuned_alike(T, U, A.T)
    assert get((U @ A.T).toarray()).tolist() == [[5, 0], [0, 9]]


def test_the_tuning_of_an_einsum_is_kept_and_passed_on(device, path, monkeypatch):
    dense, op = random_dense((5, 6, 7), 0.4), "ijk,jk->i"
    A, V = shuffled(dense, "csf", device), whole_numbers((6, 7))
    with monkeypatch.context() as patch:  # so that the winner is not the default
        patch.setattr(Einsum, "candidates", lambda self, every=Einsum.candidates: iter(list(every(self))[-1:]))
        T = sz.tune(A, put(V, device), op=op, budget=0)
    assert sz.explain(T, put(V, device), op=op).strategy != sz.explain(A, put(V, device), op=op).strategy
    U = saved(path, pickle.loads(pickle.dumps(saved(path, T, device=device))), device=device)
    assert_array_equal(get(sz.einsum("abc,bc->a", U, put(V, device))), np.einsum(op, dense, V))
    assert_tuned_alike(T, U, put(V, device), op=op)

    header, arrays = unpack(path)
    header["tuning"]["plans"][0]["strategy"] = "telepathic"
    pack(path, header, arrays)
    with pytest.warns(RuntimeWarning, match="runs untuned: its saved schedule 'telepathic' is unknown"):
        assert_array_equal(get(sz.einsum(op, sz.load(path, device=device), put(V, device))), np.einsum(op, dense, V))


def test_a_tuning_that_a_file_cannot_keep_is_pointed_out(path):
    T = sz.tune(small(), small().T, out=np.empty((2, 2)), budget=0)
    with pytest.warns(RuntimeWarning, match="top_k or mask.* is not saved"):
        assert_holds(saved(path, T), M)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"strategy": "telepathic(lanes=4)"}, "strategy 'telepathic.lanes=4.' is unknown"),
        ({"op": "convolve"}, "not one that this version knows"),
        ({"activation": "0\n#error from a file"}, "not one that this version knows"),
        ({"dtype": "int8"}, "not one that this version knows"),
        ({"width": 10**12}, "more than the limit"),
        ({"width": 1 << 23}, "more than the limit"),
        ({"side": None}, "not one that this version knows"),
    ],
)
def test_a_plan_that_cannot_be_followed_loads_untuned_and_says_so(path, change, cause):
    sz.save(path, sz.tune(small(), X, budget=0))
    header, arrays = unpack(path)
    header["tuning"]["plans"][0] |= change
    pack(path, header, arrays)
    with pytest.warns(RuntimeWarning, match=f"loaded untuned, because .*{cause}"):
        A = sz.load(path)
    assert not sz.explain(A, X).to_dict()["tuned"] and (A @ X).tolist() == [201, 30]


@pytest.mark.parametrize("stored", ["float16", "int8"])
def test_a_plan_for_a_product_that_nothing_serves_loads_untuned(path, stored):
    sz.save(path, sz.tune(small(), X, budget=0))
    header, arrays = unpack(path)
    header["tuning"]["plans"][0]["dtype"] = "float16"
    pack(path, header, arrays | {"values": arrays["values"].astype(stored)})
    with pytest.warns(RuntimeWarning, match="loaded untuned"):
        A = sz.load(path)
    assert (A @ X).tolist() == [201, 30]


@pytest.mark.parametrize(("ratio", "is_tuned"), [(1000, True), (0.01, False)])
def test_a_larger_matrix_may_check_its_plan_on_larger_operands(path, monkeypatch, recwarn, ratio, is_tuned):
    monkeypatch.setattr(tuning, "_OPERAND_BYTES", 0)
    monkeypatch.setattr(tuning, "_OPERAND_RATIO", ratio)
    A = saved(path, sz.tune(small(), X, budget=0))
    assert (sz.explain(A, X).to_dict()["tuned"], not recwarn) == (is_tuned, is_tuned)


def test_a_tuned_file_loads_where_there_is_no_compiler(path):
    sz.save(path, sz.tune(small(), X, budget=0))
    code = f"""
        import warnings
        sys.modules["ziglang"] = None
        with warnings.catch_warnings(record=True) as caught:
            A = sz.load({str(path)!r})
        print((A @ x).tolist(), "loaded untuned" in str(caught[0].message))
    """
    assert run_python(code, CC="no-such-compiler") == "[201.0, 30.0] True"


@pytest.mark.gpu
@pytest.mark.parametrize(("source", "target"), [("cuda:0", None), ("cpu", "cuda:0")])
def test_a_tuning_for_another_device_loads_untuned_and_says_so(path, source, target):
    T = sz.tune(sz.asarray(small(), device=source), put(X, source), budget=0)
    with pytest.warns(RuntimeWarning, match=f"loaded untuned.*device='{source.removesuffix(':0')}'"):
        A = saved(path, T, device=target)
    x = put(X, target or "cpu")
    assert not sz.explain(A, x).to_dict()["tuned"] and get(A @ x).tolist() == [201, 30]


@pytest.mark.gpu
def test_a_tuning_in_half_precision_is_kept_on_a_gpu(path):
    S, x = banded(dtype=np.float32), whole_numbers((1032, 16), np.float16)
    T = sz.tune(sz.asarray(S, dtype="float16", device="cuda"), put(x, "cuda:0"), budget=0)
    U = saved(path, T, device="cuda")
    assert_tuned_alike(T, U, put(x, "cuda:0"))
    assert_array_equal(get(U @ put(x, "cuda:0")), S @ x.astype(np.float32))
