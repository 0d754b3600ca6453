"""Filtering and smoothing of the trend model."""
