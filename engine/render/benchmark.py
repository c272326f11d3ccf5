"""A benchmark's report for the terminal."""

from typing import Any

from rich.console import Group

from .table import new_table, plain

PHOTO = "A folder's photo"


def benchmark_table(report: dict[str, Any]) -> Group:
    ours, others = report["sides"]["jevlens"], {n: side for n, side in report["sides"].items() if n != "jevlens"}
    rate = report["multiply_rate"]  # None on llama.cpp, as is memory
    table = new_table("Best time (spread)", "jevlens", "of multiply rate" if rate else "tokens")
    for name in others:
        table.add_column(name)
        table.add_column("we are")
    for case, figures in _cases(ours).items():
        row = [case, _time(figures)]
        row.append(f"{figures['share_of_multiply_rate']:.0%}" if rate else f"{figures['tokens_computed']:,}")
        for side in others.values():
            theirs = _cases(side)[case]
            row += [_time(theirs), f"{theirs['best_s'] / figures['best_s']:.2f}x as fast"]
        table.add_row(*row)
    if ours["peak_bytes"]:
        memory = ["Peak memory", f"{ours['peak_bytes'] / 1e9:.2f} GB", ""]
        for side in others.values():
            memory += [f"{side['peak_bytes'] / 1e9:.2f} GB", f"{ours['peak_bytes'] / side['peak_bytes']:.2f} of it"]
        table.add_row(*memory)

    size, seen = ("x".join(map(str, report["picture"][key])) for key in ("size", "seen_at"))
    stages = ", ".join(f"{stage.removesuffix('_s')} {seconds:.2f} s" for stage, seconds in ours["stages"].items())
    above = [
        f"{report['model']} on {report['device']} in {report['dtype']}, {report['weights']} weights",
        f"{report['machine']}; multiplies at {rate / 1e9:,.0f} GFLOP/s" if rate else report["machine"],
        f"A {size} picture seen at {seen}, questions: {report['questions']:,}, rounds: {report['rounds']}",
    ]
    below = [f"New picture by stage: {stages}"]
    if "photo" in ours:
        below.append(f"{PHOTO}: a 12-megapixel JPEG at 256 image tokens with 3 questions, decoding included")
    below += _at_their_best(report.get("best_dtypes", {}))
    below += [
        f"The answers of {name} are within {side['largest_difference']:.6f} of ours" for name, side in others.items()
    ]
    return Group(*map(plain, above), "", table, "", *map(plain, [*below, *report["notes"]]))


def _cases(side: dict[str, Any]) -> dict[str, Any]:
    return side["cases"] | ({PHOTO: side["photo"]} if "photo" in side else {})


def _at_their_best(best: dict[str, Any]) -> list[str]:
    lines = []
    for name in [name for name in best if name != "jevlens"]:
        ours, theirs = (min(best[side]["seconds"].values()) for side in ("jevlens", name))
        lines.append(
            f"A new picture, each in its best dtype: {name} {theirs:.2f} s in {best[name]['dtype']}, and "
            f"jevlens {ours:.2f} s in {best['jevlens']['dtype']}, or {theirs / ours:.2f} times sooner"
        )
    return lines


def _time(figures: dict[str, Any]) -> str:
    return f"{figures['best_s']:.2f} s (+{figures['spread']:.0%})"
