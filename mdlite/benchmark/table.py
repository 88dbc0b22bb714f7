"""Plain text in columns."""

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """The first row is the heading, and the first `left` columns are words. A column without entries is left out."""
    columns = [
        [(cell.ljust if number < left else cell.rjust)(max(map(len, column))) for cell in column]
        for number, column in enumerate(zip(*rows))
        if any(column[1:])
    ]
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns))


def figure(value: float) -> str:
    """Three significant digits or more, and no exponent for any usual time or speed."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"
