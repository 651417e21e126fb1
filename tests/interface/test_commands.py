"""The commands' flags, and the keys of their JSON and of `to_dict`."""

import enum
import json
import typing
from pathlib import Path

import pytest
import scipy.sparse
import typer

import skipzero as sz
from skipzero import __version__, cli
from skipzero.cli import reading
from tests.cli.conftest import skipzero  # noqa: F401
from tests.interface.pinned import assert_pinned
from tests.kernels.forced import force, tuned
from tests.kernels.test_split import every_part, mixture
from tests.synthesis.designs import uneven
from tests.synthesis.scripted import by_name, fresh, reply_with  # noqa: F401

# Their keys are data, and no part of the interface.
NAMED_BY_DATA = {"call_seconds", "arrays", "block_counts", "by_units", "components", "sizes"}
RUNS = {
    "info": ["a.npz --format csr"],
    "tune": ["a.npz --budget 0"],
    "convert": ["a.npz a.skz"],
    "einsum": ["a.cnf"],
    "simulate": ["ij,j->i a.npz ones:{columns} --machine onyx-like --search --cpu-watts 9 --plot a.png"],
    "synthesize": [
        "s.npz --llm files:talk --wait 0 --rounds 1 --export d.json",
        "s.npz --dry-run",
        "s.npz --import d.json",
        "--list",
    ],
    "prune": ["gpt2 --method magnitude --dense --out pruned"],
    "cache": ["show"],
    "doctor": [""],
}


def keys(figures, path=""):
    if isinstance(figures, list):
        for item in figures:
            yield from keys(item, f"{path}[]")
    elif isinstance(figures, dict):
        for key, item in figures.items():
            inner = f"{path}.{'*' if path.rpartition('.')[2] in NAMED_BY_DATA else key}"
            yield inner
            yield from keys(item, inner)


def choices(hint):
    return [choice.value for kind in typing.get_args(hint) or [hint] if type(kind) is enum.EnumType for choice in kind]


def flags(name, command):
    hints = typing.get_type_hints(getattr(getattr(cli, name), name))
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    for parameter in command.params:
        spellings = [f"argument {arguments.index(parameter)}"] if parameter in arguments else parameter.opts
        default = "" if parameter.default is None else f" = {getattr(parameter.default, 'value', parameter.default)}"
        for spelling in spellings:
            yield f"{name} {spelling}{default}{', required' * parameter.required}{', repeated' * parameter.multiple}"
            yield from (f"{name} {spelling} {choice}" for choice in choices(hints[parameter.name]))
        yield from (f"{name} {spelling}" for spelling in parameter.secondary_opts)


def test_the_flags_are_those_pinned():
    commands = typer.main.get_command(cli.app).commands
    assert set(commands) == set(RUNS)
    lines = [line for name, command in commands.items() for line in flags(name, command)]
    assert_pinned("flags", lines + [f"--read {key}" for key in reading._KEYS])


def test_the_version_is_printed(skipzero):  # noqa: F811
    assert tuple(skipzero("--version")[:2]) == (0, f"skipzero {__version__}\n")
    assert skipzero("doctor --json").json["version"] == __version__


@pytest.mark.parametrize("command", RUNS)
def test_the_keys_of_a_commands_json_are_those_pinned(command, skipzero, by_name, monkeypatch):  # noqa: F811
    Path("a.cnf").write_text("p cnf 2 1\n1 2 0\n")
    scipy.sparse.save_npz("s.npz", uneven())
    Path("talk").mkdir()
    Path("talk/reply-001.md").write_text(f"{reply_with('wins')}\nEND OF REPLY\n")
    monkeypatch.setattr("skipzero.cli.against_cpu._SECONDS", 0.0)
    if command == "prune":
        pytest.importorskip("tests.pruning.samples").write_model("gpt2", "gpt2")
        monkeypatch.setattr("skipzero.torch.pruning.language.STEPS", 2)
    lines = []
    for arguments in RUNS[command]:
        line = f"{command} {arguments.format(columns=sz.load('a.npz').shape[1])} --json"
        outcome = skipzero(" ".join(line.split()))
        assert outcome.status == 0, outcome.errors
        lines += keys(json.loads(outcome.output))
    assert_pinned(f"json_{command}", lines)


def test_the_keys_of_to_dict_are_those_pinned(monkeypatch, tmp_path):
    """Those that no command above shows."""
    torch = pytest.importorskip("torch")
    from skipzero.dataflow import simulate_model

    force(monkeypatch, tmp_path, every_part(1, "cpu"))
    T, _, x = tuned(mixture(), "cpu", 1)
    explanation, report = sz.explain(T, x), simulate_model(torch.nn.Linear(2, 2), torch.ones(1, 2))
    lines = [*keys(explanation.to_dict(), "explain"), *keys(report.to_dict(), "simulate_model")]
    assert_pinned("to_dict", lines + [f"energy component {name}" for name in report.energy.components])
