"""The report's tables for the spmv and spmm results."""

import statistics
from collections.abc import Iterator, Sequence

from benchmarks import figures
from benchmarks.figures import Case, Result
from benchmarks.report.markdown import (
    MISSING,
    count,
    device_name,
    duration,
    fastest_of,
    folded,
    hardware,
    paragraphs,
    ratio,
    setting,
    table,
    verdict,
)

# The geometric mean that each suite should reach, for the products that a command measures by default.
TARGETS = {
    ("cpu", "SpMV float32"): {"real": 2.0, "large": 2.0},
    ("cpu", "SpMV float64"): {"real": 2.0, "large": 2.0},
    ("cpu", "SpMM float32, 32 columns"): {"real": 1.4, "large": 1.4},
    ("cpu", "SpMM float32, 128 columns"): {"real": 1.4, "large": 1.4},
    ("cuda", "SpMV float32"): {"real": 1.6, "large": 1.4},
    ("cuda", "SpMV float64"): {"real": 1.6, "large": 1.4},
    ("cuda", "SpMM float32, 16 columns"): {"real": 2.3, "large": 2.3},
    ("cuda", "SpMM float32, 128 columns"): {"real": 2.3, "large": 2.3},
}
LEAST_WORST_CASE = 0.9
LEAST_GPU_STENCIL = 2.2  # of SpMV on the matrix that has the size of atmosmodl
SPARSEDITTO, GPU_GOAL = 2.79, 3.0
MAX_TUNED_BYTES = 1.5


def headline(results: Sequence[Result]) -> str:
    parts = []
    for title, runs in figures.group(results, lambda run: f"**{hardware(run)}**, over {peers_of(run)}:").items():
        header = ["Product", "Suite", "Matrices", "Tuned", "Worst case", "Target", "Untuned"]
        header += [f"Worst is {LEAST_WORST_CASE}x or more", "Median share of limit"]
        if rows := [row for run in runs for row in _headline_rows(run)]:
            parts += [title, table(header, rows), " ".join(_stencil_lines(runs))]
    return paragraphs(parts)


def one_figure(results: Sequence[Result]) -> str:
    """The GPU's SpMV, SpMM and SpGEMM, each with the same weight. Nothing unless all three were measured."""
    products = {"spmv": ("SpMV", "tuned"), "spmm": ("SpMM", "tuned"), "spgemm": ("SpGEMM, first product", "first")}
    rows, means = [], {}
    for result in results:
        if result["device"] == "cuda" and result["table"] in products:
            title, ours = products[result["table"]]
            if found := figures.summarize_cases([case for case in result["cases"] if "contenders" in case], ours):
                means[result["table"]] = (title, found.mean)
                rows.append([title, hardware(result), found.count, ratio(found.mean)])
    if len(means) < len(products):
        return ""
    overall = figures.summarize(list(means.values())).mean
    rows.append(["**All three**", "", sum(row[2] for row in rows), f"**{ratio(overall)}**"])
    rows.append(["SparseDitto, on its own matrices", "NVIDIA H200", MISSING, ratio(SPARSEDITTO)])
    goal = f"Our goal is {GPU_GOAL:g}x, {verdict(overall >= GPU_GOAL)}."
    return paragraphs([table(["Product", "Hardware", "Cases", "Over cuSPARSE"], rows), goal])


def _stencil_lines(runs: Sequence[Result]) -> Iterator[str]:
    for run in runs:
        for case in run["cases"] if (run["device"], run["table"]) == ("cuda", "spmv") else ():
            if case["matrix"] == "stencil7" and (speedup := figures.speedup(case)):
                outcome = (
                    f"{ratio(speedup)}; the target is {LEAST_GPU_STENCIL}x, {verdict(speedup >= LEAST_GPU_STENCIL)}"
                )
                yield f"{figures.product_name(case)} on the stencil of atmosmodl's size: {outcome}."


def per_matrix(results: Sequence[Result]) -> str:
    parts = []
    for result in results:
        for product, cases in figures.group(result["cases"], figures.product_name).items():
            timed = [case for case in cases if figures.speedup(case)]
            if timed:
                parts += [
                    f"### {product}, on the {device_name(result)}",
                    setting(result),
                    _table_of([_speed_row(result, case) for case in timed]),
                    folded("Preparation and memory", _table_of([_preparation_row(case) for case in timed])),
                ]
    return paragraphs(parts)


