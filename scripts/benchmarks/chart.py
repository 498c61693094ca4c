"""The manual's chart: for each operation, our time on the GPU beside its fastest peer's."""

from html import escape

from benchmarks.results import Result
from benchmarks.table import number

# A row's name, with the operation and the work as the chart gives them.
CHART_ROWS = {
    "convolve gpu 512x512x512 gaussian:2": ("convolve", "512³, gaussian:2"),
    "fft-filter gpu 8192x8192 lowpass": ("fft-filter", "8192², low-pass"),
    "camera lmax u16 cube radius 3": ("lmax", "512³, radius 3"),
    "ivote3 gpu 512x512x512 radius 7": ("ivote3", "512³, radius 7"),
    "sift gpu 1920x1080, 7500 features": ("sift", "1080p, 7,500 features"),
    "biascorrect gpu 169x210x186": ("biascorrect", "a 1 mm head"),
}
# In pixels.
WIDTH, MARGIN, TITLE_HEIGHT, PAIR_HEIGHT = 740, 16, 62, 50
BAR_LEFT, BAR_LENGTH, BAR_HEIGHT, BAR_PITCH = 180, 300, 16, 18
BLUE, GREY = "#0b62c4", "#a9b1ba"


class IncompleteChartError(Exception):
    """A row has no times that can be shown; the text names it."""


def svg(results: list[Result], gpu: str) -> str:
    by_name = {result.name: result for result in results}
    height = TITLE_HEIGHT + PAIR_HEIGHT * len(CHART_ROWS)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">',
        # Its own background keeps the text legible on a dark page.
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        text(MARGIN, 24, f"Time on one {gpu}, with the data on the device", bold=True),
        text(MARGIN, 42, "Shorter is faster. Each pair of bars has its own scale."),
    ]
    for index, (name, (operation, work)) in enumerate(CHART_ROWS.items()):
        top = TITLE_HEIGHT + PAIR_HEIGHT * index
        parts.append(text(MARGIN, top + 13, operation, bold=True))
        parts.append(text(MARGIN, top + 13 + BAR_PITCH, work))
        parts += pair_of_bars(by_name.get(name, Result(name)), top)
    return "\n".join([*parts, "</svg>\n"])


def pair_of_bars(result: Result, top: int) -> list[str]:
    peer = result.fastest_peer()
    if result.errors or result.ours_ms is None or peer is None:
        raise IncompleteChartError(f"'{result.name}' failed, was skipped or had no peer")
    ours_ms, peer_ms = result.ours_ms, result.peers_ms[peer]
    longest = max(ours_ms, peer_ms)
    return [
        bar(top, ours_ms / longest, BLUE, f"{number(ours_ms)} ms, gpuimg"),
        bar(top + BAR_PITCH, peer_ms / longest, GREY, f"{number(peer_ms)} ms, {peer}"),
    ]


def bar(top: int, share: float, colour: str, label: str) -> str:
    length = round(BAR_LENGTH * share)
    box = f'<rect x="{BAR_LEFT}" y="{top}" width="{length}" height="{BAR_HEIGHT}" fill="{colour}"/>'
    return box + text(BAR_LEFT + length + 6, top + 13, label)


def text(x: int, y: int, words: str, bold: bool = False) -> str:
    weight = ' font-weight="bold"' if bold else ""
    return f'<text x="{x}" y="{y}"{weight}>{escape(words)}</text>'
