"""`audio survey`: an archive's levels, passages and ships, with no model and no labels."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import polars as pl

from leadline.audio.levels import Calibration, decibels, decidecades
from leadline.audio.survey.archive import ArchiveScan
from leadline.audio.survey.labelling import Passage, label_lines, range_lines
from leadline.audio.survey.passages import Swell, is_ship
from leadline.audio.survey.scanning import Scanner
from leadline.audio.survey.series import Deployment, calendar_time, deployments
from leadline.audio.survey.signature import HIGHEST_RATE, Propeller, Signature, signature_of
from leadline.audio.survey.tally import Overview
from leadline.audio.survey.traffic import Traffic
from leadline.core.durations import parse_duration, spell_duration
from leadline.core.errors import InputError, counted
from leadline.core.execution import parallel_map
from leadline.core.options import refuse, unused
from leadline.core.records import Floats
from leadline.core.settings import SurveySettings
from leadline.io.account import Account
from leadline.io.formats.audio import audio_sources, each_recording, open_sound
from leadline.io.output.spool import Spool
from leadline.io.sources import Data, find_sources
from leadline.jobs.result import Content, Result

INDICATORS = (63.0, 125.0)  # Hz; the bands of the EU's Marine Strategy Framework Directive
_EXCERPT = 30  # seconds around the loudest moment, in which a ship's speed hardly changes


class SurveyResult(Result):
    """`found` has the passages of ships. `short` has each short recording, as if it were one."""

    settings: SurveySettings
    calibration: Calibration
    deployments: list[Deployment]
    centres: Floats
    overview: Overview
    found: list[Passage]
    short: list[Passage]
    spools: dict[str, Spool]
    from_ais: dict[str, pl.DataFrame]

    @property
    def levels(self) -> pl.DataFrame:
        """The lines of levels.csv."""
        return self.tables["levels.csv"]

    @cached_property
    def passages(self) -> pl.DataFrame:
        """The lines of passages.csv."""
        columns = _PASSAGE_COLUMNS | (_SHIP_COLUMNS if self.settings.ais else {})
        return pl.DataFrame(map(_passage_line, self.found), columns)

    @cached_property
    def percentiles(self) -> pl.DataFrame:
        """The lines of percentiles.csv."""
        columns = {f"{name} [dB]": own.round(2) for name, own in self.overview.statistics().items()}
        return pl.DataFrame({"band [Hz]": self.centres, **columns}).fill_nan(None)

    @property
    def seconds(self) -> float:
        """The length of all recordings together."""
        return sum(own.seconds for each in self.deployments for own in each.recordings)

    def indicators(self) -> dict[str, dict[str, Any]]:
        """The mean and the percentiles of the 63 Hz and 125 Hz bands."""
        lines = self.percentiles.filter(
            pl.col("band [Hz]").is_in(INDICATORS), pl.col("mean [dB]").is_not_null()
        )
        return {
            f"{band:g} Hz": dict(zip((n.split()[0] for n in lines.columns[1:]), own, strict=True))
            for band, *own in lines.rows()
        }

    def warnings(self) -> list[str]:
        matched = sum(bool(own.match) for own in self.found)
        if self.settings.ais and 2 * matched < max(len(self.found), 1):
            return [
                f"AIS explains only {matched} of {counted(len(self.found), 'passage')}. Check "
                "--origin. Also check that the recordings' times are in UTC, like those of AIS."
            ]
        untyped = sum(bool(own.match and not own.match.track.kind) for own in self.found)
        said = f"AIS gives no ship type for {counted(untyped, 'passage')}, so those get no label."
        return [said] * bool(untyped)

    def verdict(self) -> list[str]:
        said = [
            f"Found {counted(len(self.found), 'ship passage')} in "
            f"{spell_duration(round(self.seconds))} of sound from "
            f"{counted(len(self.account.paths), 'file')}."
        ]
        if levels := [f"{own['mean']:.1f} dB at {band}" for band, own in self.indicators().items()]:
            said.append(
                f"The mean decidecade band levels are {' and '.join(levels)}, re "
                f"{self.calibration.reference}."
            )
            if self.calibration.full_scale is None:
                said[-1] += " For calibrated levels, give --sensitivity."
        if self.short:
            clear = sum(own.signature.propeller.shaft_hz is not None for own in self.short)
            said.append(
                f"The shaft rate is clear in {clear} of {len(self.short):,} short recordings."
            )
        if (labels := self.from_ais.get("labels.csv")) is not None:
            counts = labels.group_by("label").agg(pl.n_unique("group")).sort("label").rows()
            classes = ", ".join(f"{label} ({counted(n, 'group')})" for label, n in counts)
            said.append(f"labels.csv has these classes for audio train: {classes}.")
        return said

    def numbers(self) -> dict[str, Any]:
        loudest = {}
        for own in (*sorted(self.found, key=lambda own: own.swell.peak), *self.short):
            loudest[own.deployment.at(own.swell.closest)[0].source.name] = own.signature
        recordings = (own for each in self.deployments for own in each.recordings)
        unheard = Signature([], Propeller())
        return {
            "reference": self.calibration.reference,
            "indicators": self.indicators(),
            "passages": len(self.found),
            "recordings": [
                {"file": own.source.name, "seconds": own.seconds}
                | (heard := loudest.get(own.source.name, unheard)).propeller._asdict()
                | {"tonals_hz": heard.tonals}
                for own in recordings
            ],
        }

    def files(self) -> dict[str, Content]:
        tables = {"passages.csv": self.passages, "percentiles.csv": self.percentiles}
        return self.spools | {name: [own] for name, own in (tables | self.from_ais).items()}


_PASSAGE_COLUMNS: dict[str, Any] = {
    "file": pl.String,
    **dict.fromkeys(("start", "end", "closest"), pl.Float64),
    "time": pl.Datetime("us"),
    **dict.fromkeys(("peak [dB]", "exposure [dB]"), pl.Float64),
    "band": pl.String,
    **dict.fromkeys(("rise [dB]", "shaft_hz", "blade_hz"), pl.Float64),
    "blades": pl.Int64,
    "tonals_hz": pl.String,
}
_SHIP_COLUMNS = dict.fromkeys(("mmsi", "ship_type", "ship_name"), pl.String) | {
    "range [m]": pl.Float64
}


def _passage_line(passage: Passage) -> dict[str, Any]:
    """Its times count from the start of the file with the closest approach."""
    swell, match = passage.swell, passage.match
    recording, closest = passage.deployment.at(swell.closest)
    centres = decidecades(recording.rate).centres
    line = {
        "file": recording.source.name,
        "start": closest + swell.start - swell.closest,
        "end": closest + swell.end - swell.closest,
        "closest": closest,
        "time": recording.began and calendar_time(swell.closest),
        "peak [dB]": round(float(decibels(swell.peak)), 1),
        "exposure [dB]": round(float(decibels(swell.exposure)), 1),
        "band": f"decidecades {centres[0]:g} to {centres[-1]:g} Hz",
        "rise [dB]": round(swell.rise, 1),
        **passage.signature.propeller._asdict(),
        "tonals_hz": "; ".join(f"{hertz:g}" for hertz in passage.signature.tonals) or None,
    }
    if match:
        line |= {"mmsi": match.track.mmsi, "ship_type": match.track.kind}
        line |= {"ship_name": match.track.name, "range [m]": round(match.ranges.min())}
    return line


def audio_survey(data: Data, settings: SurveySettings) -> SurveyResult:
    refuse(settings, unused(settings))
    interval = parse_duration(settings.interval or ("5s" if settings.ais else "60s"), "--interval")
    if interval < 1 or interval % 1:
        raise InputError("--interval must be a whole number of seconds.")
    account, calibration = Account(), Calibration.parse(settings.sensitivity)
    if len(calibration.hertz) > 1:
        account.protect(find_sources(settings.sensitivity))
    sources = audio_sources(data, account)
    opened = each_recording(open_sound, sources, [own.name for own in sources], account, "Opening")
    series = deployments(filter(None, opened))
    traffic = _traffic(settings, series, account)
    scanner = Scanner(calibration, settings.channel, int(interval), settings.millidecade)
    scan = ArchiveScan(series, scanner, account)
    detections = list(scan.run())
    excerpts = [excerpt(own.deployment, own.swell) for own in detections]
    signatures = parallel_map(partial(_signature, settings.channel), excerpts, "Listening")
    found, short = list[Passage](), list[Passage]()
    for own, signature in zip(detections, signatures, strict=True):
        if signature and (own.is_short or is_ship(signature)):
            (short if own.is_short else found).append(Passage(own.deployment, own.swell, signature))
    from_ais = {}
    if traffic:
        found = [replace(own, match=traffic.match(own.swell)) for own in found]
        lines = {
            "labels.csv": label_lines(series, found, traffic),
            "range.csv": range_lines(found, int(interval)),
        }
        from_ais = {
            name: table for name, own in lines.items() if (table := pl.DataFrame([*own])).height
        }
    return SurveyResult(
        settings,
        account,
        calibration,
        series,
        scan.centres,
        scan.overview,
        found,
        short,
        scan.spools,
        from_ais,
    )


def _traffic(
    settings: SurveySettings, series: list[Deployment], account: Account
) -> Traffic | None:
    if not settings.ais:
        return None
    if not settings.origin:
        raise InputError("--ais needs the hydrophone's position. Give --origin LAT,LON.")
    if undated := [own.recordings[0].source.name for own in series if not own.is_dated]:
        raise InputError(
            f"--ais needs the recordings' times, and {undated[0]} has none. Put it in the name, as "
            "in site_20240506_120000.wav."
        )
    start, end = min(own.start for own in series), max(own.end for own in series)
    for order in ("day-first", "month-first"):
        traffic = Traffic(settings.ais, settings.origin, order)
        if traffic.span[0] <= end and traffic.span[1] >= start:
            account.inputs += traffic.reading.account.inputs
            account.failed |= traffic.reading.account.failed
            return traffic
    raise InputError(
        f"--ais has no report from the time of the recordings, which is {calendar_time(start)} to "
        f"{calendar_time(end)} in UTC."
    )


def excerpt(deployment: Deployment, swell: Swell) -> tuple[Deployment, float, float]:
    """The stretch around a swell's loudest moment, with only the files that hold it."""
    start = max(min(swell.closest - _EXCERPT // 2, deployment.end - _EXCERPT), deployment.start)
    files = [own for own, *_ in deployment.parts(start, start + _EXCERPT)]
    return Deployment(files or deployment.recordings[:1]), start, start + _EXCERPT


def samples_of(part: tuple[Deployment, float, float], channel: int | None) -> tuple[Floats, int]:
    deployment, start, end = part
    rate = min(deployment.recordings[0].rate, HIGHEST_RATE)
    return deployment.samples(start, end, rate, channel), rate


def _signature(channel: int | None, part: tuple[Deployment, float, float]) -> Signature | None:
    try:
        return signature_of(*samples_of(part, channel))
    except InputError:  # the scan has named the damage
        return None
