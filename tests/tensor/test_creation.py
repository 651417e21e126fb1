"""asarray and load: what is shared, what is copied, and what is refused."""

import gc

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_array_equal

import skipzero as sz
from tests.tensor.samples import arrays_of, raises_one_line, scattered, shuffled, small, small_unsorted, whole_numbers

x = np.array([1.0, 10, 100])
DENSE = [[1, 0, 2], [0, 3, 0]]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def altered(**arrays):
    matrix = small()
    for name, array in arrays.items():
        setattr(matrix, name, np.asarray(array))
    return matrix


def test_a_tensor_describes_its_matrix():
    S = small(np.float32)
    A = sz.asarray(S)
    assert (A.shape, A.ndim, A.dtype, A.nnz, A.device) == ((2, 3), 2, np.float32, 3, "cpu")
    assert A.nbytes == S.data.nbytes + S.indices.nbytes + S.indptr.nbytes
    assert A.format == sz.Format("(i, j) -> (i: dense, j: compressed)")
    assert (A.coords.tolist(), A.values.tolist()) == ([[0, 0, 1], [0, 2, 1]], [1, 2, 3])
    assert (A.T.shape, A.T.format, A.T.coords.tolist()) == ((3, 2), sz.Format("csc"), [[0, 2, 1], [0, 0, 1]])
    assert repr(A) == "<Tensor 2 x 3, 3 entries of float32, csr on cpu, 36 B>"


@pytest.mark.parametrize("kind", ["csr_array", "csr_matrix", "csc_array", "csc_matrix"])
@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize("unsorted", [False, True])
def test_scipys_compressed_arrays_are_shared_both_ways(kind, index, unsorted):
    S = getattr(scipy.sparse, kind)(scattered())
    S = shuffled(S) if unsorted else S
    S.indices, S.indptr = S.indices.astype(index), S.indptr.astype(index)
    A = sz.asarray(S, copy=False)
    assert A.format == sz.Format(S.format)
    assert np.shares_memory(A.values, S.data)
    assert np.shares_memory(A.T.values, S.data)
    assert all(
        np.shares_memory(getattr(A.to_scipy(), name), getattr(S, name)) for name in ("data", "indices", "indptr")
    )
    assert_array_equal(S.toarray()[tuple(A.coords)], A.values)
    assert_array_equal(A @ whole_numbers(17), S @ whole_numbers(17))


@pytest.mark.parametrize("format", ["csr", "csc"])
def test_torchs_compressed_tensors_are_shared_both_ways(format):
    matrix, values = arrays_of("torch-cpu").sparse(small().asformat(format))
    A = sz.asarray(matrix, copy=False)
    assert A.to_torch().values().data_ptr() == values.data_ptr()
    assert A.to_torch().layout == matrix.layout
    values *= 2
    assert (A @ x).tolist() == [402, 60]


def test_to_torch_sorts_a_copy_of_an_unsorted_matrix():
    S = shuffled(scattered())
    before, lent = S.indices.copy(), sz.asarray(S).to_torch()
    assert_array_equal(lent.col_indices(), scattered().indices)
    assert_array_equal(lent.values(), scattered().data)
    assert_array_equal(S.indices, before)


@pytest.mark.parametrize("format", ["coo", "bsr", "dia", "lil", "dok"])
def test_every_scipy_format_is_accepted(format):
    S = scattered(12, 8)
    A = sz.asarray(S.tobsr((3, 2)) if format == "bsr" else S.asformat(format))
    assert A.nnz == S.nnz
    assert_array_equal(A.toarray(), S.toarray())
    assert_array_equal(A @ whole_numbers(8), S @ whole_numbers(8))


@pytest.mark.filterwarnings("ignore:Sparse .* support is in beta")
@pytest.mark.parametrize("layout", ["sparse_coo", "sparse_bsr", "sparse_bsc", "strided"])
def test_every_torch_layout_is_accepted(torch, layout):
    dense = scattered(12, 8).toarray()
    source, blocks = torch.from_numpy(dense), (3, 2) if "_bs" in layout else None
    source = source if layout == "strided" else source.to_sparse(layout=getattr(torch, layout), blocksize=blocks)
    assert_array_equal(sz.asarray(source) @ whole_numbers(8), dense @ whole_numbers(8))


