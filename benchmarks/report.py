"""Makes docs/performance.md and its chart from the results file."""

from collections import Counter
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from .case import UNTUNED
from .node_suite import share_replayed

HERE = Path(__file__).parent
RESULTS = HERE / "results.json"
DOCS = HERE.parent / "docs"
Result = dict[str, Any]


def _time(microseconds: float) -> str:
    return f"{microseconds:,.1f}" if microseconds < 100 else f"{microseconds:,.0f}"


def _ratio(case: Result, peer: str) -> float:
    return float(case["runners"][peer]["queued_us"] / case["runners"]["zerobind"]["queued_us"])


def _verdicts(case: Result) -> str:
    def verdict(figure: str, target: str, is_met: bool) -> str:
        return f"{figure} (target {target}{'' if is_met else ', **missed**'})"

    parts = [
        verdict(f"{_ratio(case, peer):.2f}x {peer}", f"{target:g}x", _ratio(case, peer) >= target)
        for peer, target in case["targets"].items()
    ]
    for name, base, allowed in case.get("allowances", []):
        extra = case["runners"][name]["queued_us"] - case["runners"][base]["queued_us"]
        parts.append(verdict(f"{name} {extra:+.1f} µs on {base}", f"{allowed:+g}", extra <= allowed))
    return "; ".join(parts)


def _times(runner: Result | None) -> str:
    return " / ".join(_time(runner[mode]) for mode in ("queued_us", "waited_us") if runner and mode in runner)


def summarise(case: Result) -> str:
    runners = ", ".join(f"{name} {_times(runner)}" for name, runner in case["runners"].items())
    return f"{case['title']}: {_verdicts(case)}\n    {runners}"


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _time_tables(cases: list[Result]) -> str:
    sections = []
    for group in dict.fromkeys(case["group"] for case in cases):
        members = [case for case in cases if case["group"] == group]
        runners = list(dict.fromkeys(name for case in members for name in case["runners"]))
        rows = [
            [case["title"], *(_times(case["runners"].get(name)) for name in runners), _verdicts(case)]
            for case in members
        ]
        sections.append(f"### {group}\n\n{_table(['Workload', *runners, 'Speed-up, queued'], rows)}")
    return "\n\n".join(sections)


def _resource_table(cases: list[Result]) -> str:
    rows = []
    for case in cases:
        if "trace" in case:
            ours, theirs = (case["runners"][name]["gpu_mib"] for name in ("zerobind", "IOBinding"))
            counts = [str(case["trace"][key]) for key in ("host_copies", "host_waits", "mallocs")]
            rows.append([case["title"], f"{ours:,}", f"{ours / theirs:.2f}x", *counts])
    return _table(["Workload", "GPU memory, MiB", "Against IOBinding", "Host copies", "Host waits", "Mallocs"], rows)


def _draw_chart(cases: list[Result], card: str) -> None:
    peers = {"NumPy": "#c9ced6", "IOBinding": "#8d96a5", "ORT graph": "#525c6b", "zerobind": "#1f9d55"}
    figure = Figure(figsize=(8, 0.85 * len(cases) + 1), layout="constrained")
    axes = figure.subplots()
    for slot, (peer, colour) in enumerate(peers.items()):
        rows = [(row, case) for row, case in enumerate(cases) if peer in case["runners"]]
        speeds = [_ratio(case, "IOBinding") / _ratio(case, peer) for _, case in rows]
        bars = axes.barh([row + (slot - 1.5) / 5 for row, _ in rows], speeds, 0.19, color=colour, label=peer)
        axes.bar_label(bars, [f" {_time(case['runners'][peer]['queued_us'])} µs" for _, case in rows], fontsize=8)
    axes.set_yticks(range(len(cases)), [case["title"] for case in cases])
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.set_xlabel(f"Calls per second, relative to IOBinding ({card})")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(peers), frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "zerobind"}):
        figure.savefig(DOCS / "performance.svg", metadata={"Date": None})


def write(results: Result) -> None:
    cases = list(results["cases"].values())
    _draw_chart([case for case in cases if "NumPy" in case["runners"]], results["machine"]["card"])
    template = (HERE / "performance_template.md").read_text()
    nodes: Counter[str] = Counter(results["node_suite"])
    gains = [_ratio(case, "fuse=False") for case in cases if case["group"] == UNTUNED]
    page = template.format(
        times=_time_tables(cases),
        untuned=f"{geometric_mean(gains):.2f}x (target 1.5x), and the median {median(gains):.2f}x",
        resources=_resource_table(cases),
        nodes=_table(["Cases", "Outcome"], [[str(count), outcome] for outcome, count in nodes.most_common()]),
        share_replayed=f"{share_replayed(nodes):.1%}",
        **results["machine"],
    )
    (DOCS / "performance.md").write_text(page)
