"""Estimating the parameters of an equation whose form the user knows."""
