"""The model of the GP estimators."""

from __future__ import annotations

from dataclasses import replace

from .._numerics.process import Process
from .learned_diffusion import LearnedDiffusion
from .learned_drift import LearnedDrift
from .statespace import StateSpace

LearnedModel = StateSpace[LearnedDrift, LearnedDiffusion]


def with_force(model: LearnedModel, force: Process) -> LearnedModel:
    return replace(model, drift=replace(model.drift, force=force))
