"""The one training loop for networks, in JAX. A whole epoch is one compiled call."""

import os
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from leadline.core.errors import InputError
from leadline.core.execution import cache_folder, progress
from leadline.core.records import Floats
from leadline.learning.networks import Design, Network

# Folds train side by side, and must share a GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree

if "JAX_COMPILATION_CACHE_DIR" not in os.environ and (_cache := cache_folder("jax")):
    jax.config.update("jax_compilation_cache_dir", str(_cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)

Pair = tuple[Floats, Floats]


@dataclass(frozen=True)
class Schedule:
    """Adam. With `patience`, training stops once the held-out loss has not fallen for so long."""

    epochs: int = 100
    batch_size: int = 64
    learning_rate: float = 1e-3
    dropout: float = 0.0
    weight_decay: float = 0.0
    patience: int = 0


def train_network(
    design: Design, examples: Pair, schedule: Schedule, seed: int, held_out: Pair | None = None
) -> Network:
    """Mean squared error, or cross-entropy for a softmax, plus the decay times all squared weights.

    With rows `held_out`, the weights returned are those that did best on them.
    """
    count, batch = len(examples[0]), min(schedule.batch_size, len(examples[0]))
    weights = design.initial_weights(examples[0].shape[1], seed)
    epoch, loss_of, start = _compiled(
        astuple(design), examples[0].shape[1], schedule.dropout, schedule.weight_decay
    )
    flat, unflatten = ravel_pytree(weights)
    state, random = start(flat), np.random.default_rng(seed)
    data, check = _padded(examples), _padded(held_out) if held_out else None
    order = np.zeros((len(data[0]) // batch, batch), np.int32)
    best, least, waited = flat, np.inf, 0
    for number in progress(range(schedule.epochs), "Training", schedule.epochs):
        batches = count // batch
        order[:batches] = random.permutation(count)[: batches * batch].reshape(-1, batch)
        key = seed * 100_003 % 2**31 + number
        flat, state = epoch(
            flat, state, data, order.copy(), batches, schedule.learning_rate, np.uint32(key)
        )
        loss = float(loss_of(flat, check, len(held_out[0]))) if held_out else 0.0
        if not np.isfinite(loss) or not np.isfinite(flat).all():
            raise InputError(
                f"The network diverged in epoch {number + 1}: its loss is no longer a number. "
                "Lower --learning-rate."
            )
        best, least, waited = (flat, loss, 0) if loss <= least else (best, least, waited + 1)
        if schedule.patience and waited >= schedule.patience:
            break
    return Network(design, {name: np.asarray(values) for name, values in unflatten(best).items()})


def _padded(pair: Pair) -> tuple[Any, ...]:
    """Rows padded to a power of two, so that folds of unequal size share one compilation."""
    spare = (1 << (len(pair[0]) - 1).bit_length()) - len(pair[0])
    return tuple(
        jnp.asarray(np.pad(part.astype(np.float32), ((0, spare), (0, 0)))) for part in pair
    )


@lru_cache(maxsize=32)
def _compiled(
    design_values: tuple, features: int, dropout: float, decay: float
) -> tuple[Callable, ...]:
    design, adam = Design(*design_values), optax.scale_by_adam()
    # As one vector, the weights take one update per batch rather than one per array.
    unflatten = ravel_pytree(design.initial_weights(features, 0))[1]

    def fold(step: Callable, state: Any, sequence: Any) -> Any:
        def scanned(state: Any, item: Any) -> tuple[Any, None]:
            return step(state, item), None

        return jax.lax.scan(scanned, state, sequence, unroll=len(sequence) <= 8)[0]

    def losses(flat: Any, inputs: Any, targets: Any, key: Any = None) -> Any:
        def gate(layer: int, values: Any) -> Any:
            if key is None:
                return values
            own_key = jax.random.fold_in(key, layer + 1)
            kept = jax.random.bernoulli(own_key, 1 - dropout, values.shape)
            return values * kept / (1 - dropout)

        outputs = design.forward(jnp, fold, unflatten(flat), inputs, gate)
        if design.output == "softmax":
            return optax.softmax_cross_entropy(outputs, targets)
        return jnp.mean((outputs - targets) ** 2, axis=1)

    def epoch(
        flat: Any, state: Any, data: Any, order: Any, batches: Any, rate: Any, seed: Any
    ) -> Any:
        def learn(number: Any, carried: Any) -> Any:
            flat, state = carried
            key = jax.random.fold_in(jax.random.key(seed), number) if dropout else None
            batch = (part[order[number]] for part in data)
            gradient = jax.grad(lambda *given: losses(*given).mean())(flat, *batch, key)
            change, state = adam.update(gradient + 2 * decay * flat if decay else gradient, state)
            return flat - rate * change, state

        return jax.lax.fori_loop(0, batches, learn, (flat, state))

    def mean_loss(flat: Any, data: Any, count: Any) -> Any:
        return jnp.sum(losses(flat, *data) * (jnp.arange(len(data[0])) < count)) / count

    return jax.jit(epoch), jax.jit(mean_loss), adam.init
