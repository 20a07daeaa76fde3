"""Draw and save figures without pyplot, so that the user's backend and open figures stay as they are.

Matplotlib is imported by the first plot. Most reports have none, and it takes a second to load and draw.
"""

import base64
import io
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from noisyml._base.files import write_whole
from noisyml._base.types import PathLike
from noisyml.report.names import label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
else:
    Axes = Figure = object  # in annotations

__all__ = ["Axes", "Figure"]

COLOURS = ("#1f5fa8", "#c2571a", "#2a7d4f", "#7b4ea3", "#a3365a", "#5f6b76")
PANEL_SIZE = (4.6, 3.3)  # inches
PLOT_PARAMETERS = """
path : path, default=None
    A .png, .svg, .pdf or .jpg file to save the plot in.

Returns
-------
Figure
    A Matplotlib figure, made without pyplot.
"""
_FONT = "DejaVu Sans"
_STYLE = {
    "text.parse_math": False,  # a tag may hold a dollar sign
    "svg.fonttype": "none",  # the viewer sets the text, in whichever script it is
    "svg.hashsalt": "noisyml",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "legend.fontsize": 8,
    "savefig.dpi": 130,
}


@contextmanager
def plot_style(text: str = "") -> Iterator[None]:
    """Our style for the length of the block, with installed fonts that can show ``text``."""
    import matplotlib.style

    style = _STYLE | {"font.family": [*_fonts_for(text), "sans-serif"]}
    with matplotlib.style.context(["default", style]):
        yield


def empty_figure(width: float, height: float) -> Figure:
    """Of this many inches. A notebook shows it even where pyplot was never imported."""
    import matplotlib.figure

    figure = matplotlib.figure.Figure(figsize=(width, height), layout="constrained")
    vars(figure)["_repr_png_"] = partial(render, figure, "png")
    return figure


@contextmanager
def new_plot(
    names: Iterable[object], path: PathLike | None, n_panels: int = 1, size: tuple[float, float] = PANEL_SIZE
) -> Iterator[Figure]:
    """Panels side by side, in fonts that can show the ``names``. They are then saved to any ``path``."""
    with plot_style("".join(label(name, 200) for name in names)):
        figure = empty_figure(n_panels * size[0], size[1])
        figure.subplots(1, n_panels)
        yield figure
    if path is not None:
        save_figure(figure, path)


def percent_tick(share: float, _: float) -> str:
    return f"{100 * share:.3g}%"


def _fonts_for(text: str) -> list[str]:
    from matplotlib import font_manager

    regular = (
        font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight == 400
    )
    missing, names = set(map(ord, text)), [_FONT]
    for font in sorted(regular, key=lambda font: (font.name != _FONT, "Sans" not in font.name, font.name)):
        if not missing:
            break
        if "Last Resort" in font.name or not os.path.exists(font.fname):
            continue
        if covered := set(filter(font_manager.get_font(font.fname).get_char_index, missing)):
            missing -= covered
            names.append(font.name)
    return list(dict.fromkeys(names))


def render(figure: Figure, format: str) -> bytes:
    buffer = io.BytesIO()
    with plot_style(), warnings.catch_warnings():
        if format == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format=format, metadata={"Date": None} if format == "svg" else None)
    return buffer.getvalue()


def data_uri(figure: Figure) -> str:
    """The figure as the source of an ``img`` element."""
    return "data:image/svg+xml;base64," + base64.b64encode(render(figure, "svg")).decode()


def save_figure(figure: Figure, path: PathLike) -> None:
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in ("png", "svg", "pdf", "jpg", "jpeg"):
        raise ValueError(f"The plot's file name {Path(path).name!r} must end in .png, .svg, .pdf or .jpg.")
    write_whole(path, render(figure, format))
