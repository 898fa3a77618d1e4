"""Each command's job as a short script on the quickest stock libraries that do it.

`python -m benchmarks.peers JOB INPUT OUT` runs one. Each imports only what it needs, is told the
format and the columns, and writes no report.
"""

import sys
from pathlib import Path

TARGET = "state_of_charge [%]"


def _table(folder):
    import polars as pl

    return pl.read_csv(f"{folder}/*.csv", try_parse_dates=True, include_file_paths="file")


def _examples(folder):
    import polars.selectors as cs

    table = _table(folder)
    features = table.drop(TARGET).select(cs.numeric()).to_numpy()
    return features, table[TARGET].to_numpy(), table["file"].rank("dense").to_numpy()


def inspect(folder, out):
    _table(folder).describe(percentiles=None)


def clean(folder, out):
    """The Gaussian mixture is among the quickest and the best of the stock detectors."""
    import polars.selectors as cs
    from sklearn.mixture import GaussianMixture
    from sklearn.preprocessing import scale

    table = _table(folder)
    values = scale(table.select(cs.numeric()).fill_null(strategy="mean").to_numpy())
    flags = table.select(
        "time", score=-GaussianMixture(8, random_state=0).fit(values).score_samples(values)
    )
    flags.write_csv(f"{out}/flags.csv")
    table.filter(flags["score"] < flags["score"].quantile(0.98)).write_csv(f"{out}/cleaned.csv")


def train(folder, out):
    from lightgbm import LGBMRegressor
    from sklearn.model_selection import GroupKFold, cross_val_predict

    features, target, runs = _examples(folder)
    model = LGBMRegressor(verbose=-1)
    errors = cross_val_predict(model, features, target, groups=runs, cv=GroupKFold()) - target
    model.fit(features, target).booster_.save_model(f"{out}/model.txt")
    Path(out, "rmse").write_text(str((errors**2).mean() ** 0.5))


def select(folder, out):
    from lightgbm import LGBMRegressor
    from sklearn.feature_selection import RFECV
    from sklearn.model_selection import GroupKFold

    features, target, runs = _examples(folder)
    RFECV(LGBMRegressor(verbose=-1), step=2, cv=GroupKFold()).fit(features, target, groups=runs)


def predict(folder, out):
    """With the model that `train` left in `out`."""
    import polars as pl
    from lightgbm import Booster

    predictions = Booster(model_file=f"{out}/model.txt").predict(_examples(folder)[0])
    pl.DataFrame({"prediction": predictions}).write_csv(f"{out}/predictions.csv")


def audio_denoise(folder, out):
    import noisereduce
    import soundfile

    for number, path in enumerate(Path(folder).rglob("*.wav")):
        samples, rate = soundfile.read(path)
        quieter = noisereduce.reduce_noise(samples, rate, stationary=True)
        soundfile.write(f"{out}/{number}.wav", quieter, rate)


def audio_train(folder, out):
    import librosa
    import numpy as np
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

    features, labels, files = [], [], []
    for number, path in enumerate(sorted(Path(folder).rglob("*.wav"))):
        samples, rate = librosa.load(path, sr=None)
        frames = librosa.feature.mfcc(y=samples, sr=rate)
        segments = librosa.util.frame(frames, frame_length=3 * rate // 512, hop_length=rate // 512)
        features.append(np.vstack([segments.mean(axis=1), segments.std(axis=1)]).T)
        labels += [path.parent.name] * len(features[-1])
        files += [number] * len(features[-1])
    forest, features = ExtraTreesClassifier(n_jobs=-1), np.vstack(features)
    cross_val_predict(forest, features, labels, groups=files, cv=StratifiedGroupKFold())
    forest.fit(features, labels)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
