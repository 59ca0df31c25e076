"""Prints each benchmark as a Markdown table."""

import argparse
import compileall
from pathlib import Path

import clusterbook
from benchmarks import batches, boot, chart, features, growth, limits, roll_call, shapes, waiters

OTHERS = {
    "gathering": roll_call.gathering_rows,
    "life": roll_call.life_rows,
    "start": roll_call.start_rows,
    "waiters": waiters.rows,
    "features": features.rows,
    "shapes": shapes.rows,
    "batches": batches.rows,
    "growth": growth.rows,
    "limits": limits.rows,
}


def show(title: str, rows: list[list[str]]) -> None:
    header, *body = rows
    print(
        f"\n## {title}\n",
        *(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body)),
        sep="\n",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks")
    parser.add_argument("--only", action="append", choices=["boot", *OTHERS])
    parser.add_argument("--runs", type=int, default=5, help="of each boot case, whose median counts")
    parser.add_argument("--seconds", type=int, default=1, help="of each run")
    parser.add_argument("--chart", type=Path, help="write the boot fetch's chart here, as SVG")
    arguments = parser.parse_args()
    compileall.compile_dir(Path(clusterbook.__file__).parent, quiet=1)  # As installing it would.
    for name in arguments.only or ["boot", *OTHERS]:
        if name != "boot":
            show(name, OTHERS[name]())
            continue
        rates = boot.measure(arguments.runs, arguments.seconds)
        show(name, boot.rows(rates))
        if arguments.chart:
            arguments.chart.write_text(chart.svg(rates))


main()
