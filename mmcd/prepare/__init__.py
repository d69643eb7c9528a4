"""The user's steps on Modalities, and the Preprocessor that turns a modality into points.

Each step is recorded in its modality's `preparation`, is saved with a result, and is done again to
the new samples of `predict` and `validate`.
"""

from mmcd.prepare._adjust import adjust
from mmcd.prepare._embed import embed, fit_preprocessors
from mmcd.prepare._filters import max_gaps, min_frequency, most_variable
from mmcd.prepare._log import log, normalise_assay
from mmcd.prepare._new_samples import get_pending_steps, match_features, repeat_steps
from mmcd.prepare._preprocessor import Preprocessor

__all__ = [
    "Preprocessor",
    "adjust",
    "embed",
    "fit_preprocessors",
    "get_pending_steps",
    "log",
    "match_features",
    "max_gaps",
    "min_frequency",
    "most_variable",
    "normalise_assay",
    "repeat_steps",
]
