"""Tables 2 to 4 of "Multisensor Feature Selection for Maritime Target Estimation", on simulated
passes, with errors in metres and whole passes held out. `--small` makes it quick.
"""

import sys
import tempfile

import polars as pl

import leadline

small = "--small" in sys.argv
pl.Config(
    tbl_rows=-1,
    tbl_formatting="MARKDOWN",
    tbl_hide_column_data_types=True,
    tbl_hide_dataframe_shape=True,
)
pl.Config(float_precision=2, tbl_width_chars=200)

with tempfile.TemporaryDirectory() as folder:
    leadline.simulate("passes", folder, **({"runs": 3, "rows": 130} if small else {}))
    common = {"target": "range", "truth": f"{folder}/truth", "recipe": "multisensor"}

    def study(grid, **options):
        return leadline.study(folder, grid=grid, **common, **options).tables["results.csv"]

    print("Table 2: MSE of k-neighbours, in m²\n")
    scalers = "standard,normaliser" if small else "standard,min-max,robust,max-abs,normaliser"
    grid = study([f"scale={scalers}", "denoise=none,sr,qr,ts", "selector=none,rfe,hierarchical"])
    print(
        grid.sort("selector")
        .pivot("selector", index=["scale", "denoise"], values="mse")
        .sort("scale", "denoise")
    )

    print("\nTable 3: the LSTM's mean R² over five folds\n")
    print(
        study("selector=none,correlation,hierarchical", model="lstm", epochs=1 if small else 100)[
            "selector", "r2"
        ]
    )

    print("\nTable 4: from the baseline to the whole chain\n")
    chains = {
        "RFE": ("none", "rfe"),
        "scaled only": ("none", "none"),
        "denoised": ("ts", "none"),
        "hierarchical": ("ts", "hierarchical"),
    }
    rows = [
        (
            name,
            *grid.filter(scale="normaliser", denoise=denoise, selector=selector)
            .select("mse", "seconds")
            .row(0),
        )
        for name, (denoise, selector) in chains.items()
    ]
    table = pl.DataFrame(rows, ["chain", "mse", "seconds"], orient="row")
    print(table.with_columns((100 - 100 * pl.col("mse") / pl.first("mse")).alias("% under RFE")))
