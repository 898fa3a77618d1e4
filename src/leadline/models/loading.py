"""Opening a model file."""

import importlib
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from leadline.core import storage
from leadline.core.errors import InputError, without_secrets
from leadline.core.records import REGISTRY
from leadline.io.locations import canonical, is_url
from leadline.io.provenance import MODEL, manifest_of
from leadline.io.sources import Source

# Importing a module registers its kinds of record. Those of the commonest models come first.
_MODULES_WITH_RECORDS = """
    models.regressor regression.ensemble regression.interval preparation.history
    preparation.holding preparation.combinations preparation.conditions preparation.horizon
    regression.until.countdown preparation.scaling preparation.outliers preparation.windows
    learning.networks models.classifier audio.denoising models.cleaner cleaning.detectors.broken
    cleaning.detectors.dropouts cleaning.detectors.freezes cleaning.detectors.jumps
    cleaning.detectors.ranges cleaning.latent.detector cleaning.steady preparation.denoising
    models.older.estimate models.older.freezes models.older.history models.older.residuals
    models.older.row_checks
"""


def _register(kinds: set[str]) -> None:
    """Import no more modules than it takes to know these kinds of record."""
    for module in _MODULES_WITH_RECORDS.split():
        if not kinds <= REGISTRY.keys():
            importlib.import_module(f"leadline.{module}")


def load(path: str | PathLike[str]) -> Any:
    """Open a model file, or the one in a job's folder."""
    location = fspath(Path(path, MODEL) if Path(path).is_dir() else path)
    if Path(path).is_dir() and (files := manifest_of(fspath(path)).files) and MODEL not in files:
        raise InputError(f"{path}: the latest job in this folder fitted no model.")
    path = without_secrets(location)
    if not is_url(location) and not Path(location).is_file():
        raise InputError(
            f"{path}: there is no such file. Name the model.leadline that a job wrote."
        )
    try:
        with Source(path, address=location).open() as file:
            _register(storage.kinds_in(file))
            model, fingerprint = storage.read(file), storage.fingerprint(file)
        with np.errstate(all="ignore"):
            model.self_test()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except storage.DAMAGE as error:
        raise InputError(
            f"{path} is damaged, or is not a Leadline model ({error}). Copy it again, or retrain."
        ) from None
    # As it was saved, before any upgrade: a stream's state names its model by this.
    vars(model).update(fingerprint=fingerprint, location=canonical(location))
    return model
