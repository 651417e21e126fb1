"""A model that answers from a script, and a judge that reads its verdict from a design's name."""

import json

import pytest

from skipzero.synthesis import search
from skipzero.synthesis.judging import Verdict
from tests.synthesis.designs import example


def reply_with(*designs):
    """A name stands for the prompt's example under that name."""
    blocks = []
    for design in designs:
        fields = named(design) if isinstance(design, str) else design.to_dict()
        source, packer = fields.pop("source"), fields.pop("packer")
        blocks += [
            f"```json\n{json.dumps(fields)}\n```",
            f"```c\n{source}\n```",
            *[f"```c\n{packer}\n```"] * bool(packer),
        ]
    return "\n".join(blocks)


def named(name):
    fields = example().to_dict()
    return fields | {"name": name, "source": f"// {name}\n" * (name != "wins") + fields["source"]}


class Model:
    def __init__(self, *script):
        self.script, self.asked = list(script), []

    def __call__(self, messages):
        self.asked.append(messages)
        if isinstance(step := self.script.pop(0), BaseException):
            raise step
        return step


class NamesJudge:
    def __init__(self, problem, incumbent):
        self.seconds = 8e-6

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def incumbent_seconds(self):
        return self.seconds

    def judge(self, design, seconds=None):
        if design.name == "interrupts":
            raise KeyboardInterrupt
        if design.name == "broken":
            return Verdict("refused", "compile", "error: no such thing")
        outcome, factor = ("won", 0.5) if design.name.startswith("wins") else ("slower", 3)
        return Verdict(outcome, "", "", self.seconds * factor, self.seconds, 40, 16, 5_000)

    def promote(self, design):
        self.seconds /= 2


@pytest.fixture
def fresh(monkeypatch, tmp_path):
    """Nothing is kept, and `tune` takes its first candidate."""
    monkeypatch.setenv("SKIPZERO_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setattr(search, "TUNE_BUDGET", 0.0)
    monkeypatch.setattr("skipzero.tuning.store.recall", lambda key: None)  # another worker may store a winner meanwhile


@pytest.fixture
def by_name(fresh, monkeypatch):
    monkeypatch.setattr(search, "Judge", NamesJudge)
