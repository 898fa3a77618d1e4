"""The test of "Correlation-based outlier detection for ships' in-service datasets", on a simulated
ship: frozen power and shaft speed should be flagged, and slow steaming kept. `--small` makes it
quick.
"""

import sys

import leadline
from leadline.simulation.ship import simulate_ship

log, truth = simulate_ship(rows=3000 if "--small" in sys.argv else 35_000).values()
detectors = [
    ("pca", "q"),
    ("nl-pca", "q-and-t2"),
    ("nl-pca", "q"),
    ("nl-pca", "quantile"),
    ("autoencoder", "quantile"),
    ("auto", None),
]
print(
    "| Method | Rule | Freeze flagged | Slow steaming flagged | Sound rows flagged "
    "|\n|---|---|---|---|---|"
)
for method, rule in detectors:
    flagged = leadline.clean(log, method=method, rule=rule).tables["flags.csv"]["faulty"]
    shares = (
        flagged.filter(rows).mean()
        for rows in (truth["kind"] == "frozen", truth["rare"], ~truth["faulty"])
    )
    print("|", " | ".join([method, rule or "", *(f"{share:.1%}" for share in shares)]), "|")
