"""Time to an event, by community: Kaplan-Meier curves, the log-rank test and the Cox model.

`outcomes` is always a table by sample id with the columns `time` and `event`.
"""

from mmcd.survival._compare import Survival, compare_survival
from mmcd.survival._cox import hazard_ratios
from mmcd.survival._log_rank import LogRank, log_rank

__all__ = ["LogRank", "Survival", "compare_survival", "hazard_ratios", "log_rank"]
