"""`synthesize`: what the model is told, what is kept, and how a run ends."""

import contextlib
import re
import time

import numpy as np
import pytest
import scipy.sparse

import skipzero as sz
from skipzero.kernels.written.design import Design
from skipzero.runtime.cuda import driver, nvrtc
from skipzero.runtime.libraries import gpu_library
from skipzero.synthesis import bandwidth, briefing
from skipzero.synthesis.picture import describe_pattern
from skipzero.synthesis.problem import problem_of
from skipzero.tuning import kept
from tests.synthesis.designs import example, uneven
from tests.synthesis.model_server import Fails, ModelServer, Says
from tests.synthesis.scripted import Model, by_name, fresh, named, reply_with  # noqa: F401

pytestmark = pytest.mark.usefixtures("fresh")
scripted = pytest.mark.usefixtures("by_name")

S = uneven()
x = np.linspace(1, 2, 130, dtype=np.float32)


def running(operand=x):
    return sz.explain(sz.tune(S, operand, budget=0), operand).strategy


@pytest.mark.parametrize("sparse", [False, True], ids=["spmv", "spgemm"])
def test_a_right_and_faster_design_wins_among_poor_ones(sparse):
    operand, good = S.T.tocsr() if sparse else x, example(sparse=sparse)
    idle = "{\n  for (volatile int i = 0; i < 3000000; i++) {}\n"

    def changed(name, old, new):
        return Design.from_dict(good.to_dict() | {"name": name, "source": good.source.replace(old, new, 1)})

    kept.keep(problem_of(S, operand).key, kept.Kept(changed("idle", "{\n", idle), {}, 1.5))
    model = Model(
        reply_with(changed("typo", "chunk * 256", "chunck"), changed("short", "ROWS)", "ROWS - 2)")), reply_with(good)
    )
    T = sz.synthesize(S, operand, llm=model, rounds=2)

    assert "volatile int i" in model.asked[0][1]["content"]  # the best source so far
    feedback = model.asked[1][-1]["content"]
    assert re.search(r"`typo`: refused \(compile\).*chunck.*`short`: refused \(unwritten\)", feedback, re.DOTALL)
    assert sz.explain(T, operand).strategy == running(operand) == good.title
    result, expected = T @ operand, S.astype(float) @ operand
    np.testing.assert_allclose(*(r.toarray() if sparse else r for r in (result, expected)), rtol=1e-5)


@pytest.mark.gpu
@pytest.mark.parametrize("sparse", [False, True], ids=["spmv", "spgemm"])
def test_a_design_for_a_gpu_is_judged(sparse):
    A = sz.asarray(S, device="cuda:0")
    operand = sz.asarray(S.T.tocsr(), device="cuda:0") if sparse else gpu_library().from_host(x, "cuda:0")
    model = Model(reply_with(example("cuda:0", sparse)), "")
    sz.synthesize(A, operand, llm=model, rounds=2)
    assert re.search(r"against .*\d+ registers", model.asked[1][-1]["content"], re.DOTALL)


def test_a_gpu_is_described(monkeypatch):
    monkeypatch.setattr(briefing, "gpu", lambda device: driver.Gpu("Some card", (9, 0), 132, 50 << 20, 80 << 30))
    assert "Some card, of compute capability 9.0, with 132 multiprocessors" in briefing._describe_machine("cuda:0")


@scripted
def test_poor_replies_leave_tunes_winner(capsys):
    before, model = running(), Model("", "I like matrices.", reply_with("slow", "broken", "slow"), None)
    T = sz.synthesize(S, x, llm=model, rounds=4)
    assert sz.explain(T, x).strategy == before and kept.listing() == {}
    np.testing.assert_allclose(T @ x, S.astype(float) @ x, rtol=1e-5)
    empty, chatty, judged = (messages[-1]["content"] for messages in model.asked[1:])
    assert "had no text" in empty and "No design was found" in chatty
    for fact in (
        "24 us against 8 us, 0.33x",
        "40 registers, 16 bytes of spills",
        "no such thing",
        "skipped (repeated)",
    ):
        assert fact in judged
    assert all(message["content"] for message in model.asked[-1])
    assert re.search(r"tokens: about [\d,]+ in and [\d,]+ out", capsys.readouterr().err)


