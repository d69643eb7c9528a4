"""Which mutations are enriched in which community."""

import numpy as np
import pandas as pd
import scipy
from scipy import sparse

from mmcd.evidence._markers import compute_fisher_p_values
from mmcd.types import Modalities, Modality

MIN_CARRIERS = 3  # a rarer mutation could not be significant, and would cost the others power
_COLUMNS = [
    *("community", "modality", "feature", "mutated", "samples", "share_inside", "share_outside"),
    *("odds_ratio", "p_value", "fdr"),
]


def compute_mutation_enrichment(data: Modalities, labels: pd.Series) -> pd.DataFrame:
    """Run Fisher's exact test of each 0/1 feature, in each community against the other samples."""
    tables = [
        _compare_carriers(modality.take(labels.index), labels).assign(modality=name)
        for name, modality in data.items()
        if modality.kind == "binary"
    ]
    table = pd.concat(tables)[_COLUMNS] if tables else pd.DataFrame(columns=_COLUMNS)
    return table.sort_values("p_value", kind="stable", ignore_index=True)


def _compare_carriers(modality: Modality, labels: pd.Series) -> pd.DataFrame:
    codes, communities = pd.factorize(labels.loc[modality.ids], sort=True)
    membership, values = np.eye(len(communities))[codes].T, modality.values
    overlaps = membership @ sparse.csr_array(values == 1)
    sizes = membership.sum(axis=1)[:, None] - membership @ sparse.csr_array(values != values)
    carriers, totals = (np.broadcast_to(one.sum(axis=0), one.shape) for one in (overlaps, sizes))
    is_tested = np.minimum(carriers, totals - carriers) >= MIN_CARRIERS
    is_tested &= (sizes > 0) & (sizes < totals)
    overlaps, sizes, carriers, totals = (
        counts[is_tested] for counts in (overlaps, sizes, carriers, totals)
    )
    rows, features = is_tested.nonzero()
    p_values = compute_fisher_p_values(overlaps, sizes, carriers, totals)
    outside_carriers, outside_sizes = carriers - overlaps, totals - sizes
    with np.errstate(divide="ignore"):
        odds_ratios = overlaps * (outside_sizes - outside_carriers)
        odds_ratios /= (sizes - overlaps) * outside_carriers
    columns = {
        "community": communities[rows],
        "feature": modality.features[features],
        "mutated": overlaps.astype(int),
        "samples": sizes.astype(int),
        "share_inside": overlaps / sizes,
        "share_outside": outside_carriers / outside_sizes,
        "odds_ratio": odds_ratios,
        "p_value": p_values,
        "fdr": scipy.stats.false_discovery_control(p_values),
    }
    return pd.DataFrame(columns)
