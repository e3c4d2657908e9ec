"""A result as a matplotlib figure."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from flatd.report import COLOURS, headline, printable, reservations, verdict_word
from flatd.results import Fit, Measurement

if TYPE_CHECKING:
    from numpy.typing import NDArray


def figure(result: Measurement, heights: NDArray[Any] | str) -> Any:
    """The map, or why there is none, and the coefficients, under the verdict and its doubts."""
    from matplotlib import pyplot

    drawn, (left, right) = pyplot.subplots(
        1, 2, figsize=(11, 4.5), constrained_layout={"w_pad": 0.15}
    )
    title = "\n".join(filter(None, [printable(headline(result)), reservations(result)]))
    colour = COLOURS.get(verdict_word(result), pyplot.rcParams["text.color"])
    # Between dollar signs, matplotlib would read a part's name as a formula.
    drawn.suptitle(title.replace("$", r"\$"), color=colour, fontweight="bold")
    draw_map(left, result, heights)
    draw_terms(right, result["fit"])
    return drawn


def draw_map(axes: Any, result: Measurement, heights: NDArray[Any] | str) -> None:
    if isinstance(heights, str):
        axes.text(0.5, 0.5, heights, ha="center")
        axes.set_axis_off()
        return
    aspect = result.get("conditioning", result["input"]).get("pixel_aspect") or 1
    picture = axes.imshow(heights, aspect=aspect, origin="upper")
    axes.figure.colorbar(picture, ax=axes, label="nm")
    quantity = result["input"].get("quantity", "surface").capitalize()
    removed = ", ".join(result["surface"]["removed"]) or "nothing"
    axes.set(title=f"{quantity}, with {removed} removed", xlabel="column", ylabel="row")


def draw_terms(axes: Any, fit: Fit) -> None:
    """Piston and tilt are alignment, and would dwarf the rest."""
    legendre = fit["basis"] == "legendre"
    first = 0 if fit["basis"] == "ansi" else 1
    shown = {
        index: value
        for index, (term, value) in enumerate(zip(fit["terms"], fit["coefficients_nm"]), first)
        if len(term) == 1 or (sum(term) if legendre else term[0]) > 1
    }
    axes.bar(list(shown), list(shown.values()))
    axes.axhline(0, color="grey", linewidth=0.5)
    axes.locator_params(axis="x", integer=True)
    label = "modes, then Zernike terms" if len(fit["terms"][0]) == 1 else f"{fit['basis']} term"
    axes.set(title="Coefficients, without piston and tilt", xlabel=label)
    axes.set_ylabel(f"nm, at unit {'RMS' if fit['normalization'] == 'rms' else 'peak'}")