@scripted
def test_a_matrix_that_needs_a_gradient_still_gets_it():
    torch = pytest.importorskip("torch")
    values, operand = torch.tensor(S.data, requires_grad=True), torch.tensor(x)
    T = sz.synthesize(sz.asarray(S).with_values(values), operand, llm=Model(reply_with("wins")), rounds=1)
    (T @ operand).sum().backward()
    np.testing.assert_allclose(values.grad, x[S.indices])
    assert "wins" in sz.explain(T, operand).strategy


@scripted
def test_winners_compound_and_old_rounds_shrink_to_a_line_and_the_best_source():
    model = Model(reply_with("wins"), reply_with("wins_again"), *(reply_with(f"slow{n}") for n in range(4)))
    sz.synthesize(S, x, llm=model, rounds=6, verbose=False)
    ((entry,),) = [kept.listing().values()]
    assert (entry.design.name, entry.gain, entry.origin["llm"]) == ("wins_again", 4, "callable:Model")
    assert [len(messages) for messages in model.asked] == [2, 4, 6, 6, 6, 6]
    last = model.asked[-1][-1]["content"]
    assert "Round 1, `wins`, won" in last and "// wins_again" in last and "**2 us**" in last


@scripted
@pytest.mark.parametrize(("inner", "outer"), [(2, 1), (1, 2)])
def test_of_two_runs_at_once_the_faster_winner_stays(inner, outer):
    def slow_model(messages):
        other = Model(reply_with(*(f"wins_inner{n}" for n in range(1, inner + 1))))
        sz.synthesize(S, x, llm=other, rounds=1, verbose=False)
        return reply_with(*(f"wins_outer{n}" for n in range(1, outer + 1)))

    sz.synthesize(S, x, llm=slow_model, rounds=1, verbose=False)
    (entry,) = kept.listing().values()
    assert (entry.design.name, entry.gain) == ("wins_inner2" if inner > outer else "wins_outer2", 4)


@scripted
@pytest.mark.parametrize(
    ("script", "error"),
    [
        ([reply_with("wins", "interrupts")], KeyboardInterrupt),
        ([reply_with("wins"), KeyboardInterrupt()], KeyboardInterrupt),
        ([reply_with("wins"), OSError("the model's own")], OSError),
    ],
    ids=["judging", "asking", "failing"],
)
def test_an_interrupted_run_keeps_its_best(script, error):
    with pytest.raises(error):
        sz.synthesize(S, x, llm=Model(*script))
    assert running() == Design.from_dict(named("wins")).title


@scripted
def test_the_cap_on_tokens_and_the_budget_end_a_run():
    model = Model(*["word " * 3000] * 5)
    sz.synthesize(S, x, llm=model, max_tokens=35_000)
    assert 1 <= len(model.asked) < 4
    assert sum(len(message["content"]) for messages in model.asked for message in messages) / 3 <= 35_000

    def late(messages):
        with_clock.setattr(time, "monotonic", lambda now=time.monotonic: now() + 100)
        return reply_with("wins")

    with pytest.MonkeyPatch.context() as with_clock:
        sz.synthesize(S, x, llm=late, budget=100)
    sz.synthesize(S, x, llm=Model(), budget=0)
    assert kept.listing() == {}


