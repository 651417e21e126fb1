"""The names, parameters and spellings that a program may use."""

import dataclasses
import importlib
import inspect
import pkgutil
import re
import tomllib
import typing
from pathlib import Path

import pytest

import skipzero as sz
from skipzero.contraction.paths import OWN_PLANNERS
from skipzero.dataflow import energy, machine
from skipzero.formats import names
from skipzero.formats.kind import KINDS
from skipzero.io.registry import FILE_TYPES
from skipzero.io.text.assembly import SYMMETRIES
from skipzero.io.text.matrix_market.header import LAYOUTS
from skipzero.plans.epilogue import ACTIVATIONS, REDUCTIONS
from skipzero.synthesis.judging.verdict import Reason
from tests.interface import pinned
from tests.interface.pinned import assert_pinned

ROOT = Path(__file__).parents[2]
SOURCE = Path(sz.__file__).parent
PACKAGES = ["skipzero", "skipzero.scipy", "skipzero.torch", "skipzero.dask", "skipzero.dataflow"]
# These describe the operands. NumPy's own methods take their options by position.
NOT_OPTIONS = {"edge_weight", "size", "bias", "model", "axis", "dtype", "out", "keepdims", "offset", "axis1", "axis2"}
NOT_FOR_CALLERS = {"__init__", "__new__", "__post_init__", "__setattr__", "__delattr__", "__getstate__", "__setstate__"}


def parameters(function):
    """A line for each, so that a new option adds a line and changes none."""
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, p in enumerate(given):
        default = "" if p.default is p.empty else f"={p.default!r}"
        yield {
            p.POSITIONAL_ONLY: f"({place}{default})",
            p.POSITIONAL_OR_KEYWORD: f"({place} or {p.name}{default})",
            p.VAR_POSITIONAL: f"({place}...)",
            p.KEYWORD_ONLY: f"({p.name}{default})",
            p.VAR_KEYWORD: "(**)",
        }[p.kind]


def members(kind):
    """Those that skipzero defines, but for the ones that a tuple or a dataclass brings along."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("skipzero")]
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    attributes = re.search(r"Attributes:\n(.*?)(\n\n|$)", inspect.getdoc(kind) or "", re.DOTALL)
    listed = re.findall(r"(?m)^    ([\w, ]+):", attributes[1]) if attributes else []
    for name in {*fields, *(name for base in ours for name in vars(base)), *re.findall(r"\w+", " ".join(listed))}:
        member = getattr(kind, name, None)
        is_ours = inspect.isfunction(member) and Path(member.__code__.co_filename).is_relative_to(SOURCE)
        if not name.startswith("_"):
            yield f".{name}"
            yield from (f".{name}{line}" for line in parameters(member)) if inspect.isroutine(member) else ()
        elif name.endswith("__") and is_ours and name not in NOT_FOR_CALLERS and "reduce" not in name:
            yield f".{name}"
            yield from (f".{name}{line}" for line in parameters(member)) if name == "__call__" else ()


def exported(package):
    module = importlib.import_module(package)
    return {f"{package}.{name}": getattr(module, name) for name in module.__all__}


def returned(package):
    """The types that the reference lists apart. Their modules and names are not public, so only members count."""
    page = (ROOT / "docs" / "api" / f"{package.rpartition('.')[2]}.md").read_text()
    kinds = map(pkgutil.resolve_name, re.findall(r"(?m)^::: (\S+)", page.partition("## Returned types")[2]))
    return {f"{package}: a {kind.__name__}": kind for kind in kinds}


def is_made_by_users(kind):
    return not kind.__module__.startswith("skipzero.scipy") and "arguments" not in inspect.signature(kind).parameters


@pytest.mark.parametrize("package", PACKAGES)
def test_the_names_and_parameters_are_those_pinned(package):
    lines = []
    for name, thing in exported(package).items():
        lines += [name, *(name + line for line in members(thing))] if inspect.isclass(thing) else [name]
        if not inspect.isclass(thing) or is_made_by_users(thing):
            lines += [name + line for line in parameters(thing)]
    lines += [name + line for name, kind in returned(package).items() for line in members(kind)]
    assert_pinned(package, lines)


@pytest.mark.parametrize("package", PACKAGES)
def test_options_are_keyword_only(package):
    for name, thing in exported(package).items():
        if not inspect.isclass(thing) or is_made_by_users(thing):
            options = [p for p in inspect.signature(thing).parameters.values() if p.default is not p.empty]
            assert {p.name for p in options if p.kind != p.KEYWORD_ONLY} <= NOT_OPTIONS, name


def test_the_words_that_name_things_are_those_pinned():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    lines = [f"extra {name}" for name in project["optional-dependencies"] if name not in ("dev", "bench", "docs")]
    lines += [f"file type {known.name}" for known in FILE_TYPES]
    lines += [f"suffix {suffix} is {known.name}" for known in FILE_TYPES for suffix in known.suffixes]
    lines += [f"check {name}" for name in typing.get_args(Reason)]
    lines += [f"variable {name}" for name in re.findall(r'"(SKIPZERO_\w+(?:DIR|KEY))"', source)]
    lines += [f"format {name}({', '.join(spelling.parameters)})" for name, spelling in names.NAMES.items()]
    lines += [f"level {name}" for name in KINDS]
    values = {
        "reduce": REDUCTIONS,
        "activation": ACTIVATIONS,
        "optimize": OWN_PLANNERS,
        "symmetry": SYMMETRIES,
        "layout": LAYOUTS,
        "machine": machine._PRESETS,
        "arithmetic": energy.VALUE_BYTES,
        "dram": energy.DRAM_PICOJOULES,
        "energy_tables": energy.PUBLISHED,
    }
    assert_pinned("words", lines + [f"option {name}={value}" for name in values for value in values[name]])


def test_a_tensor_that_carries_a_gradient_has_two_more_members():
    torch = pytest.importorskip("torch")
    A = sz.asarray([[2.0]]).with_values(torch.ones(1, requires_grad=True))
    assert isinstance(A, sz.Tensor)
    assert {name for name in set(dir(A)) - set(dir(sz.Tensor)) if name[0] != "_"} == {"detach", "requires_grad"}
    assert (A.requires_grad, (A.detach() @ torch.ones(1, dtype=torch.float64)).requires_grad) == (True, False)


@pytest.mark.parametrize(("found", "words"), [(["a"], "have to stay"), (["a", "b", "c"], "pin them")])
def test_a_line_that_goes_or_comes_fails_the_snapshot(found, words, tmp_path, monkeypatch):
    (tmp_path / "names.txt").write_text("a\nb\n")
    monkeypatch.setattr(pinned, "__file__", str(tmp_path / "pinned.py"))
    monkeypatch.delenv("SKIPZERO_PIN", raising=False)
    with pytest.raises(AssertionError, match=words):
        assert_pinned("names", found)
