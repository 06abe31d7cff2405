"""Draws the main job's times as bars, for the README."""

from pathlib import Path

WIDTH, LABELS, BARS, ROW = 640, 150, 400, 20
NAMES = {"scipy": "pyarrow + SciPy", "polars": "Polars", "duckdb": "DuckDB"}


def draw(seconds: dict[str, dict[str, float]], path: Path) -> None:
    """`seconds` has each program's time for each workload. All bars share one scale."""
    longest, y, shapes = max(max(times.values()) for times in seconds.values()), 0, []
    for workload, times in seconds.items():
        y += ROW + 8
        shapes.append(f'<text x="8" y="{y}" font-weight="bold">{workload}</text>')
        for program, taken in sorted(times.items(), key=lambda item: item[1]):
            y += ROW
            length = BARS * taken / longest
            colour = "#1f6feb" if program == "graphmill" else "#afb8c1"
            shapes += [
                f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{NAMES.get(program, program)}</text>',
                f'<rect x="{LABELS}" y="{y - 12}" width="{length:.0f}" height="15" fill="{colour}"/>',
                f'<text x="{LABELS + length + 6:.0f}" y="{y}">{taken:.1f} s</text>',
            ]
    size = f'width="{WIDTH}" height="{y + ROW}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    path.write_text("\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"]))
