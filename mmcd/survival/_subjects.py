"""The independent units of a survival analysis."""

import pandas as pd

from mmcd.types import compute_hash_order


def select_units(outcomes: pd.DataFrame, labels: pd.Series, subjects: pd.Series | None) -> pd.Index:
    """Return the ids that have an outcome and a label, with at most one for each subject.

    A subject is represented in its most frequent community. Ties go to the sample with the longest
    follow-up, which is the earliest. A sample with no subject is a subject of its own.
    """
    ids = outcomes.index[labels.reindex(outcomes.index).notna()]
    if subjects is None or subjects.is_unique:
        return ids
    samples = pd.DataFrame(
        {"subject": subjects, "community": labels, "time": outcomes["time"]},
        index=ids[compute_hash_order(ids)],
    ).dropna()
    samples["frequency"] = samples.groupby(["subject", "community"]).transform("size")
    samples = samples.sort_values(["frequency", "time"], ascending=False, kind="stable")
    return ids.drop(samples.index[samples["subject"].duplicated()])
