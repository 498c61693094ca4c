"""The results of a run as a Markdown table, with their targets."""

import itertools
from collections.abc import Iterator

from benchmarks.results import Result, Target, ratio

COLUMNS = ("work", "ours, ms", "method", "fastest peer, ms", "speed-up", "ours / copy", "target")


def markdown(results: list[Result], machine: dict[str, str], notes: dict[str, list[str]]) -> str:
    lines = ["; ".join(f"{name}: {value}" for name, value in machine.items()) + ".", ""]
    lines += [line(*COLUMNS, "met"), line(*["---"] * (len(COLUMNS) + 1))]
    for group, members in itertools.groupby(results, key=lambda result: result.group):
        if group is None:
            lines += [result_line(result, result.name, result.targets) for result in members]
        else:
            lines += worst_lines(list(members))
    lines += [
        "",
        "Medians of warm runs; docs/benchmarks.md has the method.",
    ]
    lines += [f"- {text}{listing(rows)}." for text, rows in notes.items()]
    lines += [f"- FAILED, {result.name}: {error}." for result in results for error in result.errors]
    return "\n".join(lines)


def worst_lines(group: list[Result]) -> Iterator[str]:
    """One line for each target of the group, from the result that does worst on it."""
    if failed := [result for result in group if result.errors or not result.targets]:
        yield result_line(failed[0], failed[0].name, [])
    judged = [result for result in group if result.targets]
    for targets in zip(*(result.targets for result in judged), strict=True):
        target, result = min(zip(targets, judged, strict=True), key=lambda pair: margin(pair[0]))
        met = sum(bool(one.met) for one in targets)
        label = f"{result.name} (worst of a sweep; {met} of {len(group)} meet it)"
        yield result_line(result, label, [target])


def margin(target: Target) -> float:
    if target.value is None:
        return 0  # Worse than any success, better than any miss.
    return (target.value - target.limit) * (1 if target.relation in "≥>" else -1)


def result_line(result: Result, label: str, targets: list[Target]) -> str:
    peer = result.fastest_peer()
    return line(
        label,
        number(result.ours_ms),
        result.method or "",
        f"{number(result.peers_ms[peer])} ({peer})" if peer else "",
        number(result.speed_up()),
        number(ratio(result.ours_ms, result.copy_ms)),
        "; ".join(
            f"{target.quantity} {target.relation} {target.limit:g}: {number(target.value) or '?'}"
            for target in targets
        ),
        verdict(result, targets),
    )


def verdict(result: Result, targets: list[Target]) -> str:
    if result.errors:
        return "**FAILED**"
    if any(target.met is False for target in targets):
        return "**no**"
    if not targets:
        return ""
    return "yes" if all(target.met for target in targets) else "not measured"


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:#.3g}" if value < 99.5 else f"{value:.0f}"


def listing(rows: list[str]) -> str:
    if not rows:
        return ""
    return f": {', '.join(rows[:3])}" + (f" and {len(rows) - 3} more" if len(rows) > 3 else "")


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
