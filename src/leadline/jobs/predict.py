"""`predict`: a model's lines written to a file or to standard output."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import polars as pl

from leadline.core.errors import InputError, counted, listed
from leadline.core.resolving import resolve
from leadline.core.settings import PredictSettings
from leadline.io.account import Account
from leadline.io.locations import identity, is_url
from leadline.io.mqtt.broker import address_of, is_mqtt, publisher
from leadline.io.output.guard import Guard
from leadline.io.output.tables import write_blocks
from leadline.io.parsing.non_data import CUT_SHORT
from leadline.io.sources import find_sources
from leadline.models.loading import load
from leadline.models.model import LogModel
from leadline.preparation.envelope import rows_naming

_MOSTLY_NEW = 0.2  # share of rows


def predict_to(
    out: str,
    model_path: str,
    inputs: list[str],
    options: dict[str, Any],
    force: bool,
    tell: Callable[[str], None],
    steady: bool = False,
) -> Account:
    model, settings = load(model_path), resolve(PredictSettings, options)
    live = next((own for own in inputs if own == "-" or is_mqtt(own)), None)
    if is_mqtt(out) and not live:
        raise InputError("Only a live feed is answered over MQTT. Give - or a broker as the input.")
    if live and len(inputs) > 1:
        raise InputError("A live feed cannot be read together with files. Give it alone.")
    if live and steady:
        raise InputError("--steady takes a table of operating points, and no live feed.")
    sources = [] if live else find_sources(inputs)
    read = [
        model.location,
        settings.weather,
        *settings.dbc,
        options.get("config"),
        "-" * (live == "-"),
    ]
    guard = Guard(filter(None, read + [source.location for source in sources]), force)
    outputs = {"recordings": out, "timeline": settings.timeline, "passages": settings.passages}
    paths = {table: path for table, path in outputs.items() if path and not is_mqtt(path)}
    written = [*paths.values(), *filter(None, [settings.state])]
    if len(set(map(identity, written))) < len(written):
        raise InputError(f"Two outputs would be written to one file: {listed(written)}.")
    if live:
        from leadline.jobs.live import predict_live

        if is_mqtt(out):
            address = address_of(out)
            predict_live(model, live, options, publisher(address, tell), tell, address)
            return Account()
        if settings.state and is_url(out):
            raise InputError(
                "With --state the output is added to, so it must be a local file or -."
            )
        predict_live(model, live, options, guard.growing_table(out, bool(settings.state)), tell)
        return Account()
    for path in set(paths.values()) - {"-"}:
        guard.check(path)
    if not isinstance(model, LogModel) and not steady:
        from leadline.jobs.audio.predict import write_labels

        return write_labels(model, sources, options, paths, guard, tell)
    blocks, account = (model.steady_answers if steady else model.answers)(sources, options)
    with guard.file(out) as file:
        write_blocks(blocks, file, out)
    for remark in _about_totals(*blocks) if settings.total else _about_rows(blocks):
        tell(remark)
    if torn := sum(len(note.lines) for note in account.notes if note.text == CUT_SHORT):
        tell(f"Set aside {counted(torn, 'torn line')}. `leadline inspect` shows where.")
    return account


def _about_rows(blocks: Iterable[pl.DataFrame]) -> Iterator[str]:
    rows, absent, outside = Counter[str](), defaultdict[tuple, Counter[str]](Counter), 0
    for lines in blocks:
        columns = lines.select(pl.selectors.ends_with("outside").is_not_null())
        outside += int(columns.to_numpy().any(axis=1).sum())
        rows.update(dict(lines["file"].value_counts().rows()))
        for name in lines.select(pl.selectors.ends_with("missing") & pl.selectors.string()).columns:
            for (file,), own in lines.select("file", name).drop_nulls().group_by("file"):
                absent[file, name] += rows_naming(own[name])
    empty = defaultdict(set)
    for (file, _), counts in absent.items():
        for sensor in (sensor for sensor, count in counts.items() if count == rows[file]):
            empty[sensor].add(file)
    for sensor, files in sorted(empty.items()):
        yield f"There is no value of {sensor} in {listed(sorted(files), 3)}."
    if outside > _MOSTLY_NEW * rows.total():
        yield (
            f"{outside / rows.total():.0%} of the rows lie outside what training saw, so the "
            "stated error may not hold. The column `outside` names the sensors."
        )


def _about_totals(totals: pl.DataFrame) -> Iterator[str]:
    if totals.is_empty():
        yield "There is no total, because no row has any of the model's sensors."
    texts = totals.select(pl.selectors.ends_with("missing")).to_numpy().ravel()
    if sensors := rows_naming(texts):
        yield f"Some totals lack {listed(sorted(sensors))}. Their intervals are wider for that."
    units = totals.select(pl.selectors.ends_with("unit")).to_numpy().ravel()
    if any(unit == "h" or unit.endswith("·h") for unit in {*units}):
        yield "The target's unit does not say per what time, so it is taken to be per hour."
