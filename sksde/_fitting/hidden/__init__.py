"""Hidden states: an average of autoregressions on memories of the columns and the controls."""

from .fit import MAX_HIDDEN, TooFewSteps, fit_hidden
from .held_out import HeldOut
from .triage import may_have_hidden_states

__all__ = ["MAX_HIDDEN", "HeldOut", "TooFewSteps", "fit_hidden", "may_have_hidden_states"]
