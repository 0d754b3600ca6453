"""The posterior of the states under a given model, on a banded chain."""
