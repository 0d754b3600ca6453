"""From sequences to a fitted model."""
