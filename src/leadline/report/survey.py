"""The report of `audio survey`."""

import base64
import io
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import accumulate, batched

import numpy as np
import polars as pl
import soundfile
import soxr

from leadline.audio.survey.labelling import Passage
from leadline.audio.survey.series import calendar_time
from leadline.audio.survey.signature import Propeller, demon, lofar
from leadline.core.durations import spell_duration
from leadline.core.errors import counted
from leadline.core.execution import parallel_map, workers
from leadline.core.log import Timebase
from leadline.core.records import Floats
from leadline.core.settings import SurveySettings
from leadline.io.provenance import REPORT
from leadline.jobs.audio.survey import SurveyResult, excerpt, samples_of
from leadline.report import figures
from leadline.report.page import (
    Block,
    Figure,
    Headline,
    Link,
    Page,
    Player,
    Section,
    TextTable,
    result_page,
    short_name,
)

_ON_A_PAGE = 50  # passages, whose plots then take about 2 MB
_MOST_PLAYED, _MOST_MARKED = 6, 500
_PLAYED_SECONDS, _PLAYED_RATE, _PLAYED_PEAK = 5, 11_025, 0.8
_COLOURED = (0.02, 0.998)  # quantiles of the levels at the ends of the colour scale
_LOFAR_HZ, _LOFAR_COLUMNS, _LOFAR_DB = 1000, 400, (3, 20)
_DEMON_HZ = (0.3, 60)  # slower modulation is the sea's
_BLADE_RATES_SHOWN = 2.2  # so that the second harmonic is in view
_COLUMNS = {
    "time": "Time",
    "file": "File",
    "closest": "Second",
    "peak [dB]": "Peak, dB",
    "exposure [dB]": "Exposure, dB",
    "rise [dB]": "Above background, dB",
    "shaft_hz": "Shaft rate, Hz",
    "blade_hz": "Blade rate, Hz",
    "blades": "Blades",
    "mmsi": "MMSI",
    "ship_type": "Type",
    "ship_name": "Name",
    "range [m]": "Range, m",
}


def survey_page(survey: SurveyResult) -> Page:
    with_passages = {id(own.deployment) for own in survey.found}
    others = [own for own in survey.short if id(own.deployment) not in with_passages]
    passages, settings = [*survey.found, *others], survey.settings
    by_level = sorted(range(len(passages)), key=lambda number: -passages[number].swell.peak)
    loudest = _sections([passages[n] for n in by_level[:_MOST_PLAYED]], settings, is_played=True)
    appendices = {}
    if len(passages) <= _ON_A_PAGE:
        rest: Sequence[Block] = _sections(
            [passages[n] for n in sorted(by_level[_MOST_PLAYED:])], settings
        )
    else:
        pages, index = list(batched(passages, _ON_A_PAGE, strict=False)), []
        for number, some in enumerate(pages, 1):
            link = Link(f"Page {number}", f"passages/{_page_name(number)}")
            appendices[link.path] = partial(_further_page, number, len(pages), some, settings)
            index.append((link, _title(some[0]), _title(some[-1])))
        caption = "These pages are saved in the folder passages, beside this report."
        rest = [TextTable(("Plots", "First passage", "Last passage"), index, caption)]
    sections = [
        Section("Levels by frequency band", [_percentiles(survey)]),
        Section("Table of passages", [_table(survey.passages)] if survey.found else []),
        Section("The loudest passages, with sound", loudest),
        Section("Plots of all passages" if appendices else "The other passages", rest),
    ]
    title = "Ships and sound levels"
    page = result_page(survey, title, _headlines(survey), _spectrogram(survey), sections)
    return replace(page, appendices=appendices)


def _headlines(survey: SurveyResult) -> list[Headline]:
    files = counted(len(survey.account.paths), "file")
    return [
        Headline("Ship passages", f"{len(survey.found):,}"),
        Headline("Recorded", spell_duration(round(survey.seconds)), f"in {files}"),
        *(
            Headline(
                f"Mean at {band}", f"{own['mean']:.1f} dB", f"re {survey.calibration.reference}"
            )
            for band, own in survey.indicators().items()
        ),
    ]


def _table(passages: pl.DataFrame) -> TextTable:
    unused = ("time",) if passages["time"].null_count() else ("file", "closest")
    shown = [n for n in _COLUMNS if n in passages and n not in unused and passages[n].count()]
    lines = passages.with_columns(
        pl.col("file").map_elements(short_name, pl.String), pl.col("time").dt.to_string("%F %T")
    )
    caption = f"The levels are summed over the {passages['band'][0]}. passages.csv has more."
    return TextTable([_COLUMNS[name] for name in shown], lines.select(shown).rows(), caption)


def _page_name(number: int) -> str:
    return f"page_{number}.html"


def _further_page(
    number: int, count: int, passages: Sequence[Passage], settings: SurveySettings
) -> Page:
    links = [Link("Back to the report", f"../{REPORT}")]
    links += [Link("Next page", _page_name(number + 1))] * (number < count)
    return Page(f"Passages, page {number} of {count}", [*links, *_sections(passages, settings)])


def _sections(
    passages: Sequence[Passage], settings: SurveySettings, is_played: bool = False
) -> list[Section]:
    # A report is written after its job has ended, and must keep to --jobs all the same.
    with workers(settings.jobs) if settings.jobs else nullcontext():
        return parallel_map(partial(_passage, settings.channel, is_played), passages)


