"""From moving a control to the repaint, in Chromium, beside a matplotlib figure redrawn in `interactive_output`.

python benchmarks/widgets.py [WIDGET ...]

Every control of every widget is moved, and a widget counts with the median of its slowest control. The peer is moved
just before it, so that both meet the same load. Then come a fast drag, and the kernel's memory over 1,000 moves.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import nbformat
import psutil
from playwright.sync_api import Locator

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from tests.support.lab import OpenNotebook, course_copy, open_lab
from whygrad._exhibits import render
from whygrad.lessons import catalogue

START = (sys.executable, "-m", "whygrad", "start", ".")
MOVES = 10
DRAGGED = "two_paths"
CONTROLS = ".widget-slider, .widget-hslider, .widget-toggle-buttons, .widget-checkbox, input[type=range]"
SETUP = "import os, torch, ipywidgets, matplotlib.pyplot as plt\nfrom whygrad import *\nprint(os.getpid())"
# As large as a widget's picture, and as simple as the simplest: softmax, backward, and two bar charts.
PEER = """
def draw(logit):
    logits = torch.tensor([logit, 3.0, -2.0, 1.0], requires_grad=True)
    probs = logits.softmax(0)
    (-probs[3].log()).backward()
    for axes, values in zip(plt.subplots(1, 2, figsize=(7.6, 2.6), layout="constrained")[1], (probs, logits.grad)):
        axes.bar_label(axes.bar(range(4), values.detach()), fmt="%.2f")
        axes.set(title="Softmax and its gradient", xlabel="class", ylabel="value", ylim=(-1, 1))
    plt.show()
slider = ipywidgets.FloatSlider(0, min=-5, max=5)
ipywidgets.VBox([slider, ipywidgets.interactive_output(draw, dict(logit=slider))])
"""
OTHERS = {
    "graph": "def f(x):\n    norm = x.logsumexp(0)\n    return (x - norm).sum()\n"
    "graph(f, x=torch.tensor([1.0, 2.0], requires_grad=True))",
    "jacobian": "jacobian(lambda x: x - x.logsumexp(0), torch.tensor([1.0, 2.0, 0.5, -1.0]))",
}
_MOVE_AND_TIME = (Path(__file__).parent / "move_and_time.js").read_text(encoding="utf-8")


def moves(control: Locator, count: int) -> list[dict[str, float]]:
    control.scroll_into_view_if_needed()
    return control.evaluate(_MOVE_AND_TIME, count)


def median_ms(control: Locator) -> tuple[float, bool]:
    """And whether the picture was always there and kept its height. Moves that change nothing are left out."""
    found = moves(control, MOVES + 2)[2:]
    steady = len({move["height"] for move in found}) <= 1 and not any(move["blank"] for move in found)
    return statistics.median([move["ms"] for move in found] or [0]), steady


def compare(name: str, output: Locator, peer: Locator) -> None:
    peer_ms, _ = median_ms(peer)
    controls = output.locator("input[type=number]").first if name == "jacobian" else output.locator(CONTROLS)
    times, steady = zip(*map(median_ms, controls.all()), strict=True)
    print(f"{name:28}{max(times):6.0f} ms{peer_ms:6.0f} ms{peer_ms / max(times):7.1f} x  {'steady' * all(steady)}")


def drag(notebook: OpenNotebook, output: Locator) -> None:
    page, explorer = notebook.page, catalogue.find("widgets", DRAGGED)[1]
    output.locator(".wg-reset").click()
    track, handle = (output.locator(part).first.bounding_box() for part in (".noUi-base", ".noUi-handle"))
    assert track and handle
    middle = handle["y"] + handle["height"] / 2
    page.mouse.move(handle["x"] + handle["width"] / 2, middle)
    page.mouse.down()
    for end in (0, 1) * 5:
        page.mouse.move(track["x"] + end * (track["width"] + 20) - 10, middle, steps=30)
    page.mouse.up()
    released = time.perf_counter()
    name, slider = next(iter(explorer.controls.items()))
    last = render(explorer, **explorer.start() | {name: slider.high}).alt
    output.locator(f"svg[aria-label={json.dumps(last)}]").wait_for()
    waited = time.perf_counter() - released
    notebook.wait_until_idle()
    stays = output.locator("svg").get_attribute("aria-label") == last
    print(f"300 moves in one drag: the last value shows {waited * 1000:.0f} ms after release, and stays: {stays}")


def watch_memory(kernel: psutil.Process, control: Locator) -> None:
    moves(control, 100)
    before = kernel.memory_info().rss
    moves(control, 1000)
    after = kernel.memory_info().rss
    print(f"1,000 moves: the kernel goes from {before / 1e6:.1f} MB to {after / 1e6:.1f} MB")


def main() -> None:
    sources = {entry.name: f'explore("{entry.name}")' for _, entry in catalogue.everything("widgets")} | OTHERS
    sources = {name: source for name, source in sources.items() if name in (sys.argv[1:] or sources) or name == DRAGGED}
    cells = [nbformat.v4.new_code_cell(source) for source in (SETUP, PEER, *sources.values())]
    with course_copy(()) as course, open_lab(course, START) as lab:
        kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernelspec}), course / "all.ipynb")
        with lab.notebook("all.ipynb") as notebook:
            notebook.run_all()
            process_id, peer, *outputs = notebook.page.locator(".jp-Cell-outputArea").all()
            shown = dict(zip(sources, outputs, strict=True))
            print(f"{'':28}{'widget':>9}{'peer':>9}{'ratio':>9}")
            for name, output in shown.items():
                compare(name, output, peer.locator(CONTROLS))
            drag(notebook, shown[DRAGGED])
            watch_memory(psutil.Process(int(process_id.inner_text())), shown[DRAGGED].locator(CONTROLS).first)


if __name__ == "__main__":
    main()