@scripted
@pytest.mark.parametrize("package", ["anthropic", "openai"])
def test_a_server_that_rejects_gets_shorter_prompts_and_its_errors_keep_the_best(package, monkeypatch, capsys):
    pytest.importorskip(package)
    monkeypatch.setenv("SKIPZERO_API_KEY", "a-secret-key")
    monkeypatch.setenv("no_proxy", "*")
    with contextlib.closing(ModelServer()) as server:
        cut = Says(reply_with("wins", "wins_too")[:-30], "cut off")
        server.script = [
            Fails(400, "too long for a-secret-key"),
            cut,
            Says(reply_with("wins_more"), "refused"),
            Fails(401),
        ]
        with pytest.raises(RuntimeError, match=r"key was not accepted.*best design so far is kept"):
            sz.synthesize(S, x, llm=f"{package}:m", base_url=server.url)
        first, short, after_cut, after_refusal = (
            request.body["messages"][-1]["content"] for request in server.requests
        )
        assert len(short) < len(first) / 2 and "was cut off" in after_cut and "declined" in after_refusal

        server.script = [Says("", "refused")] * 2
        with pytest.raises(RuntimeError, match="declined 2 times"):
            sz.synthesize(S, x, llm=f"{package}:m", base_url=server.url)
    ((key, entry),) = kept.listing().items()
    assert entry.design.name == "wins"
    assert "a-secret-key" not in kept.path_of(key).read_text() + "".join(capsys.readouterr())


@scripted
def test_the_prompt_is_the_same_whatever_the_values():
    band = scipy.sparse.diags_array([1, 1, 1], offsets=[-1, 0, 1], shape=(3000, 3000), format="csr", dtype=np.float32)
    varied = band.copy()
    varied.data[:] = np.random.default_rng(5).normal(size=band.nnz).round(1)  # with stored zeros
    model = Model("", "")
    for matrix in (band, varied):
        sz.synthesize(matrix, np.ones(3000, np.float32), llm=model, rounds=1)
    assert model.asked[0] == model.asked[1]
    system, user = (message["content"] for message in model.asked[0])
    assert "struct operands" in system and "$" not in system + user and "REDUCE_MEAN 1" not in user
    for fact in (
        "entries 8998",
        "-1 (33.3%), 0 (33.3%), 1 (33.3%)",
        "of the bandwidth limit",
        "| best |",
        "threads",
        "```c",
    ):
        assert fact in user


@pytest.mark.parametrize("dense", [[[1]], np.ones((1, 70)), np.ones((70, 1)), np.eye(5)[::-1], np.ones((9, 9))])
def test_any_pattern_has_a_picture(dense):
    matrix = scipy.sparse.csr_array(dense)
    rows, columns = matrix.nonzero()
    text = describe_pattern(matrix.shape, matrix.indptr.astype(np.uint8), matrix.indices.astype(np.uint8))
    assert f"lies in [{min(columns - rows)}, {max(columns - rows)}]" in text and "nan" not in text


def test_the_picture_finds_blocks():
    matrix = scipy.sparse.kron(S, np.ones((3, 3)), format="csr")
    text = describe_pattern(matrix.shape, matrix.indptr, matrix.indices)
    assert "3x3 100%" in text and "67% of the rows have the columns of the row above" in text


def test_the_bandwidth_is_measured_and_remembered(device):
    first = bandwidth.read_bandwidth(3_000_001, device)
    assert 0 < first < np.inf and bandwidth.read_bandwidth(3_000_001, device) == first


def test_the_gpus_bandwidth_kernel_compiles():
    launch, nbytes = bandwidth.reading(100_000, "cuda:0")
    assert nbytes == launch.size * launch.block_threads * 64 >= 100_000
    assert launch.entry.encode() in nvrtc.build(launch.source, (9, 0))


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"rounds": 0}, ValueError),
        ({"rounds": 1.5}, TypeError),
        ({"budget": float("nan")}, ValueError),
        ({"max_tokens": -1}, ValueError),
        ({"wait": -1}, ValueError),
        ({"wait": "1"}, TypeError),
    ],
)
def test_a_wrong_limit_is_named(options, error):
    with pytest.raises(error, match=next(iter(options))):
        sz.synthesize(S, x, llm=Model(), **options)
