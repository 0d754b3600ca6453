"""The trend model: a sum of hidden linear SDEs for each column."""
