"""MaRS and AReS: parameters from samples of slopes."""
