"""One classifier of new samples, behind `Result.predict` and `Result.validate`."""

from mmcd.assign._classifier import Reference, predict
from mmcd.assign._validation import Validation, validate

__all__ = ["Reference", "Validation", "predict", "validate"]