@pytest.mark.parametrize("source", [DENSE, np.array(DENSE), np.asfortranarray(DENSE), np.array(DENSE, ">f4")])
def test_dense_input_can_be_compressed(source):
    A = sz.asarray(source, format="csr")
    assert (A.nnz, A.format, A.toarray().tolist(), (A @ x).tolist()) == (3, sz.Format("csr"), DENSE, [201, 30])


def test_a_tensor_is_returned_as_it_is_unless_something_changes():
    A = sz.asarray(small())
    assert sz.asarray(A) is sz.asarray(A, format="csr", dtype=float, device="cpu", copy=False) is A
    assert A.asformat("csr") is A.astype("float64") is A.to_device("cpu") is A


@pytest.mark.parametrize("options", [{}, {"format": "csc"}, {"dtype": "float32"}, {"device": "cpu"}], ids=str)
@pytest.mark.parametrize("wrap", [lambda S: S, sz.asarray], ids=["scipy", "tensor"])
def test_copy_true_shares_nothing(wrap, options):
    S = small()
    A = sz.asarray(wrap(S), copy=True, **options)
    S.data[:], S.indices[:], S.indptr[:] = 0, 0, 0
    assert A.toarray().tolist() == DENSE


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (small(), {"dtype": "float32"}, "dtype changes"),
        (sz.asarray(small()), {"dtype": "float32"}, "dtype changes"),
        (small(), {"format": "csc"}, "format changes"),
        (altered(data=np.array([1, 2, 3], ">f8")), {}, "byte order"),
        (altered(data=np.array([1.0, 0, 2, 0, 3])[::2]), {}, "strided"),
        (altered(data=[1.0, 1, 1, 3], indices=[2, 0, 2, 1], indptr=[0, 3, 4]), {}, "duplicate"),
    ],
)
def test_what_needs_a_copy_gets_one_unless_copy_is_false(source, options, cause):
    assert (sz.asarray(source, **options) @ x).tolist() == [201, 30]
    with raises_one_line(ValueError, f"{cause}.*leave out copy=False"):
        sz.asarray(source, copy=False, **options)


@pytest.mark.parametrize(
    "convert", [lambda S: sz.asarray(S, dtype="float32"), lambda S: sz.asarray(S).astype("float32")]
)
def test_a_copy_is_unharmed_when_scipy_sorts_the_source(convert):
    U = small_unsorted()
    A = convert(U)
    U.sort_indices()
    assert (A @ x).tolist() == [201, 30]


@pytest.mark.parametrize("derive", [lambda A: A.astype("float32"), lambda A: A.with_values(np.array([5.0, 6, 0]))])
def test_the_source_is_unharmed_when_scipy_sorts_or_prunes_a_matrix_with_other_values(derive):
    U = small_unsorted()
    lent = derive(sz.asarray(U)).to_scipy()
    lent.sort_indices()
    lent.eliminate_zeros()
    assert (U.indices.tolist(), U.indptr.tolist()) == ([2, 0, 1], [0, 2, 3])


def test_duplicates_are_summed_after_the_cast_and_left_in_the_source():
    S = altered(data=np.int8([100, 100, 3]), indices=[2, 2, 1])
    A = sz.asarray(S, dtype=np.int32)
    assert (A.nnz, A.toarray().tolist()) == (2, [[0, 0, 200], [0, 3, 0]])
    assert (S.data.tolist(), S.indices.tolist()) == ([100, 100, 3], [2, 2, 1])


@pytest.mark.parametrize("index", ["int8", "uint16", "uint32", "uint64", ">i4"])
def test_indices_may_have_any_integer_type(index):
    S = altered(indices=np.array([0, 2, 1], index), indptr=np.array([0, 2, 3], index))
    assert (sz.asarray(S) @ x).tolist() == [201, 30]


def test_an_index_past_2_to_the_63_is_named_by_its_value_in_any_library(torch, device):
    coords = torch.from_numpy(np.array([[0, 1], [2**63 + 5, 1]], np.uint64)).to(device)
    with pytest.raises(ValueError, match="9223372036854775813 is too large"):
        sz.from_coords(coords, torch.ones(2, device=device), (2, 3))


def test_spare_room_after_the_last_entry_is_ignored():
    A = sz.asarray(altered(data=[1.0, 2, 3, np.nan], indices=[0, 2, 1, 99]), copy=False)
    assert (A.nnz, (A @ x).tolist()) == (3, [201, 30])


