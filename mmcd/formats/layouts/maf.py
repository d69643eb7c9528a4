"""The Mutation Annotation Format: a row for each variant, which becomes 0 or 1 for each gene."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from mmcd.formats.sheet import Sheet, to_labels
from mmcd.types import Settings
from mmcd.types.table import Table, to_table

NAME = "a MAF"
# The classes that cBioPortal skips on import, since they leave the protein unchanged.
_SILENT_CLASSES = ("Silent", "Intron", "3'UTR", "3'Flank", "5'UTR", "5'Flank", "IGR", "RNA")
_SAMPLE, _GENE = "Tumor_Sample_Barcode", "Hugo_Symbol"


def read_maf(sheet: Sheet) -> Sheet | None:
    if not sheet.has(_GENE, _SAMPLE):
        return None
    sheet.exclude_unused_columns([_GENE, _SAMPLE, "Variant_Classification"], "variant annotation")
    rows, ids = pd.factorize(sheet.get_text(_SAMPLE))
    is_silent = sheet.get_text("Variant_Classification").isin(_SILENT_CLASSES)
    is_silent |= sheet.get_text(_GENE).isin(["", "Unknown"])
    sheet.exclude("row", sheet.frame.index[is_silent], "a silent or non-coding variant")
    columns, genes = pd.factorize(sheet.get_text(_GENE)[~is_silent], sort=True)
    coordinates = rows[~is_silent], columns
    counts = sparse.csr_array((np.ones(len(columns)), coordinates), (len(ids), len(genes)))
    table = to_table(counts > 0)._replace(ids=ids, features=genes)
    lines = (" ".join(row) for row in sheet.preamble if row[0].startswith("#sequenced_samples:"))
    sequenced_ids = [name for line in lines for name in line.partition(":")[2].split()]
    sheet = sheet.derive(table, axis=0, preamble=[], defaults=Settings(kind="binary"))
    sheet.merge_name = "mutations" if len(ids) == 1 and not sequenced_ids else ""
    return add_samples(sheet, sequenced_ids)


def add_samples(sheet: Sheet, sequenced_ids: Iterable[str]) -> Sheet:
    """Append a row of zeros for each sequenced sample that has no variant."""
    table = sheet.content
    assert isinstance(table, Table)
    new_ids = to_labels(sequenced_ids).difference([*table.ids, ""], sort=False)
    if new_ids.empty:
        return sheet
    zeros = sparse.csr_array((len(new_ids), len(table.features)), dtype=table.values.dtype)
    values = to_table(sparse.vstack([sparse.csr_array(table.values), zeros])).values
    table = table._replace(values=values, ids=table.ids.append(new_ids))
    sheet = sheet.derive(table, merge_name="")
    sheet.notes.append(f"{len(new_ids):,} sequenced sample(s) have no variant and are all zero.")
    return sheet
