"""What every job returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from leadline.core.settings import CommonSettings
from leadline.io.account import Account
from leadline.io.formats.audio import is_audio
from leadline.io.sources import Source
from leadline.models.model import Model


@dataclass(frozen=True)
class Findings:
    settings: CommonSettings
    account: Account

    def warnings(self) -> list[str]:
        """What the reader must know before the verdict."""
        return []

    def verdict(self) -> list[str]:
        raise NotImplementedError

    def numbers(self) -> dict[str, Any]:
        """The job's part of summary.json."""
        raise NotImplementedError

    def tables(self) -> dict[str, pl.DataFrame]:
        """Tables to be saved, by file name."""
        return {}

    def files(self) -> dict[str, Path]:
        """Files that are written already, by the name they are to be saved under."""
        return {}

    def data_files(self) -> list[str]:
        """Those of the files that a later job may take as input."""
        return [name for name in self.files() if is_audio(Source(name))]

    def more_settings(self) -> Mapping[str, CommonSettings]:
        """Settings files to be saved beside the job's own, by name."""
        return {}

    def fitted(self) -> Model | None:
        return None


def figure(value: float | None) -> str:
    """Three significant digits, in the way people write them.

    >>> figure(0.012345), figure(12.345), figure(123456.7), figure(None)
    ('0.0123', '12.3', '123,457', '–')
    """
    if value is None or value != value:
        return "–"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"
