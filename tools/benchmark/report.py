"""The results as Markdown tables and as a chart."""

from .measure import Result
from .plan import COMPARED, TARGETS

Results = dict[tuple[str, str], Result]


def servers(results: Results) -> list[str]:
    lines = ["| server | tracer | requests a second | kept | 99th percentile | own CPU a call | events lost |", "|---|---|--:|--:|--:|--:|--:|"]
    for (workload, tracer), result in results.items():
        untraced = results.get((workload, "untraced"), result).load
        if result.load and untraced:
            rate = result.load.requests_a_second
            cpu = f"{result.own_cpu_seconds / result.calls * 1e9:,.0f} ns" if result.calls and tracer == "sysbeam" else ""
            figures = f"{rate:,.0f} | {rate / untraced.requests_a_second:.0%} | {result.load.p99_milliseconds:.2f} ms"
            lines.append(f"| {workload} | {tracer} | {figures} | {cpu} | {result.lost} |")
    return lines


def calls(results: Results) -> list[str]:
    rows = (f"| {tracer} | {it.nanoseconds_a_call:.0f} ns |" for (_, tracer), it in results.items() if it.nanoseconds_a_call)
    return ["| tracer | one call |", "|---|--:|", *rows]


def measurements(results: Results) -> list[str]:
    lines = ["| workload | tracer | workload's time | total time | peak memory | events lost |", "|---|---|--:|--:|--:|--:|"]
    for (workload, tracer), result in results.items():
        if result.load or result.nanoseconds_a_call:
            continue
        times = f"{result.workload_seconds:.3f} s | {result.total_seconds:.3f} s"
        lines.append(f"| {workload} | {tracer} | {times} | {result.peak_mebibytes:.0f} MiB | {result.lost} |")
    return lines


def ratios(results: Results) -> list[str]:
    lines = ["| workload | comparison | measured | target | |", "|---|---|--:|--:|---|"]
    for target in TARGETS:
        pair = [results.get((target.workload, tracer)) for tracer in (target.tracer, target.other)]
        times = [result.workload_seconds if target.by_workload_time else result.total_seconds for result in pair if result]
        if len(times) < 2:
            continue
        ratio = times[1] / times[0] if target.is_faster else times[0] / times[1]
        holds = ratio >= target.bound if target.is_faster else ratio <= target.bound
        comparison = f"{target.tracer} {'faster than' if target.is_faster else 'as long as'} {target.other}"
        comparison += ", workload's time" if target.by_workload_time else ""
        bound = f"{'≥' if target.is_faster else '≤'} {target.bound:g}×"
        lines.append(f"| {target.workload} | {comparison} | {ratio:.2f}× | {bound} | {'met' if holds else 'missed'} |")
    return lines


def chart(results: Results) -> str:
    """Bars of total time, each workload to its own scale."""
    left, width, row = 130, 480, 20
    shapes: list[str] = []
    top = 10
    for workload in dict.fromkeys(workload for workload, _ in results):
        times = {tracer: results[workload, tracer].total_seconds for tracer in COMPARED if (workload, tracer) in results}
        if not times or any(results[workload, it].load or results[workload, it].nanoseconds_a_call for it in times):
            continue
        shapes.append(f'<text x="10" y="{top + 14}" font-weight="bold">{workload}</text>')
        for tracer, seconds in times.items():
            top += row
            length = max(1.0, seconds / max(times.values()) * width)
            color = "#1f77b4" if tracer == "sysbeam" else "#b0b0b0"
            shapes.append(f'<text x="{left - 8}" y="{top + 13}" text-anchor="end">{tracer}</text>')
            shapes.append(f'<rect x="{left}" y="{top + 2}" width="{length:.1f}" height="{row - 5}" fill="{color}"/>')
            shapes.append(f'<text x="{left + length + 6:.1f}" y="{top + 13}">{seconds:.3f} s</text>')
        top += row + 10
    size = f'width="{left + width + 80}" height="{top}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>", ""])
