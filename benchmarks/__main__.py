"""Time zerobind beside its peers, and write the results, docs/performance.md and its chart."""

import argparse
import json
import subprocess
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import pynvml

from . import harness, models, node_suite, report
from .worker import all_cases


def describe_machine(commit: str | None) -> dict[str, str]:
    return {
        "card": pynvml.nvmlDeviceGetName(harness.gpu()),
        "driver": pynvml.nvmlSystemGetDriverVersion(),
        "onnxruntime": version("onnxruntime-gpu"),
        "torch": version("torch"),
        "weights": "seeded random" if (models.EXPORTS / "seeded").exists() else "real",
        "commit": commit or subprocess.check_output(["git", "describe", "--always", "--dirty"], text=True).strip(),
    }


def main() -> None:
    cases = all_cases()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"only print these, out of: {' '.join(cases)}")
    parser.add_argument("--results", type=Path, default=report.RESULTS, help="the results file")
    parser.add_argument("--commit", help="for a copy of the source that has no git history")
    parser.add_argument("--report-only", action="store_true", help="make the page from the results file")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"no such case: {', '.join(unknown)}")
    if not arguments.report_only:
        try:
            machine = describe_machine(arguments.commit)
        except pynvml.NVMLError as error:
            parser.exit(1, f"The benchmark needs an NVIDIA GPU: {error}\n")
        measured = {}
        for name in arguments.cases or cases:
            measured[name] = harness.measure(cases[name])
            print(report.summarise(measured[name]), flush=True)
        if arguments.cases:
            return
        results = {"machine": machine, "cases": measured, "node_suite": Counter(node_suite.run_suite("cuda").values())}
        arguments.results.write_text(json.dumps(results, indent=1) + "\n")
    report.write(json.loads(arguments.results.read_text()))


if __name__ == "__main__":
    main()
