import json
import re
import shutil
from pathlib import Path

import pytest
import scipy.sparse

from skipzero.synthesis import search
from skipzero.synthesis.judging import Judge
from skipzero.tuning import kept
from tests.synthesis.designs import example, uneven
from tests.synthesis.scripted import by_name, fresh, reply_with  # noqa: F401

SEARCH = "synthesize s.npz --llm files:talk --wait 0"


@pytest.fixture(autouse=True)
def matrix(skipzero, by_name):  # noqa: F811
    scipy.sparse.save_npz("s.npz", uneven())


def answer(number, *designs):
    Path("talk").mkdir(exist_ok=True)
    Path(f"talk/reply-{number:03}.md").write_text(f"{reply_with(*designs)}\nEND OF REPLY\n")


def figures_of(outcome, status=0):
    assert outcome.status == status
    return json.loads(outcome.output)


def test_a_dry_run_prints_the_first_prompt_and_touches_nothing(skipzero, monkeypatch):
    printed = skipzero(f"{SEARCH} --dry-run").output
    assert not Path("talk").exists()
    skipzero(SEARCH)
    assert Path("talk/prompt-001.md").read_text() == printed

    monkeypatch.setenv("ANTHROPIC_API_KEY", "")
    messages = skipzero("synthesize s.npz --llm anthropic:m --base-url http://127.0.0.1:1 --dry-run --json").json[
        "messages"
    ]
    assert [message["role"] for message in messages] == ["system", "user"]


def test_a_dry_run_prints_a_designs_source_as_plain_text(skipzero, monkeypatch):
    monkeypatch.setattr("skipzero.cli.synthesize.as_text", lambda messages: "\t// \x1b[2J")
    assert skipzero("synthesize s.npz --dry-run").output == "\t// ?[2J\n"


def test_a_dry_run_is_exact_when_the_time_to_beat_has_to_be_measured(skipzero, monkeypatch):
    readings = iter([5e-6, 7e-6])
    monkeypatch.setattr(search.Judge, "incumbent_seconds", lambda judge: next(readings))
    options = f"{SEARCH} --columns 7"  # which no other test has measured
    printed = skipzero(f"{options} --dry-run").output
    skipzero(options)
    assert "**5 us**" in printed and Path("talk/prompt-001.md").read_text() == printed


def test_a_search_through_a_folder_stops_and_goes_on(skipzero):
    assert figures_of(skipzero(f"{SEARCH} --rounds 2 --json"))["ended"] == "wait"
    first_prompt = Path("talk/prompt-001.md").read_text()
    answer(1, "broken", "wins")
    figures = figures_of(skipzero(f"{SEARCH} --rounds 2 --json"))
    assert [(d["name"], d["status"], d["check"], d["gain"]) for d in figures["trials"]] == [
        ("broken", "refused", "compile", None),
        ("wins", "won", "", 2),
    ]
    assert (figures["ended"], figures["gain"], figures["kept"]["origin"]["llm"]) == ("wait", 2, "files:talk")
    second_prompt = Path("talk/prompt-002.md").read_text()
    assert all(words in second_prompt for words in ("prompt-001.md", "no such thing", "reply-002.md"))
    assert not Path("talk/finished.md").exists()

    answer(2, "wins_again")
    outcome = skipzero(f"{SEARCH} --rounds 2")
    assert "skipped (repeated)" in outcome.output and "4.00x tune's own" in outcome.output
    assert "wins_again" in Path("talk/finished.md").read_text()
    assert Path("talk/prompt-001.md").read_text() == first_prompt
    for other in ("a.npz", "s.npz --columns 2", "s.npz --dtype float64"):
        assert "another matrix or product" in skipzero(SEARCH.replace("s.npz", other)).errors


def test_a_folder_of_version_1_still_belongs_to_its_matrix(skipzero):
    Path("s.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2 3 3\n1 1 1\n1 3 2\n2 2 3\n")
    shutil.copytree(Path(__file__).parents[1] / "synthesis" / "folder_version_1", "talk")
    assert figures_of(skipzero("synthesize s.mtx --llm files:talk --wait 0 --json"))["ended"] == "wait"


def test_an_interrupted_search_reports_and_exports_its_best(skipzero):
    answer(1, "wins", "interrupts")
    figures = figures_of(skipzero(f"{SEARCH} --export best.json --json"), status=130)
    assert figures["ended"] == "interrupted"
    assert kept.decode(Path("best.json").read_bytes()).design.title == figures["kept"]["strategy"]


def test_a_design_is_listed_exported_forgotten_and_checked_again_on_import(skipzero, monkeypatch, tmp_path):
    answer(1, "wins")
    skipzero(SEARCH)
    with monkeypatch.context() as moved:
        moved.setenv("SKIPZERO_CACHE_DIR", str(tmp_path / "cache"))
        assert skipzero("cache clear").status == 0
    (design,) = skipzero("synthesize --list --json").json["designs"]
    assert design["key"] in skipzero("synthesize --list").words
    assert skipzero("synthesize s.npz --export good.json --json").json["exported"] == "good.json"
    assert skipzero(f"synthesize --forget {design['key']} --json").json["designs"] == []

    monkeypatch.setattr(search, "Judge", Judge)
    good = kept.decode(Path("good.json").read_bytes())
    wrong = type(good.design).from_dict(example().to_dict() | {"source": example().source.replace("+=", "-=")})
    Path("wrong.json").write_bytes(kept.encode(good._replace(design=wrong)))
    status, _, errors = skipzero("synthesize s.npz --import wrong.json")
    assert status == 1 and "refused (wrong), and is not kept" in errors and kept.listing() == {}

    figures = figures_of(skipzero("synthesize s.npz --import good.json --json"))
    assert figures["kept"]["key"] == design["key"] and figures["kept"]["origin"]["llm"] == "files:talk"
    assert figures["kept"]["gain"] <= figures["trials"][0]["gain"]  # measured here, whatever the file claims


def test_a_sparse_operand_is_described_too(skipzero):
    scipy.sparse.save_npz("t.npz", uneven().T.tocsr())
    words = skipzero("synthesize s.npz --times t.npz --dry-run").words
    assert "times a sparse 130 x 150 matrix" in words and "## B" in words and "c_values" in words


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--llm files:talk", "FILE"),
        ("s.npz", "--llm"),
        ("s.npz --llm gpt", "openai:NAME"),
        ("s.npz --llm files:s.npz", "needs a folder"),
        ("s.npz --llm files:talk --times s.npz", "130"),
        ("s.npz --llm files:talk --times s.npz --columns 2", "one of them"),
        ("s.npz --llm files:talk --export no/such.json", "folder that exists"),
        ("s.npz --llm files:talk --export ./s.npz", "also an input"),
        ("s.npz --export out.json", "no design is kept"),
        ("s.npz --import s.npz", "cannot import s.npz"),
        ("s.npz --import x.json --llm files:talk", "import first"),
        ("s.npz --list", "no FILE"),
        ("--forget ../s", "no design has the key"),
    ],
)
def test_bad_input_gets_one_line(skipzero, arguments, cause):
    status, output, errors = skipzero(f"synthesize {arguments}")
    assert (status, output) == (1, "")
    assert re.fullmatch(f"skipzero: error: .*{cause}.*\n", errors)
