"""The tables that the field's tools write. A layout returns None for any other sheet."""

from collections.abc import Callable, Mapping

import pandas as pd

from mmcd._core.errors import InputError
from mmcd.formats.layouts import clinical, counts, long, maf, matrices, olink, spectrometry
from mmcd.formats.sheet import Sheet

type Layout = Callable[[Sheet], Sheet | Mapping[str, Sheet] | None]

CLINICAL_LAYOUTS: dict[str, Layout] = {
    "cBioPortal's clinical data": clinical.read_cbioportal,
    "GDC's clinical table": clinical.read_gdc,
    "Xena's clinical table": clinical.read_xena,
    "QIIME's metadata": clinical.read_qiime,
    "a REDCap export": clinical.read_redcap,
}
# The first match is used, so the loosest signatures come last.
LAYOUTS: dict[str, Layout] = CLINICAL_LAYOUTS | {
    "GCT": matrices.read_gct,
    maf.NAME: maf.read_maf,
    "cBioPortal's data": matrices.read_cbioportal,
    "Firehose's matrix": matrices.read_firehose,
    "GISTIC's output": matrices.read_gistic,
    "GEO's series matrix": matrices.read_geo,
    "featureCounts' output": counts.read_featurecounts,
    "STAR's counts": counts.read_star,
    "HTSeq's counts": counts.read_htseq,
    "Salmon's or kallisto's counts": counts.read_salmon,
    "QIIME's feature table": counts.read_qiime,
    "MaxQuant's output": spectrometry.read_maxquant,
    "FragPipe's proteins": spectrometry.read_fragpipe,
    "DIA-NN's output": spectrometry.read_diann,
    "Spectronaut's proteins": spectrometry.read_spectronaut,
    "MZmine's peaks": spectrometry.read_mzmine,
    "Olink's NPX table": olink.read_long,
    "Olink's wide NPX table": olink.read_wide,
    "a distance matrix": matrices.read_distances,
    "MetaboAnalyst's table": matrices.read_metaboanalyst,
    "a long table": long.read_long,
}


def apply_layout(sheet: Sheet, layouts: Mapping[str, Layout]) -> Mapping[str, Sheet]:
    """Return the tables of `sheet` under the first of `layouts` that matches, or else itself."""
    for name, layout in layouts.items():
        if (result := layout(sheet)) is not None:
            views = {"": result} if isinstance(result, Sheet) else result
            for view in views.values():
                if isinstance(view.content, pd.DataFrame) and view.frame.empty:
                    raise InputError("the table is empty: no row holds a labelled value")
                view.layout = name
                view.notes.insert(0, f"it was read as {name}.")
            return views
    return {"": sheet}
