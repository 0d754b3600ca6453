"""Kernels, features, the banded chain, the integrator and scoring rules: arrays in and out."""
