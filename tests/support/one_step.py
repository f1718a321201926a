"""Save the weights after one step and the losses of two: `one_step.py MODE WEIGHTS RESULT`."""

import sys

import numpy as np

from adain_cyclegan import backend
from adain_cyclegan.recipe import Noise
from adain_cyclegan.stable.config import StableConfig
from adain_cyclegan.stable.recipe import StableRecipe
from adain_cyclegan.training import make_step

mode, start, result = sys.argv[1:]
if mode == "mirrored":
    (cpu,) = backend.tf.config.list_physical_devices("CPU")
    backend.tf.config.set_logical_device_configuration(cpu, [backend.tf.config.LogicalDeviceConfiguration()] * 2)
batch = 2 if mode == "single" else 1
step = make_step(StableRecipe(StableConfig(width=4, patch=32, batch=batch, steps=2), Noise(30, 15)), mode)
players = step.state.trainer.players
for variable, value in zip((v for one in players for v in one.variables), np.load(f"{start}/start.npz").values()):
    variable.assign(value)
patches = np.random.default_rng(0).normal(0, 0.03, (2, 8, 32, 32, 1)).astype(np.float32)
batches = step.batches(lambda number: tuple(patches[:, number * batch : (number + 1) * batch]), 0)
losses = [float(step(next(batches))["generator"])]
step.sync()
weights = np.concatenate([weight.numpy().ravel() for player in players for weight in player.weights])
losses.append(float(step(next(batches))["generator"]))
assert step.agree(5)
np.savez(result, weights=weights, losses=losses, chief=step.is_chief)
