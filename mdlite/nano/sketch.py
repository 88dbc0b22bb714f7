"""A structure's picture in a notebook."""

import numpy as np

MOST_DRAWN = 3000  # atoms
PICTURE_SIZE = 260  # pixels
COLOURS = {"H": "#eee", "C": "#666", "N": "#35d", "O": "#d33", "S": "#dc3", "Si": "#c96"}


def sketch(elements: np.ndarray, positions: np.ndarray, bonds: np.ndarray) -> str:
    """Balls and sticks as SVG, painted from the back. Bonds across a periodic boundary are left out."""
    if not 0 < len(elements) <= MOST_DRAWN:
        return ""
    right, up, towards = [-0.5, 0.866, 0], [-0.296, -0.171, 0.94], [0.814, 0.47, 0.342]  # z is nearly upright
    points = positions @ np.transpose([right, np.negative(up), towards])
    shapes = []
    for (x, y, depth), element in zip(points, elements):
        radius, colour = 0.022 if element == "H" else 0.035, COLOURS.get(element, "#5b8")
        shapes.append((depth + 0.08, f'<circle cx="{x:.3f}" cy="{y:.3f}" r="{radius}" fill="{colour}"/>'))
    for start, end in points[bonds]:
        if np.linalg.norm(end - start) < 0.3:
            path = f"M{start[0]:.3f} {start[1]:.3f}L{end[0]:.3f} {end[1]:.3f}"
            shapes.append(((start[2] + end[2]) / 2, f'<path d="{path}" stroke="#999" stroke-width="0.02"/>'))
    corner, size = points.min(axis=0)[:2] - 0.06, np.ptp(points, axis=0)[:2] + 0.12
    width, height = size * PICTURE_SIZE / max(*size, 1.0)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" stroke="#222" '
        f'stroke-width="0.005" viewBox="{" ".join(f"{value:.3f}" for value in (*corner, *size))}">'
        f"{''.join(shape for _, shape in sorted(shapes))}</svg>"
    )
