"""Functions from numeric sequences to a fitted model, and from a model to its forecasts."""
