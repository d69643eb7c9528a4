"""Read counts: featureCounts, STAR, HTSeq, Salmon, kallisto and QIIME."""

from collections.abc import Collection

import pandas as pd

from mmcd.formats.sheet import Sheet
from mmcd.types import Settings

_STAR_SUMMARIES = ("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous")
_HTSEQ_SUMMARIES = (
    *("__no_feature", "__ambiguous", "__too_low_aQual"),
    *("__not_aligned", "__alignment_not_unique"),
)
UNASSIGNED_READS = (*_STAR_SUMMARIES, *_HTSEQ_SUMMARIES, "unmapped", "UNMAPPED")
_RNA_COUNTS = Settings(kind="count", assay="rna")


def read_featurecounts(sheet: Sheet) -> Sheet | None:
    annotation = "Geneid", "Chr", "Start", "End", "Strand", "Length"
    if not sheet.has(*annotation):
        return None
    is_sample = sheet.mask_other_than(*annotation)
    name = "counts" if sum(is_sample) == 1 else ""
    return sheet.select_sample_columns("Geneid", is_sample, defaults=_RNA_COUNTS, merge_name=name)


def read_salmon(sheet: Sheet) -> Sheet | None:
    if not (sheet.has("EffectiveLength", "NumReads") or sheet.has("eff_length", "est_counts")):
        return None
    is_count = [key in ("numreads", "estcounts") for key in sheet.keys]
    label, reason = sheet.headings[0], "not the estimated count"
    counts = sheet.select_sample_columns(label, is_count, reason, defaults=_RNA_COUNTS)
    return counts.derive(counts.frame, merge_name="counts")


def read_star(sheet: Sheet) -> Sheet | None:
    """The file of one sample has a column for each strandedness; only the GDC's has a header."""
    if (genes := _select_genes(sheet, _STAR_SUMMARIES)) is None:
        return None
    has_header = sheet.headings[0] not in _STAR_SUMMARIES and sheet.headings != list("0123")
    if has_header and "unstranded" not in sheet.headings:
        return genes
    index = genes.get_index("unstranded") if has_header else 0
    genes.exclude("column", genes.frame.columns.delete(index), "not the unstranded count")
    return genes.derive(genes.frame.iloc[:, [index]], merge_name="counts")


def read_htseq(sheet: Sheet) -> Sheet | None:
    genes = _select_genes(sheet, _HTSEQ_SUMMARIES)
    if genes is None or genes.frame.shape[1] > 1:
        return genes
    # The file of one sample has no header, so its first gene was read as one.
    gene, count = sheet.headings
    counts = genes.frame.iloc[:, 0]
    if count.isdigit():
        counts = pd.concat([pd.Series({gene: float(count)}), counts])
    return genes.derive(counts.to_frame(), merge_name="counts")


def _select_genes(sheet: Sheet, summaries: Collection[str]) -> Sheet | None:
    """Sorting moves the rows of `summaries`, so the whole first column is searched for them."""
    if not 0 < sheet.frame.iloc[:500_000, 0].isin(summaries).sum() <= len(summaries):
        return None
    label = sheet.headings[0]
    sheet = sheet.drop_rows(sheet.get_text(label).isin(summaries), "unassigned reads", label)
    is_sample = [index > 0 for index in range(len(sheet.headings))]
    return sheet.select_sample_columns(label, is_sample, defaults=_RNA_COUNTS)


def read_qiime(sheet: Sheet) -> Sheet | None:
    label = sheet.headings[0]
    if label not in ("#OTU ID", "#OTUID", "#FeatureID", "#Feature ID"):
        return None
    defaults = Settings(assay="microbiome")
    return sheet.select_sample_columns(label, sheet.mask_other_than(label), defaults=defaults)
