"""Tables, and the formats of the figures in them."""

from collections.abc import Iterable, Mapping

Row = Mapping[str, object]  # Cells by their column's heading.


def print_table(caption: str, rows: Iterable[Row]) -> None:
    """Pads the columns, so that the source is readable too."""
    table = list(rows)
    lines = [list(table[0]), *([str(cell) for cell in row.values()] for row in table)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"{caption}\n")
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print(flush=True)


def whole(value: float) -> str:
    return f"{value:,.0f}"


def ratio(value: float) -> str:
    return f"{value:.2f}x"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f}"
