"""The report, in a real browser: Chromium on the PATH, or the program in CHROMIUM."""

import csv
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, sync_playwright

HOSTILE = [
    "<script>document.title='ran'</script>",
    "<img src=pixel.png onerror=\"document.title='ran'\">",
    "</div></td></table><h1>&amp;",
    '\'" style="color:red',
    "w" * 3000,
]


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "install Chromium, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def graphmill(*arguments: object) -> str:
    return subprocess.check_output([os.environ["GRAPHMILL"], *map(str, arguments)], text=True)


def show(browser: Browser, graph: Path) -> Page:
    """Opens the graph's report, which must load nothing else, log nothing, and fit its window."""
    report = graph.with_name("report.html")
    graphmill("report", graph, "-o", report)
    page = browser.new_page(viewport={"width": 1200, "height": 900})
    events: list[str] = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(report.as_uri())
    assert events == [report.as_uri()]
    assert page.locator("section").count() == 6
    too_wide = "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth).length"
    assert page.locator("html, section").evaluate_all(too_wide) == 0
    assert "NaN" not in page.content()
    return page


def test_ids_and_file_names_stay_text(browser: Browser, tmp_path: Path) -> None:
    source, graph = tmp_path / "<i>edges&lt;.csv", tmp_path / "<b onclick=x>graph"
    with source.open("w", newline="") as file:
        edges = [(hub, f"n{leaf}", 1) for at, hub in enumerate(HOSTILE) for leaf in range(9 - at)]
        csv.writer(file).writerows([("src", "dst", "weight"), *edges, ("a", "b", "<u>heavy")])
    graphmill("build", source, "-o", graph, "--parts", 2, "--bad-rows", "skip")

    page = show(browser, graph)
    assert page.locator("#hubs .name").all_text_contents() == HOSTILE
    file_name, cause = page.locator("#rows .name").all_text_contents()
    assert file_name == source.name and "<u>heavy" in cause
    assert page.locator("h1").all_text_contents() == [graph.name]
    assert page.title().startswith(graph.name)
    assert page.locator("script, img, i, u, [onclick]").count() == 0


def test_a_thousand_parts_stay_readable(browser: Browser, tmp_path: Path) -> None:
    source, graph = tmp_path / "edges.csv", tmp_path / "graph"
    graphmill("generate", "rmat", "--scale", 13, "-o", source)
    graphmill("build", source, "-o", graph, "--parts", 1024, "--partition", "hash")
    facts = json.loads(graphmill("inspect", graph, "--json"))

    page = show(browser, graph)
    cells = page.locator("#traffic rect:has(title)")
    counts = [int(title.split(": ")[1].replace(",", "")) for title in cells.all_text_contents()]
    assert sum(counts) == facts["num_edges"]
    assert cells.first.evaluate("cell => cell.getBoundingClientRect().width") >= 4
    overlaps = """plots => plots.flatMap(plot => {
        const boxes = [...plot.querySelectorAll('text')].map(text => text.getBoundingClientRect());
        const meet = (a, b) =>
            a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
        return boxes.filter((a, at) => boxes.slice(at + 1).some(b => meet(a, b)));
    }).length"""
    assert page.locator("svg").evaluate_all(overlaps) == 0
    assert page.evaluate("document.body.scrollHeight") < 2000
    assert f"{facts['max_degree']:,}" in page.locator("#hubs tr").nth(1).inner_text()
    assert "MiB" in page.locator("#stages tr", has_text="sort").inner_text()
    page.get_by_text("Every part").click()
    assert page.locator("#parts tr").last.inner_text().startswith("1,023")


def test_a_graph_with_no_edges_and_no_run_record(browser: Browser, tmp_path: Path) -> None:
    source, graph = tmp_path / "edges.csv", tmp_path / "graph"
    source.write_text("src,dst\n1,1\n")
    graphmill("build", source, "-o", graph, "--parts", 3, "--drop-self-loops")
    (graph / "run.json").unlink()
    assert "no readable run.json" in show(browser, graph).locator("#stages").inner_text()