def _spectrogram(survey: SurveyResult) -> Figure:
    """Deployments are laid end to end, so only a single one has a calendar's axis."""
    series, levels = survey.deployments, survey.overview.spectrogram
    is_dated = len(series) == 1 and series[0].is_dated
    first = series[0].start * is_dated
    times = first + survey.overview.seconds_in_a_column * (np.arange(len(levels)) + 0.5)
    places = accumulate((own.end - own.start for own in series), initial=first)
    shifts = {id(own): place - own.start for own, place in zip(series, places, strict=False)}
    closest = np.array([own.swell.closest + shifts[id(own.deployment)] for own in survey.found])
    timebase: Timebase = "calendar" if is_dated else "elapsed"
    x, axis = figures.time_axis(times, timebase)
    heard = levels[~np.isnan(levels)]
    low, high = np.quantile(heard, _COLOURED) if len(heard) else (0, 0)
    above_the_bands = np.full(len(closest), 1.3 * survey.centres[-1])
    marks = figures.dots(
        "passage", figures.time_axis(closest, timebase)[0], above_the_bands, most=_MOST_MARKED
    )
    marker = {"symbol": "triangle-down", "size": 10, "color": figures.RUST}
    traces = [
        figures.levels_map(levels, low, high, x=x.tolist(), y=survey.centres.tolist()),
        marks | {"marker": marker, "showlegend": True},
    ]
    title = f"Decidecade band levels over time, in dB re {survey.calibration.reference}"
    axis = axis if is_dated else figures.titled("seconds, with the recordings end to end")
    return figures.plot(title, traces, axis, figures.log_axis("Hz"), height=400)


def _percentiles(survey: SurveyResult) -> Figure:
    traces = [
        figures.line(name, survey.centres, own, figures.INK if name == "mean" else None)
        for name, own in survey.overview.statistics().items()
    ]
    title = "Mean and percentiles of the one-second levels in each band"
    unit = f"dB re {survey.calibration.reference}"
    return figures.plot(title, traces, figures.log_axis("Hz"), unit)


def _title(passage: Passage) -> str:
    recording, second = passage.deployment.at(passage.swell.closest)
    when = calendar_time(passage.swell.closest) if recording.began else f"{second:.0f} s"
    return f"{short_name(recording.source.name)}, at {when}"


def _passage(channel: int | None, is_played: bool, passage: Passage) -> Section:
    samples, rate = samples_of(excerpt(passage.deployment, passage.swell), channel)
    tonals = ", ".join(f"{hertz:g}" for hertz in passage.signature.tonals)
    words = _propeller_in_words(passage.signature.propeller)
    words += f" There are tonal lines at {tonals} Hz." if tonals else " No tonal line was found."
    if match := passage.match:
        ship = f"{match.track.name or match.track.mmsi} ({match.track.kind or 'type unknown'})"
        words = f"According to AIS, {ship} passed at {match.ranges.min():,.0f} m. {words}"
    blocks: list[Block] = [words, _lofar(samples, rate), _demon(samples, rate, passage)]
    blocks += [_player(samples, rate)] if is_played else []
    return Section(_title(passage), blocks)


def _propeller_in_words(heard: Propeller) -> str:
    shaft, blade = (f"{own:.3g} Hz" if own else "unclear" for own in heard[:2])
    return (
        f"The shaft rate is {shaft}, the blade rate is {blade}, and the number of blades is "
        f"{heard.blades or 'unclear'}."
    )


def _lofar(samples: Floats, rate: int) -> Figure:
    heard = lofar(samples, rate)
    shown = np.flatnonzero(heard.hertz <= _LOFAR_HZ)
    starts = shown[:: -(-len(shown) // _LOFAR_COLUMNS)]
    picture = np.maximum.reduceat(heard.picture[:, shown], starts, axis=1).clip(0)
    trace = figures.levels_map(picture.T, *_LOFAR_DB, x=heard.hertz[starts].tolist())
    return figures.plot("LOFAR, in dB above the background", [trace], "Hz", "s", small=True)


def _demon(samples: Floats, rate: int, passage: Passage) -> Figure:
    heard, propeller = demon(samples, rate), passage.signature.propeller
    highest = max(_DEMON_HZ[1], _BLADE_RATES_SHOWN * (propeller.blade_hz or 0))
    shown = (heard.hertz > _DEMON_HZ[0]) & (heard.hertz < highest)
    traces = [figures.series("envelope", heard.hertz[shown], heard.scores[shown], figures.SEA)]
    for name, hertz, colour in (
        ("shaft", propeller.shaft_hz, figures.MOSS),
        ("blade", propeller.blade_hz, figures.RUST),
    ):
        if hertz:
            at = np.array([hertz])
            height = np.interp(at, heard.hertz, heard.scores)
            traces.append(figures.dots(f"{name} rate", at, height, colour, size=10))
    return figures.plot(
        "DEMON, in standard deviations above the background", traces, "Hz", small=True
    )


def _player(samples: Floats, rate: int) -> Player:
    first = max(len(samples) - _PLAYED_SECONDS * rate, 0) // 2
    middle = soxr.resample(samples[first:][: _PLAYED_SECONDS * rate], rate, _PLAYED_RATE)
    middle -= middle.mean()
    scaled = _PLAYED_PEAK * middle / (np.abs(middle).max() or 1)
    soundfile.write(wav := io.BytesIO(), scaled, _PLAYED_RATE, "PCM_16", format="WAV")
    return Player(
        "The closest approach, with the volume normalised",
        base64.b64encode(wav.getvalue()).decode(),
    )
