"""Forecasts, networks and the study."""

import sys
import time

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.estimation import CHARGE, TURBOFAN, last_rows, random_walks, trips
from benchmarks.harness import DATA, job, predictions, process, rmse, scratch, table
from benchmarks.selection import passes
from leadline.learning.networks import Design
from leadline.simulation.agv import simulate_agv

RNN = Design("rnn", (12, 1), 5, output="sigmoid")


def charge_ahead():
    out, summary, cost = job(
        "train", DATA / "bmw-i3/train", "--target", CHARGE, "--exclude", "*SoC*", "--horizon", "60s"
    )
    test = trips("test")
    now, later = test[CHARGE].to_numpy(), test.groupby("trip")[CHARGE].shift(-600).to_numpy()
    forecast = np.where(np.isnan(now), np.nan, predictions(out, DATA / "bmw-i3/test")["prediction"])
    stated = summary["validation"]["rmse"] / summary["validation"]["baseline_rmse"]
    print(
        f"Test RMSE over no change: {rmse(forecast, later) / rmse(now, later):.3f} (stated "
        f"{stated:.3f}), {cost.seconds:.0f} s"
    )
    walks = job("train", random_walks(1), "--target", "target", "--horizon", 10)[1]["validation"]
    print(
        f"Random walks: {walks['rmse'] / walks['baseline_rmse']:.3f}; learned: {walks['learned']}"
    )


def lstm():
    out, _, cost = job("train", DATA / "cmapss/FD001_train.csv.gz", *TURBOFAN, "--model", "lstm")
    test = pd.read_csv(path := DATA / "cmapss/FD001_test.csv.gz")
    last = last_rows(test)
    print(
        "FD001: RMSE "
        f"{rmse(predictions(out, path)['prediction'].to_numpy()[last], test['rul'][last]):.1f}, "
        f"{cost.seconds:.0f} s"
    )


def _windows():
    charge = (
        pl.concat(simulate_agv(runs=17).values())["state_of_charge [%]"].to_numpy()[:29_479] / 100
    )
    windows = np.lib.stride_tricks.sliding_window_view(charge.astype(np.float32), 6)
    return windows[:, :5].copy(), windows[:, 5:].copy()


def _ours(epochs):
    from leadline.learning.training import Schedule, train_network

    x, y = _windows()
    return np.mean((train_network(RNN, (x, y), Schedule(epochs, 2), 0).predict(x) - y) ** 2)


def _theirs(epochs):
    """The same network from the same first weights, in eager PyTorch."""
    import torch

    x, y = map(torch.from_numpy, _windows())
    cell, head = torch.nn.RNN(1, 12, batch_first=True), torch.nn.Linear(12, 1)
    first = {
        name: torch.from_numpy(values.T.copy())
        for name, values in RNN.initial_weights(5, 0).items()
    }
    cell.weight_ih_l0.data, cell.weight_hh_l0.data, cell.bias_ih_l0.data = (
        first["in"],
        first["loop"],
        first["bias"],
    )
    head.weight.data, head.bias.data = first["w0"], first["b0"]
    cell.bias_hh_l0.data.zero_()
    cell.bias_hh_l0.requires_grad = False
    adam, random = (
        torch.optim.Adam([*cell.parameters(), *head.parameters()]),
        np.random.default_rng(0),
    )

    def loss(rows):
        return torch.mean((torch.sigmoid(head(cell(x[rows, :, None])[1][0])) - y[rows]) ** 2)

    began = time.perf_counter()
    for _ in range(epochs):
        for rows in torch.from_numpy(random.permutation(len(x)).reshape(-1, 2)):
            adam.zero_grad()
            loss(rows).backward()
            adam.step()
    return loss(slice(None)).item(), time.perf_counter() - began


def papers_rnn():
    """PyTorch runs two epochs, and its time is multiplied up."""
    whole = process(
        sys.executable, "-c", "from benchmarks.forecasting import _ours; _ours(100)"
    ).seconds
    loss, seconds = _theirs(2)
    rows = [
        ("Leadline, imports and compilation included", whole, _ours(2)),
        ("PyTorch, 2 epochs × 50", 50 * seconds, loss),
    ]
    table(["", "100 epochs, s", "MSE after 2 epochs"], rows)


def study():
    from benchmarks.plain_study import plain_cell

    data = passes()
    out, summary, cost = job("study", *data)
    results = pl.read_csv(out / "results.csv")
    print(f"{results.height} cells in {cost.seconds:.0f} s.", *summary["verdict"])
    # Every 67th cell, in the grid's order, times the plain loop; all of it would take hours.
    sample, began = results.sort("scale", "denoise", "selector", "model")[::67], time.perf_counter()
    differences = [
        abs(plain_cell(data[0], cell) / cell["rmse"] - 1) for cell in sample.iter_rows(named=True)
    ]
    plain = (time.perf_counter() - began) * results.height / sample.height
    print(
        f"A plain loop, from {sample.height} cells: {plain:.0f} s; RMSEs differ by at most "
        f"{max(differences):.1%}."
    )


def papers_tables():
    for example in ("multisensor", "correlation_forest"):
        out = scratch() / "table.md"
        process("sh", "-c", f"{sys.executable} examples/{example}.py > {out}")
        print(out.read_text())


BENCHMARKS = [charge_ahead, lstm, papers_rnn, study, papers_tables]
