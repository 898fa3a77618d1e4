"""The experiment of "Two-stage feature reduction by correlation analysis and random forest", on
one simulated discharge of an AGV: the sensors that it keeps, and the paper's RNN on them.

The paper holds out 20% of the rows, and shows the worst of five draws. Beside that stand two
honest protocols. `--small` makes it quick.
"""

import sys

import numpy as np
import polars as pl

import leadline
from leadline.learning.metrics import measures
from leadline.selection import correlation_matrix
from leadline.simulation.agv import simulate_discharge

CHARGE = "state_of_charge [%]"
small = "--small" in sys.argv
pl.Config(
    tbl_cols=-1,
    tbl_formatting="MARKDOWN",
    tbl_hide_column_data_types=True,
    tbl_hide_dataframe_shape=True,
)
pl.Config(float_precision=4, tbl_width_chars=200, fmt_str_lengths=100)

discharge, another = (
    simulate_discharge(seed=seed).gather_every(10 if small else 1) for seed in (0, 1)
)
pair = ["cell_voltage [V]", "cumulative_energy [Wh]"]
rows = []
for name in ("pearson", "spearman", "kendall"):
    options = {"recipe": "correlation-forest", "coefficient": name, "model": "linear"}
    kept = leadline.train(discharge, CHARGE, **options).selected
    found = np.asarray(correlation_matrix(discharge.select(CHARGE, *pair).to_numpy(), name))
    rows.append(
        {"coefficient": name, **dict(zip(pair, found[0, 1:], strict=True)), "kept": "; ".join(kept)}
    )
print(pl.DataFrame(rows))


def measured(model, log, scored):
    return measures(
        log[CHARGE].to_numpy()[scored], model.predict(log)["prediction"].to_numpy()[scored]
    )


rows = []
for name, selector in (("two stages", "correlation-forest"), ("all sensors", "none")):
    protocols = {"random rows, as in the paper": [], "later rows": [], "another discharge": []}
    for seed in range(1 if small else 5):
        held = np.random.default_rng(seed).random(len(discharge)) < 0.2
        seen = discharge.with_columns(pl.when(pl.Series(~held)).then(CHARGE))
        options = {"selector": selector, "epochs": 20 if small else 100, "seed": seed}
        result = leadline.train(seen, CHARGE, recipe="correlation-forest", **options)
        scores = (
            measured(result.model, discharge, held),
            result.summary["validation"],
            measured(result.model, another, slice(None)),
        )
        for draws, own in zip(protocols.values(), scores, strict=True):
            draws.append(own)
    for protocol, draws in protocols.items():
        worst = max(draws, key=lambda own: own["rmse"])
        worst = worst | {"mspe": worst["mspe"] / 100}  # the paper gives it as a fraction
        shown = {
            key: worst[key] for key in ("mape", "rmse", "mspe", "rmspe", "mbe", "max_error", "r2")
        }
        rows.append({"sensors": name, "held out": protocol, **shown})
print(pl.DataFrame(rows))
