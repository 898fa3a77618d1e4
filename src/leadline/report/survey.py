"""The report of `audio survey`."""

import base64
import io
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, batched

import numpy as np
import soundfile
import soxr

from leadline.audio.survey.labelling import Passage
from leadline.audio.survey.series import calendar_time
from leadline.audio.survey.signature import Propeller, demon, lofar
from leadline.core.execution import parallel_map
from leadline.core.records import Floats
from leadline.jobs.audio.survey import SurveyResult, excerpt, samples_of
from leadline.report import figures
from leadline.report.page import (
    Block,
    Figure,
    Page,
    Player,
    Section,
    TextTable,
    reading_blocks,
    short_name,
)

_ON_A_PAGE = 50  # passages, whose plots then take about 2 MB
_MOST_PLAYED, _MOST_MARKED = 6, 500
_PLAYED_SECONDS, _PLAYED_RATE = 5, 11_025
_LOFAR_HZ, _LOFAR_COLUMNS, _DEMON_HZ = 1000, 400, 60


def survey_page(survey: SurveyResult) -> Page:
    sections = [Section("The whole time", [_spectrogram(survey), _percentiles(survey)])]
    if survey.found:
        lines = survey.passages.drop("start", "end", "band", "tonals_hz")
        is_dated = not lines["time"].null_count()
        lines = lines.drop(*(("file", "closest") if is_dated else ("time",)))
        lines = lines.select(name for name in lines.columns if lines[name].count())
        rows = [own if is_dated else (short_name(own[0]), *own[1:]) for own in lines.rows()]
        caption = f"Levels are of the {survey.passages['band'][0]}. passages.csv has more."
        sections.append(Section("Passages", [TextTable(lines.columns, rows, caption)]))
    passed = {id(own.deployment) for own in survey.found}
    others = [own for own in survey.short if id(own.deployment) not in passed]
    ships, channel = [*survey.found, *others], survey.settings.channel
    loudest = sorted(ships, key=lambda own: -own.swell.peak)
    sections += parallel_map(partial(_ship, channel, True), loudest[:_MOST_PLAYED])
    links, appendices = {}, {}
    if len(ships) <= _ON_A_PAGE:
        sections += parallel_map(partial(_ship, channel, False), loudest[_MOST_PLAYED:])
    else:
        index = []
        for number, some in enumerate(batched(ships, _ON_A_PAGE, strict=False), 1):
            title = f"Page {number}"
            links[title] = f"passages/page_{number}.html"
            appendices[links[title]] = partial(
                _ships_page, f"Passages, page {number}", channel, some
            )
            index.append((title, _title(some[0]), _title(some[-1])))
        sections.append(
            Section("Plots of every passage", [TextTable(("Page", "From", "To"), index)])
        )
    sections.append(Section("What was read", reading_blocks(survey.account)))
    title = "What the hydrophone heard"
    return Page(title, survey.verdict(), sections, survey.warnings(), links, appendices)


def _ships_page(title: str, channel: int | None, ships: Sequence[Passage]) -> Page:
    return Page(title, [], parallel_map(partial(_ship, channel, False), ships))


def _spectrogram(survey: SurveyResult) -> Figure:
    """Deployments are laid end to end, so only a single one has a calendar's axis."""
    series, levels = survey.deployments, survey.overview.spectrogram
    is_dated = len(series) == 1 and series[0].is_dated
    first = series[0].start * is_dated
    times = first + survey.overview.seconds_in_a_column * (np.arange(len(levels)) + 0.5)
    places = accumulate((own.end - own.start for own in series), initial=first)
    shifts = {id(own): place - own.start for own, place in zip(series, places, strict=False)}
    closest = np.array([own.swell.closest + shifts[id(own.deployment)] for own in survey.found])
    x, axis = figures.time_axis(times, "calendar" if is_dated else "elapsed")
    low, high = np.nan_to_num(np.nanquantile([*levels.ravel(), -200], [0.02, 0.998]))
    marks = figures.time_axis(closest * 1.0, "calendar" if is_dated else "elapsed")[0]
    top = np.full(len(marks), 1.3 * survey.centres[-1])
    passages = figures.dots("passage", marks, top, most=_MOST_MARKED)
    passages |= {"marker": {"symbol": "triangle-down", "size": 10, "color": figures.RUST}}
    traces = [figures.levels_map(levels, low, high, x=x.tolist(), y=survey.centres.tolist())]
    title = f"Decidecade levels, in dB re {survey.calibration.reference}"
    axis = axis if is_dated else {"title": {"text": "seconds, with the recordings end to end"}}
    return figures.plot(
        title, [*traces, passages | {"showlegend": True}], axis, figures.HERTZ, height=400
    )


def _percentiles(survey: SurveyResult) -> Figure:
    traces = [
        figures.line(name, survey.centres, own, figures.INK if name == "mean" else None)
        for name, own in survey.overview.statistics().items()
    ]
    title = "The mean level of each band, and the percentiles of its seconds"
    return figures.plot(title, traces, figures.HERTZ, f"dB re {survey.calibration.reference}")


def _title(passage: Passage) -> str:
    recording, second = passage.deployment.at(passage.swell.closest)
    when = calendar_time(passage.swell.closest) if recording.began else f"{second:.0f} s"
    return f"{short_name(recording.source.name)}, at {when}"


def _ship(channel: int | None, is_played: bool, passage: Passage) -> Section:
    samples, rate = samples_of(excerpt(passage.deployment, passage.swell), channel)
    tonals = ", ".join(f"{hertz:g}" for hertz in passage.signature.tonals)
    words = _propeller_in_words(passage.signature.propeller)
    words += f" There are tonal lines at {tonals} Hz." if tonals else " There is no tonal line."
    if match := passage.match:
        ship = f"{match.track.name or match.track.mmsi} ({match.track.kind or 'of no known type'})"
        words = f"AIS has {ship} at {match.ranges.min():,.0f} m. {words}"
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
    trace = figures.levels_map(picture.T, 3, 20, x=heard.hertz[starts].tolist())
    return figures.plot("LOFAR, in dB over the background", [trace], "Hz", "s", small=True)


def _demon(samples: Floats, rate: int, passage: Passage) -> Figure:
    heard, propeller = demon(samples, rate), passage.signature.propeller
    shown = (heard.hertz > 0.3) & (heard.hertz < max(_DEMON_HZ, 2.2 * (propeller.blade_hz or 0)))
    traces = [figures.series("envelope", heard.hertz[shown], heard.scores[shown], figures.SEA)]
    for name, hertz, colour in (
        ("shaft", propeller.shaft_hz, figures.MOSS),
        ("blade", propeller.blade_hz, figures.RUST),
    ):
        if hertz:
            at = np.array([hertz])
            height = np.interp(at, heard.hertz, heard.scores)
            traces.append(figures.dots(f"{name} rate", at, height, colour, size=10))
    return figures.plot("DEMON, in deviations over the background", traces, "Hz", small=True)


def _player(samples: Floats, rate: int) -> Player:
    first = max(len(samples) - _PLAYED_SECONDS * rate, 0) // 2
    middle = soxr.resample(samples[first:][: _PLAYED_SECONDS * rate], rate, _PLAYED_RATE)
    middle -= middle.mean()
    scaled = 0.8 * middle / (np.abs(middle).max() or 1)
    soundfile.write(wav := io.BytesIO(), scaled, _PLAYED_RATE, "PCM_16", format="WAV")
    return Player("Listen, with the volume evened out", base64.b64encode(wav.getvalue()).decode())
