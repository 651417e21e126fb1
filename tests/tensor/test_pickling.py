import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import skipzero as sz
from skipzero.tuning import search
from tests.runtime.processes import run_python
from tests.support import get, put
from tests.tensor.samples import (
    FAMILIES,
    banded,
    prepared,
    raises_one_line,
    shuffled,
    small,
    small_unsorted,
    tuned_as,
    whole_numbers,
)

# sz.tune(small_unsorted(), np.ones(3), budget=0, transpose=True).T, with version 1 of the state.
VERSION_1 = Path(__file__).with_name("state_version_1.pickle")


def round_trip(tensor):
    return pickle.loads(pickle.dumps(tensor))


@pytest.mark.parametrize("format", ["csr", "csc"])
def test_a_pickle_keeps_format_order_and_device(device, tuned, format):
    S, y = shuffled(banded(8).asformat(format)), whole_numbers(32)
    A = prepared(S, np.ones(40), device, tuned).T
    B = round_trip(A)
    assert (B.format, B.shape, B.dtype, B.device) == (A.format, (40, 32), np.float64, device)
    assert_array_equal(get(B.values), S.data)
    assert_array_equal(get(B @ put(y, device)), S.T @ y)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_pickle_keeps_both_tuned_strategies_with_no_timing(device, family, monkeypatch):
    S = banded()
    x, y = whole_numbers((1032, 3)), whole_numbers((1024, 3))
    T = tuned_as(family, sz.asarray(S, device=device), put(x, device), transpose=True)
    monkeypatch.setattr(search, "race", None)
    U = round_trip(T)
    for before, after, expected, operand in ((T, U, S, x), (T.T, U.T, S.T, y)):
        assert sz.explain(after, put(operand, device)).strategy == sz.explain(before, put(operand, device)).strategy
        assert_array_equal(get(after @ put(operand, device)), expected @ operand)


def test_a_deep_copy_does_not_follow_its_source():
    S = small()
    A = copy.deepcopy(sz.asarray(S))
    S.data *= 2
    assert (A @ [1, 10, 100]).tolist() == [201, 30]


def test_a_pickle_of_state_version_1_still_loads():
    A = pickle.loads(VERSION_1.read_bytes())
    assert (A.shape, A.values.tolist(), A.coords.tolist()) == ((3, 2), [2, 1, 3], [[2, 0, 1], [0, 0, 1]])
    assert (A @ np.array([1.0, 10])).tolist() == [1, 30, 2]
    assert sz.explain(A, np.ones(2)).to_dict()["tuned"]


def test_a_pickle_of_state_version_2_still_loads():
    A = pickle.loads(VERSION_1.with_name("state_version_2.pickle").read_bytes())
    assert (A.format, A.nnz, A.toarray().tolist()) == (sz.Format("bsr(2,2)"), 3, [[1, 0, 2], [0, 3, 0]])
    assert (A @ np.array([1.0, 10, 100])).tolist() == [201, 30]
    assert sz.explain(A, np.ones(3)).to_dict()["tuned"]


def test_a_tuned_pickle_loads_where_there_is_no_compiler():
    code = f"""
        import pathlib, pickle
        sys.modules["ziglang"] = None
        A = pickle.loads(pathlib.Path({str(VERSION_1)!r}).read_bytes())
        print((A @ [1, 10]).tolist(), A.values.flags.writeable)
    """
    assert run_python(code, CC="no-such-compiler") == "[1.0, 30.0, 2.0] False"


def test_a_strategy_that_this_machine_lacks_gives_way_to_one_it_has():
    restore, (version, state) = sz.tune(small_unsorted(), np.ones(3), budget=0).__reduce__()
    state["tuned"][0] = ("sliced(lanes=4096)", *state["tuned"][0][1:])
    assert (restore(version, state) @ np.array([1.0, 10, 100])).tolist() == [201, 30]


def test_a_newer_state_is_refused():
    restore, (version, state) = sz.asarray(small()).__reduce__()
    with raises_one_line(ValueError, "newer skipzero.*upgrade"):
        restore(version + 1, state)


def test_a_pickles_indices_are_checked_again():
    S = small()
    A = sz.asarray(S)
    S.indices[1] = 99
    with raises_one_line(ValueError, "index 99"):
        round_trip(A)


def test_a_pickle_loads_untuned_where_its_plan_does_not_fit(monkeypatch):
    def refuse(*_):
        raise MemoryError("no room")

    x = np.array([1.0, 10, 100])
    pickled = pickle.dumps(sz.tune(small(), x, budget=0))
    monkeypatch.setattr("skipzero.tuning.verify.require_room", refuse)
    with pytest.warns(RuntimeWarning, match="unpickled untuned.*no room"):
        A = pickle.loads(pickled)
    assert (sz.explain(A, x).to_dict()["tuned"], (A @ x).tolist()) == (False, [201, 30])