def tuned_bytes(results: Sequence[Result]) -> str:
    rows = []
    for result in results:
        sizes = [(case["tuned_bytes"] / case["csr_bytes"], case) for case in result["cases"] if "tuned_bytes" in case]
        if sizes:
            mean = figures.summarize([(case["matrix"], size) for size, case in sizes]).mean
            size, case = max(sizes, key=lambda pair: pair[0])
            largest = f"{ratio(size)} ({case['matrix']}, {figures.product_name(case)})"
            target = f"{MAX_TUNED_BYTES}x, {verdict(size <= MAX_TUNED_BYTES)}"
            rows.append([hardware(result), figures.product_name(case).split()[0], ratio(mean), largest, target])
    return table(["Hardware", "Product", "Tuned bytes over CSR's", "Largest", "Target"], rows)


def peers_of(result: Result) -> str:
    if result["device"] == "cuda":
        return "cuSPARSE on CSR"
    return "the best of MKL and SciPy" if "MKL" in result["machine"]["versions"] else "SciPy alone (MKL was absent)"


def _headline_rows(result: Result) -> Iterator[list[str]]:
    for product, of_product in figures.group(result["cases"], figures.product_name).items():
        for suite, cases in figures.group(of_product, lambda case: case["suite"]).items():
            tuned, untuned = figures.summarize_cases(cases), figures.summarize_cases(cases, "untuned")
            if tuned is None:
                continue
            complete = tuned.count == len(cases)
            target = TARGETS.get((result["device"], product), {}).get(suite)
            bandwidth = result["machine"]["bandwidth"]
            shares = [figures.bandwidth_share(case, bandwidth) for case in cases if figures.speedup(case)]
            yield [
                product,
                suite,
                str(tuned.count) if complete else f"{tuned.count} of {len(cases)}",
                f"**{ratio(tuned.mean)}**",
                f"{ratio(tuned.worst)} ({tuned.worst_name})",
                f"{target}x, {verdict(complete and tuned.mean >= target)}" if target else MISSING,
                ratio(untuned and untuned.mean),
                verdict(tuned.worst >= LEAST_WORST_CASE) if target else MISSING,
                f"{statistics.median(shares):.0%}",
            ]


def _speed_row(result: Result, case: Case) -> dict[str, str]:
    contenders, peer = case["contenders"], figures.fastest(case)
    row = {
        "Matrix": case["matrix"] + (" (L2)" if figures.fits_in_cache(case, result["machine"]) else ""),
        "Entries": count(case["nnz"]),
        "Strategy": f"`{case['strategy']}`",
        "Tuned": duration(figures.seconds(case, "tuned")),
        "Fastest peer": fastest_of(case),
        "Ratio": f"**{ratio(figures.speedup(case))}**",
        "Untuned": ratio(figures.speedup(case, "untuned")),
        "Of limit": f"{figures.bandwidth_share(case, result['machine']['bandwidth']):.0%}",
    }
    if result["device"] == "cuda":
        row["Wall, tuned / peer"] = " / ".join(duration(contenders[name]["wall_seconds"]) for name in ("tuned", peer))
        others = [(name, c["seconds"]) for name, c in contenders.items() if c["role"] == "other" and "seconds" in c]
        tuned = figures.seconds(case, "tuned")
        row["Over other formats"] = ", ".join(f"{ratio(time / tuned)} ({name})" for name, time in others) or MISSING
    return row


def _preparation_row(case: Case) -> dict[str, str]:
    peer = figures.fastest(case)
    return {
        "Matrix": case["matrix"],
        "Tuning": duration(case["contenders"]["tuned"]["prepare_seconds"]) + " (remembered)" * case["remembered"],
        "Winner's preparation": duration(case["packing_seconds"]),
        "Payback over untuned": count(figures.payback(case, "tuned", figures.unprepared(case, "ours"))),
        "Payback over peer": count(figures.payback(case, "tuned", peer)),
        "Peer's preparation": duration(case["contenders"][peer]["prepare_seconds"]),
        "Peer's payback": count(figures.payback(case, peer, figures.unprepared(case, "peer"))),
        "Bytes over CSR's": ratio(case["tuned_bytes"] / case["csr_bytes"]),
    }


def _table_of(rows: list[dict[str, str]]) -> str:
    return table(list(rows[0]), [list(row.values()) for row in rows])
