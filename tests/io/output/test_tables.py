import io

import polars as pl

from leadline.io.output.tables import write_csv


def test_written_text_is_never_a_formula():
    write_csv(pl.DataFrame({"=a": ["=1+1", "@x", "ok"], "b": [-1, 2, 3]}), file := io.BytesIO())
    assert file.getvalue() == b"'=a,b\n'=1+1,-1\n'@x,2\nok,3\n"
