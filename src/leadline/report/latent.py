"""The plots of `clean` with PCA, NL-PCA or an autoencoder."""

import numpy as np

from leadline.cleaning.latent.views import LatentView
from leadline.core.errors import counted
from leadline.report import figures
from leadline.report.page import Block, Figure, TextTable


def latent_blocks(
    views: dict[str, LatentView], speed: str | None, power: str | None
) -> list[Block]:
    linear = views.get("NL-PCA", views["PCA"])
    name = "NL-PCA" if "NL-PCA" in views else "PCA"
    assert linear.loadings is not None
    axes = [linear.names.index(n) for n in (speed, power) if n in linear.names]
    if len(axes) < 2:
        axes = np.argsort(-np.abs(linear.loadings[:, 0]))[:2].tolist()
    explained = [
        figures.marked_line(model, np.arange(1, len(view.explained) + 1), 100 * view.explained)
        for model, view in views.items()
    ]
    components = [f"PC{number + 1}" for number in range(linear.loadings.shape[1])]
    scaled = linear.loadings / np.abs(linear.loadings).max(axis=0)
    errors = [
        (model, f"{count} (used)" if count == view.components else count, *error)
        for model, view in views.items()
        for count, error in view.errors.items()
    ]
    return [
        figures.plot("Explained variance", explained, "latent variable", "%", small=True),
        _influence(name, linear),
        figures.heat_map(
            f"Correlation loadings, {name}", linear.names, components, linear.loadings, True
        ),
        figures.heat_map(
            "Loadings, scaled to 1 in each component", linear.names, components, scaled, True
        ),
        *(plot for model, view in views.items() for plot in _in_data_axes(model, view, *axes)),
        TextTable(
            ("Model", "Components", "RMSE", "MAE"),
            errors,
            "Reconstruction errors, in standard deviations.",
        ),
    ]


def _influence(name: str, view: LatentView) -> Figure:
    assert view.influence is not None
    q, t2, q_limit, t2_limit = (view.influence[key] for key in ("q", "t2", "q_limit", "t2_limit"))
    limits = [
        figures.line(
            "Q limit",
            np.array([t2.min(), t2.max()]),
            np.full(2, q_limit),
            figures.RUST,
            dash="dash",
        ),
        figures.line(
            "T² limit", np.full(2, t2_limit), np.array([q.min(), q.max()]), figures.INK, dash="dash"
        ),
    ]
    return figures.plot(
        f"Influence plot, {name}",
        [figures.dots("rows", t2, q), *limits],
        "Hotelling's T²",
        "Q",
        True,
    )


def _in_data_axes(model: str, view: LatentView, x: int, y: int) -> list[Figure]:
    def dots(name: str, rows: np.ndarray, colour: str | None = None) -> figures.Trace:
        return figures.dots(name, rows[:, x], rows[:, y], colour, size=3)

    data, titles = dots("data", view.data, figures.GREY), (view.names[x], view.names[y])
    alone = [dots(f"{n + 1} ({view.explained[n]:.0%})", rows) for n, rows in enumerate(view.alone)]
    error, used = view.errors[view.components][0], counted(view.components, "component")
    rebuilt = f"{model}: reconstruction from {used}, RMSE {error:.2g}"
    return [
        figures.plot(f"{model}: each latent variable alone", [data, *alone], *titles, small=True),
        figures.plot(
            rebuilt, [data, dots("reconstruction", view.rebuilt, figures.RUST)], *titles, small=True
        ),
    ]
