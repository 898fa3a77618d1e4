"""Small networks. One forward pass serves numpy, for predicting, and JAX, for training."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

from leadline.core.records import Floats, Record
from leadline.learning.predictors import Predictor

Cell = Literal["dense", "rnn", "gru", "lstm"]
Weights = dict[str, Any]
_GATES = {"rnn": 1, "gru": 3, "lstm": 4}


class Design(Record, saved_as="network-design"):
    """The layers' `widths`, the last being the output.

    A recurrent `cell` is the first layer, and reads `window` steps, oldest first.
    """

    cell: Cell
    widths: tuple[int, ...]
    window: int = 1
    activation: Literal["tanh", "relu"] = "tanh"
    output: Literal["linear", "sigmoid", "softmax"] = "linear"

    def initial_weights(self, features: int, seed: int) -> Weights:
        random, weights = np.random.default_rng(seed), {}

        def glorot(rows: int, columns: int) -> Floats:
            return random.uniform(-1, 1, (rows, columns)) * np.sqrt(6 / (rows + columns))

        sizes = [features, *self.widths]
        if self.cell != "dense":
            units, gates = self.widths[0], _GATES[self.cell]
            turns = [np.linalg.qr(random.normal(size=(units, units)))[0] for _ in range(gates)]
            weights = {
                "in": glorot(features // self.window, gates * units),
                "loop": np.hstack(turns),
            }
            weights["bias"] = np.zeros(gates * units)
            if self.cell == "lstm":
                weights["bias"][units : 2 * units] = 1  # start by remembering
            sizes = sizes[1:]
        for layer in range(len(sizes) - 1):
            weights[f"w{layer}"] = glorot(sizes[layer], sizes[layer + 1])
            weights[f"b{layer}"] = np.zeros(sizes[layer + 1])
        return {name: values.astype(np.float32) for name, values in weights.items()}

    def forward(
        self, xp: Any, fold: Callable, weights: Weights, inputs: Any, gate: Callable
    ) -> Any:
        """Outputs, before any softmax.

        `xp` is numpy or its like, `fold(step, state, sequence)` runs a recurrence, and
        `gate(layer, values)` may drop out or silence hidden units.
        """
        layers = len(self.widths) - (self.cell != "dense")
        values = inputs if self.cell == "dense" else gate(-1, self._read(xp, fold, weights, inputs))
        for layer in range(layers):
            values = values @ weights[f"w{layer}"] + weights[f"b{layer}"]
            if layer < layers - 1:
                values = gate(
                    layer, xp.tanh(values) if self.activation == "tanh" else xp.maximum(values, 0)
                )
        return _sigmoid(xp, values) if self.output == "sigmoid" else values

    def _read(self, xp: Any, fold: Callable, weights: Weights, inputs: Any) -> Any:
        steps = inputs.reshape(len(inputs), self.window, len(weights["in"])).swapaxes(0, 1)
        driven = steps @ weights["in"] + weights["bias"]

        def step(state: tuple[Any, Any], drive: Any) -> tuple[Any, Any]:
            hidden, memory = state
            looped = hidden @ weights["loop"]
            if self.cell == "rnn":
                return xp.tanh(drive + looped), memory
            if self.cell == "gru":
                (r, z, n), (hr, hz, hn) = xp.split(drive, 3, axis=1), xp.split(looped, 3, axis=1)
                keep = _sigmoid(xp, z + hz)
                return keep * hidden + (1 - keep) * xp.tanh(n + _sigmoid(xp, r + hr) * hn), memory
            enter, stay, news, show = xp.split(drive + looped, 4, axis=1)
            memory = _sigmoid(xp, stay) * memory + _sigmoid(xp, enter) * xp.tanh(news)
            return _sigmoid(xp, show) * xp.tanh(memory), memory

        nothing = xp.zeros((len(inputs), self.widths[0]), driven.dtype)
        return fold(step, (nothing, nothing), driven)[0]


def _sigmoid(xp: Any, values: Any) -> Any:
    return 0.5 + 0.5 * xp.tanh(values / 2)


def _fold(step: Callable, state: Any, sequence: Floats) -> Any:
    for item in sequence:
        state = step(state, item)
    return state


def softmax(logits: Floats) -> Floats:
    shares = np.exp(logits - logits.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)


class Network(Predictor, saved_as="network"):
    """Its outputs are multiplied by `scale` and raised by `offset`."""

    design: Design
    weights: Weights
    scale: float = 1.0
    offset: float = 0.0

    def predict(self, features: Floats, gate: Callable = lambda _, values: values) -> Floats:
        blocks = np.array_split(features, len(features) // 1024 + 1)
        forward = partial(self.design.forward, np, _fold, self.weights, gate=gate)
        outputs = np.vstack([forward(block.astype(float)) for block in blocks])
        if self.design.output == "softmax":
            return softmax(outputs)
        return outputs * self.scale + self.offset