def test_a_stored_zero_is_an_entry():
    A = sz.asarray(altered(data=[1.0, 0, 3]))
    assert (A.nnz, A.asformat("csc").nnz, A.to_scipy().nnz) == (3, 3, 3)


def test_a_tensor_keeps_its_sources_arrays_alive():
    A = sz.asarray(scattered(200, 200))
    expected = scattered(200, 200) @ np.ones(200)
    gc.collect()
    litter = [np.full(A.nnz, np.nan) for _ in range(10)]
    assert_array_equal(A @ np.ones(200), expected)
    del litter


def test_with_values_shares_the_new_values_and_leaves_the_old():
    A, values = sz.asarray(small()), np.float32([2, 4, 6])
    B = A.T.with_values(values)
    values *= 2
    assert (B.dtype, (B.T @ x).tolist(), (A @ x).tolist()) == (np.float32, [804, 120], [201, 30])
    with raises_one_line(ValueError, r"must be \(3,\)"):
        A.with_values(np.ones(4))


@pytest.mark.parametrize(
    ("source", "kind", "message"),
    [
        (altered(indptr=[1, 2, 3]), ValueError, "must start at 0"),
        (altered(indptr=[0, 3]), ValueError, "2 rows need 3"),
        (altered(indptr=[0, 2, -1]), ValueError, "ends at -1"),
        (altered(indptr=[0, 2**40, 3]), ValueError, "falls"),
        (altered(indices=[0, 2]), ValueError, "2 indices"),
        (altered(indices=[0.0, 2, 1]), ValueError, "array of integers"),
        (altered(indices=[0, 2**32, 1]), ValueError, "column index 4294967296"),
        (altered(indices=np.array([0, 2**64 - 1, 1], np.uint64)), ValueError, "18446744073709551615 is too large"),
        (altered(data=np.ones((3, 2))), ValueError, "flat array"),
        (altered(data=np.array([1, 2, 3], object)), TypeError, "unsupported dtype object"),
        (np.array([["a"]]), TypeError, "unsupported dtype"),
        (np.ma.masked_equal(DENSE, 2), TypeError, "mask"),
        ("matrix.mtx", TypeError, "skipzero.load"),
        (None, TypeError, "not NoneType"),
    ],
)
def test_a_broken_matrix_is_refused_in_one_line(source, kind, message):
    with raises_one_line(kind, message):
        sz.asarray(source)


@pytest.mark.parametrize(("format", "name"), [("csc", "indices"), ("coo", "row"), ("coo", "col"), ("bsr", "indices")])
def test_indices_are_checked_in_other_formats_too(format, name):
    S = small().asformat(format)
    getattr(S, name)[-1] = 7
    with raises_one_line(ValueError, "index 7"):
        sz.asarray(S)


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"device": "gpu"}, ValueError, "use 'cpu', 'cuda' or 'cuda:N'"),
        ({"dtype": "U3"}, TypeError, "unsupported dtype"),
        ({"format": "crs"}, ValueError, "crs"),
    ],
)
def test_a_bad_option_is_refused_in_one_line(options, kind, message):
    with raises_one_line(kind, message):
        sz.asarray(small(), **options)


def test_torchs_dtypes_and_devices_are_understood(torch):
    A = sz.asarray(small(), dtype=torch.float32, device=torch.device("cpu"))
    assert (A.dtype, A.device) == (np.float32, "cpu")
    with raises_one_line(ValueError, "meta"):
        sz.asarray(torch.empty(2, 3, device="meta"))


def test_a_matrix_that_needs_a_gradient_multiplies_numpy_arrays_only_if_none_is_recorded(torch):
    matrix = arrays_of("torch-cpu").sparse(small())[0].requires_grad_()
    with raises_one_line(TypeError, "detach"):
        sz.asarray(matrix) @ x
    with torch.no_grad():
        assert (sz.asarray(matrix) @ x).tolist() == [201, 30]


@pytest.mark.parametrize(("name", "write"), [("a.mtx", scipy.io.mmwrite), ("a.npz", scipy.sparse.save_npz)])
def test_load_reads_what_scipy_wrote(tmp_path, name, write):
    S = scattered()
    write(tmp_path / name, S)
    for path in (tmp_path / name, str(tmp_path / name)):
        assert_array_equal(sz.load(path) @ whole_numbers(17), S @ whole_numbers(17))
