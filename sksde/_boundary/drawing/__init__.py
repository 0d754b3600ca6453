"""What `Forecast.plot` needs, which `sksde.plotting` builds on. Nothing else loads Matplotlib."""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ModuleNotFoundError("Plots need Matplotlib: pip install matplotlib")
