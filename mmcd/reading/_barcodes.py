"""TCGA barcodes, which name a patient, then a sample, then its vial, portion and aliquot."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

_BARCODE = re.compile(
    r"(TCGA|TARGET)[-._](\w\w)[-._]([A-Z\d]{4,6})(?:[-._](\d\d)[A-Z]?(?:[-._].*)?)?", re.IGNORECASE
)


def are_barcodes(labels: pd.Index) -> bool:
    probe = labels[:: len(labels) // 50 + 1]
    return sum(isinstance(x, str) and bool(_BARCODE.fullmatch(x)) for x in probe) > len(probe) / 2


def get_sample(barcode: str) -> str:
    """Return the patient and the sample type: 01 is a primary tumour, and 11 normal tissue."""
    match = _BARCODE.fullmatch(barcode)
    return "-".join(filter(None, match.groups())).upper() if match else barcode


def get_patient(barcode: str) -> str:
    match = _BARCODE.fullmatch(barcode)
    return "-".join(match.groups()[:3]).upper() if match else barcode


def _get_first_barcodes(barcodes: Iterable[str]) -> dict[str, str]:
    """Return, by sample, the barcode that sorts first: that of the first vial."""
    return {get_sample(barcode): barcode for barcode in sorted(barcodes, reverse=True)}


def join_barcodes(tables: Mapping[str, pd.Index]) -> dict[str, tuple[np.ndarray, pd.Index]]:
    """Return, for each table of barcodes, the rows to take and their sample-level ids.

    A patient's row is taken once for each sample of that patient.
    """
    tables = {name: ids for name, ids in tables.items() if are_barcodes(ids)}
    largest = set(max(tables.values(), key=len, default=()))
    are_spelled_alike = all(largest.issuperset(ids) for ids in tables.values())
    samples_by_patient = defaultdict(list)
    for sample in sorted({get_sample(barcode) for ids in tables.values() for barcode in ids}):
        if sample != get_patient(sample):
            samples_by_patient[get_patient(sample)].append(sample)
    joined = {}
    for name, ids in tables.items():
        rows = np.flatnonzero(ids.astype(object).isin(_get_first_barcodes(ids).values()))
        joined[name] = rows, ids[rows]
        if not are_spelled_alike:
            groups = [samples_by_patient.get(x, [x]) for x in ids[rows].map(get_sample)]
            joined[name] = rows.repeat(list(map(len, groups))), pd.Index(np.concatenate(groups))
    return joined


def match_barcodes(ids: pd.Index, labels: pd.Index) -> np.ndarray:
    """Return the index in `labels` of each id's sample, or else of its patient, or -1."""
    first = _get_first_barcodes(labels)
    # An id that names only a patient takes that patient's first sample, which is the tumour.
    by_patient = {get_patient(sample): first[sample] for sample in sorted(first, reverse=True)}
    indices = {label: index for index, label in enumerate(labels)}
    matches = (
        first.get(get_sample(x)) or first.get(get_patient(x)) or by_patient.get(get_sample(x), "")
        for x in ids
    )
    return np.array([indices.get(label, -1) if label else -1 for label in matches])
