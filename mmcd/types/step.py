"""The record of one step in a table's preparation."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Step(NamedTuple):
    """What was done to a table, with all that is needed to do the same to new samples.

    Attributes
    ----------
    name
        "log", "adjust" or "filter".
    description
        The step in words, to follow the modality's name.
    features
        The features that it was given.
    learned
        What it learned from the samples, as arrays of numbers or text.
    """

    name: str
    description: str
    features: pd.Index
    learned: dict[str, np.ndarray]
