"""`skipzero synthesize`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.table import Table

from ..runtime.atomic import replacing
from ..runtime.buffers import parse_device
from ..runtime.libraries import NUMPY
from ..synthesis.functions import BUDGET, MAX_TOKENS, REPLY_TOKENS, ROUNDS, allowance_for, report
from ..synthesis.prompting import one_line
from ..synthesis.providers import provider_for
from ..synthesis.providers.base import Allowance, as_text
from ..synthesis.search import Search
from ..tensor.explanation import describe_seconds
from ..tuning import kept
from .comparison import installed_gpu_library
from .output import AsJson, console, print_fields, print_json, printable, require_apart
from .reading import ReadOptions, load_matrix
from .tune import Precision, describe_hardware, random_operand, with_precision

_Seconds = Annotated[float, typer.Option(min=0, metavar="SECONDS", help="For the whole run, waiting included.")]
_Wait = Annotated[
    float | None,
    typer.Option(
        min=0, metavar="SECONDS", help="For a reply's file, or a silent server. With 0, stop at a missing file."
    ),
]
_Llm = Annotated[str | None, typer.Option(help="anthropic:NAME, openai:NAME, ollama:NAME or files:DIR.")]
_Url = Annotated[str | None, typer.Option(metavar="URL", help="Another server. Its key is in SKIPZERO_API_KEY.")]
_Times = Annotated[Path | None, typer.Option(metavar="FILE", help="A sparse right operand, for SpGEMM's numeric pass.")]
_Export = Annotated[Path | None, typer.Option(metavar="OUT.json", help="Write the kept design to a file.")]
_Import = Annotated[
    Path | None, typer.Option("--import", metavar="IN.json", help="Check and time a design again, and keep it.")
]


def synthesize(
    file: Annotated[Path | None, typer.Argument(help="The matrix.", metavar="FILE")] = None,
    llm: _Llm = None,
    columns: Annotated[int, typer.Option(min=1, metavar="K", help="Columns of the dense operand; 1 is a vector.")] = 1,
    times: _Times = None,
    dtype: Annotated[Precision | None, typer.Option(help="By default the file's, or float64 for integers.")] = None,
    device: Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")] = "cpu",
    rounds: Annotated[int, typer.Option(min=1, help="How many times the model is asked.")] = ROUNDS,
    budget: _Seconds = BUDGET,
    max_tokens: Annotated[int, typer.Option(min=1, help="The cap on all prompts and replies together.")] = MAX_TOKENS,
    reply_tokens: Annotated[int, typer.Option(min=1, help="The most that one reply may have.")] = REPLY_TOKENS,
    base_url: _Url = None,
    wait: _Wait = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the first prompt, and send nothing.")] = False,
    export: _Export = None,
    imported: _Import = None,
    listing: Annotated[bool, typer.Option("--list", help="List the kept designs.")] = False,
    forget: Annotated[str | None, typer.Option(metavar="KEY", help="Delete a design that --list shows.")] = None,
    read: ReadOptions = None,
    as_json: AsJson = False,
) -> None:
    """Have a language model write kernels for a matrix, and keep one that is right and beats tune's winner.

    The model's code runs on this machine. The checks catch mistakes, and are no sandbox against a hostile model.

    Example: skipzero synthesize matrix.mtx --llm files:search --columns 32 --export design.json
    """
    if listing or forget is not None:
        if file or llm or export or imported or dry_run:
            raise ValueError("--list and --forget take no FILE and do nothing else; run them by themselves")
        _list_designs(forget, as_json)
        return
    if file is None:
        raise ValueError("name the matrix's FILE, or give --list; see --help")
    _check_choices(llm, dry_run, export, imported, times is not None and columns != 1)
    require_apart(export, file, times)
    allowance = allowance_for(rounds, budget, max_tokens, reply_tokens, wait)
    provider = provider_for(llm, base_url, wait) if llm else None
    offer = _read_design(imported) if imported else None
    operands = _operands(file, times, read, columns, dtype, parse_device(device))
    search = Search(*operands, budget, report)
    if dry_run:
        messages = search.rehearse(rounds).messages()
        text = provider.preview(messages) if provider else as_text(messages)
        print_json({"messages": messages, "text": text}) if as_json else print(printable(text))
        return
    if not (provider or offer):
        if search.kept is None:
            raise ValueError("no design is kept for this pattern, product and machine; give --llm to search for one")
        search.ended, search.ending = "export", "nothing was searched for"
    try:
        if provider:
            search.run(provider, rounds, allowance)
        if offer and (trial := search.adopt(offer)).outcome == "refused":
            raise ValueError(f"{imported} was {trial.verdict()}, and is not kept: {one_line(trial.detail)}")
    finally:
        if search.ended:  # also by an error or an interruption, which is then passed on
            figures = {"file": str(file), "llm": provider and provider.name, **_figures(search, allowance)}
            figures["exported"] = _export(search, export)
            print_json(figures) if as_json else _print_report(figures, search, allowance)


def _check_choices(llm: str | None, dry_run: bool, export: Path | None, imported: Path | None, two: bool) -> None:
    if not (llm or dry_run or export or imported):
        raise ValueError("name a model with --llm, or give --dry-run, --export or --import; see --help")
    if imported and llm:
        raise ValueError("--import asks no model; import first, and then search with --llm")
    if dry_run and (export or imported):
        raise ValueError("--dry-run only prints the prompt; leave out --export and --import")
    if two:
        raise ValueError("--columns is for a dense operand, and --times names a sparse one; give one of them")
    if export and (export.is_dir() or not export.absolute().parent.is_dir()):
        raise ValueError(f"cannot write {export}; name a file in a folder that exists")


def _operands(
    file: Path, times: Path | None, read: list[str] | None, columns: int, dtype: Precision | None, device: str
) -> tuple[Any, Any]:
    library = NUMPY if device == "cpu" else installed_gpu_library()
    matrix = with_precision(load_matrix(file, read), dtype).to_device(device)
    if times is None:
        return matrix, random_operand(matrix, columns, library)
    return matrix, with_precision(load_matrix(times, read), dtype).to_device(device)


def _read_design(path: Path) -> kept.Kept:
    with path.open("rb") as file:
        content = file.read(kept.MOST_BYTES + 1)
    try:
        return kept.decode(content)
    except ValueError as error:
        raise ValueError(f"cannot import {path}: {error}") from None


def _export(search: Search, path: Path | None) -> str | None:
    if path is None or search.kept is None:
        return None
    with replacing(str(path)) as file:
        file.write(kept.encode(search.kept))
    return str(path)


def _figures(search: Search, allowance: Allowance) -> dict[str, Any]:
    problem = search.problem
    return {
        "shape": problem.left.shape,
        "nnz": problem.left.nnz,
        "dtype": problem.dtype.name,
        "columns": problem.width,
        "sparse_operand": problem.right is not None,
        "device": problem.device,
        "hardware": describe_hardware(problem.device),
        "baseline": search.baseline,
        "strategy": search.strategy,
        "gain": search.gain,
        "kept": search.kept and _describe_kept(problem.key, search.kept),
        "replies": search.replies,
        "trials": [trial.to_dict() for trial in search.trials],
        "input_tokens": allowance.input_tokens,
        "output_tokens": allowance.output_tokens,
        "tokens_estimated": allowance.estimated,
        "seconds": search.seconds,
        "ended": search.ended,
        "reason": search.ending,
    }


def _describe_kept(key: str, entry: kept.Kept) -> dict[str, Any]:
    design = entry.design
    named = {"key": key, "strategy": design.title, "idea": design.idea}
    return named | {"gain": entry.gain, "origin": dict(entry.origin), "file": str(kept.path_of(key))}


def _print_report(figures: dict[str, Any], search: Search, allowance: Allowance) -> None:
    print_fields({"matrix": f"{figures['file']}, {figures['nnz']:,} entries", "hardware": figures["hardware"]})
    if search.trials:
        table = Table("round", "design", "verdict", box=box.SIMPLE_HEAD, pad_edge=False)
        for trial in search.trials:
            table.add_row(str(trial.round), trial.name, trial.verdict())
        console().print(table)
    held = figures["kept"]
    fields = {
        "start": search.baseline,
        "winner": search.strategy and f"{search.strategy}, {search.gain:.2f}x the start",
        "kept": f"{held['strategy']}, {held['gain']:.2f}x tune's own, in {held['file']}" if held else "nothing",
        "exported": figures["exported"],
        "tokens": figures["llm"] and allowance.describe_tokens(),
        "ended": f"after {describe_seconds(search.seconds)}: {one_line(search.ending, 600)}",
    }
    print_fields({name: text for name, text in fields.items() if text})


def _list_designs(forget: str | None, as_json: bool) -> None:
    if forget is not None and not kept.forget(forget):
        raise ValueError(f"no design has the key {forget}; --list shows the keys")
    designs = [_describe_kept(key, entry) for key, entry in kept.listing().items()]
    if as_json:
        print_json({"folder": str(kept.data_folder()), "designs": designs})
        return
    print_fields({"folder": str(kept.data_folder()), "designs": str(len(designs))})
    for design in designs:
        origin = (one_line(str(design["origin"].get(field, "unknown")), 80) for field in ("llm", "date"))
        print(f"{design['key']}  {design['strategy']}, {design['gain']:.2f}x tune's own, by {', '.join(origin)}")
