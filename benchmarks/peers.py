"""Each command's job as a short script on the quickest stock libraries that do it.

`python -m benchmarks.peers JOB INPUT OUT` runs one. Each imports only what it needs, is told the
format and the columns, and writes no report.
"""

import sys
from pathlib import Path

TARGET = "state_of_charge [%]"
HALF_LIVES = (2, 8, 32, 128, 512)  # rows; those of the estimation suite's stock models
_TRAIN_ROWS, _CLEAN_ROWS = 20_000, 40_000  # what the stock models and `clean` are fitted on


def _table(folder):
    import polars as pl

    return pl.read_csv(f"{folder}/*.csv", try_parse_dates=True, include_file_paths="file")


def _examples(folder, history=True):
    """With `history`, each sensor also has its trailing averages."""
    import polars.selectors as cs

    table, sensors = _table(folder), cs.numeric() - cs.by_name(TARGET)
    averages = [
        sensors.ewm_mean(half_life=rows).over("file").name.suffix(f" {rows}")
        for rows in HALF_LIVES * history
    ]
    features = table.select(sensors, *averages).to_numpy()
    return features, table[TARGET].to_numpy(), table["file"].rle_id().to_numpy()


def inspect(folder, out):
    _table(folder).describe(percentiles=None)


def convert(folder, out):
    _table(folder).write_parquet(f"{out}/table.parquet")


def clean(folder, out):
    """The Gaussian mixture is among the quickest and the best of the stock detectors."""
    import polars.selectors as cs
    from sklearn.mixture import GaussianMixture
    from sklearn.preprocessing import scale

    table = _table(folder)
    values = scale(table.select(cs.numeric()).fill_null(strategy="mean").to_numpy())
    mixture = GaussianMixture(8, random_state=0).fit(values[:: -(-len(values) // _CLEAN_ROWS)])
    flags = table.select("time", score=-mixture.score_samples(values))
    flags.write_csv(f"{out}/flags.csv")
    table.filter(flags["score"] < flags["score"].quantile(0.98)).write_csv(f"{out}/cleaned.csv")


def train(folder, out, history=True):
    from lightgbm import LGBMRegressor
    from sklearn.model_selection import GroupKFold, cross_val_predict

    features, target, runs = _examples(folder, history)
    rows = slice(None, None, -(-len(target) // _TRAIN_ROWS) if history else 1)
    features, target, runs = features[rows], target[rows], runs[rows]
    model = LGBMRegressor(verbose=-1)
    cross_val_predict(model, features, target, groups=runs, cv=GroupKFold())
    model.fit(features, target).booster_.save_model(f"{out}/model.txt")


def train_lightgbm(folder, out):
    """On the present values of all rows."""
    train(folder, out, history=False)


def select(folder, out):
    from lightgbm import LGBMRegressor
    from sklearn.feature_selection import RFECV
    from sklearn.model_selection import GroupKFold

    features, target, runs = _examples(folder, history=False)
    RFECV(LGBMRegressor(verbose=-1), step=2, cv=GroupKFold()).fit(features, target, groups=runs)


def predict(folder, out, history=True):
    """With the model that `train` left in `out`."""
    import polars as pl
    from lightgbm import Booster

    features, target, _ = _examples(folder, history)
    predictions = Booster(model_file=f"{out}/model.txt").predict(features)
    pl.DataFrame({"prediction": predictions}).write_csv(f"{out}/predictions.csv")
    return predictions - target


def score(folder, out, history=True):
    return float((predict(folder, out, history) ** 2).mean() ** 0.5)


def hull(folder, out):
    """A robust regression of speed on power, draft, wind and time."""
    import polars as pl
    import statsmodels.api as sm

    speed, power = pl.col("speed_through_water [kn]"), pl.col("shaft_power [kW]")
    table = _table(folder).drop_nulls().filter(speed > 8, power > 0)
    days = (pl.col("time") - pl.col("time").min()).dt.total_days()
    design = table.select(days, power.log(), "draft [m]", "wind_speed [m/s]", "wave_height [m]")
    sm.RLM(table.select(speed.log()).to_numpy(), sm.add_constant(design.to_numpy())).fit()


def audio_survey(folder, out):
    """Only the spectra, a minute at a time."""
    import numpy as np
    import soundfile
    from scipy.signal import welch

    for path in Path(folder).rglob("*.wav"):
        with soundfile.SoundFile(path) as file:
            rate, minutes = file.samplerate, file.blocks(60 * file.samplerate, dtype="float32")
            spectra = [welch(minute, rate, nperseg=rate)[1] for minute in minutes]
        np.save(f"{out}/spectra.npy", spectra)


def audio_denoise(folder, out):
    import noisereduce
    import soundfile

    for number, path in enumerate(Path(folder).rglob("*.wav")):
        samples, rate = soundfile.read(path)
        quieter = noisereduce.reduce_noise(samples, rate, stationary=True)
        soundfile.write(f"{out}/{number}.wav", quieter, rate)


def audio_train(folder, out, group_of=str):
    """Gives the share of recordings that are right when held out."""
    import librosa
    import numpy as np
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

    features, labels, files = [], [], []
    paths = sorted(path for path in Path(folder).rglob("*") if path.suffix in (".wav", ".ogg"))
    for number, path in enumerate(paths):
        samples, rate = librosa.load(path, sr=None)
        frames = librosa.feature.mfcc(y=samples, sr=rate)
        segments = librosa.util.frame(frames, frame_length=3 * rate // 512, hop_length=rate // 512)
        features.append(np.vstack([segments.mean(axis=1), segments.std(axis=1)]).T)
        labels += [path.parent.name] * len(features[-1])
        files += [number] * len(features[-1])
    forest, features = ExtraTreesClassifier(n_jobs=-1), np.vstack(features)
    groups, folds = [group_of(paths[number]) for number in files], StratifiedGroupKFold()
    shares = cross_val_predict(
        forest, features, labels, groups=groups, cv=folds, method="predict_proba"
    )
    forest.fit(features, labels)
    votes = np.add.reduceat(shares, np.unique(files, return_index=True)[1]).argmax(axis=1)
    return float(np.mean(forest.classes_[votes] == [path.parent.name for path in paths]))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
