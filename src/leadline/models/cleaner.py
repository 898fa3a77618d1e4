"""A fitted cleaner, and its lines of output."""

from typing import Any

import numpy as np
import polars as pl

from leadline.cleaning.episodes import KIND_NAMES
from leadline.core.log import Log, Mark
from leadline.core.records import Array
from leadline.models.model import LogModel

_NOTED = {
    Mark.REPEATED: "duplicate",
    Mark.OUT_OF_ORDER: "out of order",
    Mark.CLOCK_STEP: "clock step",
}
_UNJUDGED = len(KIND_NAMES)


class Cleaner(LogModel, saved_as="cleaner", version=2):
    """Its lines are those of flags.csv."""

    method: str

    @classmethod
    def upgrade(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        return saved | {"ranges": {}}

    def columns(self, output: Log) -> dict[str, Array | pl.Series]:
        results = output.results
        faulty = results["score"] > 1
        # Every mix of fault and marks has its words, looked up by number.
        marks = output.marks & sum(_NOTED)
        kinds = np.where(faulty, results["kind"], _UNJUDGED * results.get("unjudged", 0))
        cases, case = np.unique(kinds * 256 + marks, return_inverse=True)
        reasons = pl.Series([_reasons(*divmod(int(each), 256)) for each in cases], dtype=pl.String)
        sensors = pl.Series([*self.inputs, None], dtype=pl.String)
        unjudged = pl.repeat(None, len(output), dtype=pl.Boolean, eager=True)
        return {
            "faulty": faulty,
            "score": np.round(results["score"], 6),
            "reasons": reasons.gather(case),
            "sensor": sensors.gather(np.where(faulty, results["suspect"], -1)),
            "steady": results.get("steady", unjudged),
            **{name: results[name] for name in ("q", "t2") if name in results},
        }

    def __repr__(self) -> str:
        return f"<Leadline cleaner ({self.method}) of {', '.join(self.inputs)}>"


def _reasons(kind: int, marks: int) -> str | None:
    noted = [words for mark, words in _NOTED.items() if marks & mark]
    return "; ".join([[*KIND_NAMES, "not judged"][kind], *noted] if kind else noted) or None
