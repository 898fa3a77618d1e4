"""The table of "Two-stage feature reduction by correlation analysis and random forest", on
simulated AGV shifts: the paper's RNN after each selector, at the worst of five held-out shifts.
`--small` makes it quick.
"""

import sys

import polars as pl

import leadline
from leadline.simulation.agv import simulate_agv

small = "--small" in sys.argv
pl.Config(
    tbl_cols=-1,
    tbl_formatting="MARKDOWN",
    tbl_hide_column_data_types=True,
    tbl_hide_dataframe_shape=True,
)
pl.Config(float_precision=3, tbl_width_chars=200)

shifts = list(simulate_agv(runs=5, rows=60 if small else 1000).values())
selectors = {name: {"coefficient": name} for name in ("pearson", "spearman", "kendall")}
rows = []
for name, options in (selectors | {"forest alone": {"selector": "forest"}}).items():
    summary = leadline.train(
        shifts,
        "state_of_charge [%]",
        recipe="correlation-forest",
        epochs=1 if small else 100,
        **options,
    ).summary
    worst = max(summary["validation"]["runs"].values(), key=lambda scores: scores["rmse"])
    measures = {
        key: worst[key] for key in ("mape", "rmse", "mspe", "rmspe", "mbe", "max_error", "r2")
    }
    rows.append(
        {
            "selector": name,
            "sensors": len(summary["selected"]),
            **measures,
            "seconds": summary["validation"]["training_seconds"],
        }
    )
print(pl.DataFrame(rows))
