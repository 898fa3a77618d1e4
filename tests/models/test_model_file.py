import io
import json
import zipfile

import numpy as np
import polars as pl
import pytest
from frozen_models import CASES, FOLDER, input_of
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import leadline
from leadline.io.output.tables import write_csv

BLEND = FOLDER / "blend.leadline"


@pytest.mark.parametrize("name", CASES)
def test_frozen_models_predict_as_they_did(name):
    write_csv(
        leadline.predict(FOLDER / f"{name}.leadline", input_of(name)).drop("file"),
        now := io.BytesIO(),
    )
    expected = pl.read_csv(FOLDER / f"{name}.expected.csv", infer_schema_length=None)
    now = pl.read_csv(now.getvalue(), infer_schema_length=None)
    assert_frame_equal(now.select(expected.columns), expected, rel_tol=1e-4, abs_tol=1e-4)


def rewritten(path, change):
    with zipfile.ZipFile(BLEND) as original, zipfile.ZipFile(path, "w") as copy:
        for name in original.namelist():
            copy.writestr(name, change(name, original.read(name)))
    return path


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    def newer(name, data):
        return json.dumps(json.loads(data) | {"format": 99}) if name.endswith("json") else data

    with pytest.raises(leadline.InputError, match=r"format 99.*Upgrade"):
        leadline.load(rewritten(tmp_path / "newer", newer))


def test_pickled_arrays_are_never_opened(tmp_path):
    np.save(pickled := io.BytesIO(), np.array([print], dtype=object))
    path = rewritten(
        tmp_path / "m", lambda name, data: pickled.getvalue() if name == "0.npy" else data
    )
    with pytest.raises(leadline.InputError, match="damaged"):
        leadline.load(path)


@given(share=st.floats(0, 0.999))
def test_a_file_cut_short_is_called_damaged(tmp_path, share):
    data = BLEND.read_bytes()
    (tmp_path / "cut").write_bytes(data[: int(share * len(data))])
    with pytest.raises(leadline.InputError, match="damaged"):
        leadline.load(tmp_path / "cut")
