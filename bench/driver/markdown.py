"""Tables, and the formats of the figures in them."""

import sys
from collections.abc import Iterable, Mapping, Sequence

Row = Mapping[str, object]  # Cells by their column's heading.


def print_table(caption: str, rows: Iterable[Row]) -> None:
    """Reports each row on standard error as it arrives, so that a killed run keeps its figures.

    The table follows on standard output, with the rows so far if an error interrupts them.
    """
    table = []
    try:
        for row in rows:
            cells = "; ".join(f"{heading}: {cell}" for heading, cell in row.items())
            print(f"  {cells}", file=sys.stderr, flush=True)
            table.append(row)
    finally:
        if table:
            print_padded(caption, table)


def print_padded(caption: str, table: Sequence[Row]) -> None:
    """Pads the columns, so that the source is readable too."""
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
