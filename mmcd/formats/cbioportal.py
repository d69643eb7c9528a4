"""A cBioPortal study: meta files that describe the data files, case lists and gene panels.

The specification is https://docs.cbioportal.org/file-formats/.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from mmcd._core.errors import format_names
from mmcd._core.resources import check_memory
from mmcd.formats.layouts import clinical, maf
from mmcd.formats.sheet import Sheet
from mmcd.formats.text import read_text
from mmcd.types.table import Table, to_dense

type Fields = dict[str, str]

_MEASURED_TYPES = (
    *("COPY_NUMBER_ALTERATION", "GENERIC_ASSAY", "METHYLATION", "MRNA_EXPRESSION"),
    *("MUTATION_EXTENDED", "PROTEIN_LEVEL"),
)
# In order of preference: calls and z-scores are derived from the values.
_DATATYPES = ("CONTINUOUS", "LOG2-VALUE", "LIMIT-VALUE", "MAF", "DISCRETE", "Z-SCORE")
# Assays that the specification files under the same alteration type as another.
_SUBTYPE = re.compile(r"mi(?:cro)?.?rna|rppa|phospho|acetyl", re.IGNORECASE)
_NOT_AN_ASSAY = re.compile(r"ancestry|p.?value", re.IGNORECASE)
_WHOLE_EXOME = re.compile(r"|NA|.*(W[EXG]S|exome|genome).*", re.IGNORECASE)
_DEFAULT_CLINICAL_FILES = ("data_clinical_sample.txt", "data_clinical_patient.txt")


def _read_fields(path: Path) -> Fields:
    """Return the "key: value" lines of a meta file, a case list or a gene panel."""
    if not path.is_file() or path.stat().st_size > 10_000_000:
        return {}
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    return {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}


def is_meta_file(path: Path) -> bool:
    is_named = re.search(r"(\b|_)meta(\b|_)", path.name.lower())
    return bool(is_named) and "cancer_study_identifier" in _read_fields(path)


def read_meta_files(directory: Path) -> dict[str, Fields]:
    """Return the fields of each meta file, by the name of the data file that it describes."""
    paths = filter(is_meta_file, sorted(directory.glob("*meta*", case_sensitive=False)))
    metas = (fields for fields in map(_read_fields, paths) if "data_filename" in fields)
    return {Path(fields["data_filename"]).name: fields for fields in metas}


def get_exclusion_reasons(directory: Path, metas: dict[str, Fields]) -> dict[str, str]:
    """Return why each declared data file is not a modality; "" for the one file of each assay."""
    reasons: dict[str, str] = {}
    profiles: dict[tuple[str, str], list[tuple[int, int, str]]] = {}
    for name, fields in metas.items():
        alteration, datatype = fields.get("genetic_alteration_type", ""), fields.get("datatype", "")
        assay = fields.get("generic_assay_type", alteration)
        description = " ".join([assay, fields.get("stable_id", ""), name])
        is_measured = alteration in _MEASURED_TYPES and datatype in _DATATYPES
        if not (directory / name).is_file():
            continue
        if not is_measured or _NOT_AN_ASSAY.search(description):
            reasons[name] = f"its meta file declares {assay}, which is not a modality"
            continue
        subtype = match[0][:2].lower() if (match := _SUBTYPE.search(description)) else ""
        rank = _DATATYPES.index(datatype), -(directory / name).stat().st_size, name
        profiles.setdefault((assay, subtype), []).append(rank)
    for ranks in profiles.values():
        selected, *others = (name for _, _, name in sorted(ranks))
        reasons |= {selected: ""} | dict.fromkeys(others, f"the same assay as {selected}")
    return reasons


def find_clinical_files(directory: Path) -> list[Path]:
    """Return the study's file of sample attributes and its file of patient attributes."""
    metas = read_meta_files(directory)
    datatypes = "SAMPLE_ATTRIBUTES", "PATIENT_ATTRIBUTES"
    names = [name for type_ in datatypes for name in metas if metas[name].get("datatype") == type_]
    paths = (directory / name for name in names or _DEFAULT_CLINICAL_FILES)
    return list(filter(Path.is_file, paths))


def apply_study_files(sheet: Sheet, path: Path) -> Sheet:
    """Complete a table with what the other files of its study declare about it."""
    if sheet.axis is None:
        paths = find_clinical_files(path.parent) if sheet.has("PATIENT_ID") else []
        if path not in paths or len(paths) != 2:
            return sheet
        other = read_text(paths[1 - paths.index(path)], sheet.context)[""]
        other = clinical.read_cbioportal(other) or other
        return _join_clinical(*((sheet, other) if sheet.has("SAMPLE_ID") else (other, sheet)))
    metas = read_meta_files(path.parent) if sheet.layout else {}
    is_maf = sheet.layout == maf.NAME
    if path.name not in metas and not (is_maf and path.name.startswith("data_mutations")):
        return sheet
    stable_id = metas.get(path.name, {}).get("stable_id", "mutations" if is_maf else "")
    panels = _read_panel_matrix(path.parent, metas, stable_id)
    if is_maf:
        case_lists = map(_read_fields, sorted(path.parent.glob("case_lists/*")))
        sequenced = (c for c in case_lists if c.get("stable_id", "").endswith("_sequenced"))
        ids = [name for c in sequenced for name in re.split("[\t,]", c.get("case_list_ids", ""))]
        sheet = maf.add_samples(sheet, [*ids, *panels.index[~panels.isin(["", "NA"])]])
    return _mask_unsequenced_genes(sheet, panels, path.parent) if panels.nunique() > 1 else sheet


def _join_clinical(samples: Sheet, patients: Sheet) -> Sheet:
    has_sample = patients.get_text("PATIENT_ID").isin(samples.get_text("PATIENT_ID"))
    patients = patients.drop_rows(~has_sample, "a patient without a sample", "PATIENT_ID")
    frame = samples.frame.merge(patients.frame, "left", "PATIENT_ID", suffixes=("", "_PATIENT"))
    frame = frame[["SAMPLE_ID", *frame.columns.drop("SAMPLE_ID")]]
    origin = f"{patients.origin} with {Path(samples.origin).name}"
    types = patients.declared_types | samples.declared_types
    return samples.derive(frame, origin=origin, declared_types=types, is_clinical=True)


def _read_panel_matrix(directory: Path, metas: dict[str, Fields], stable_id: str) -> pd.Series:
    """Return each sample's gene panel in the profile `stable_id`."""
    for name, fields in metas.items():
        if fields.get("datatype") == "GENE_PANEL_MATRIX":
            matrix = pd.read_csv(directory / name, sep="\t", dtype=str, keep_default_na=False)
            if stable_id in matrix:
                return matrix.set_index(matrix.columns[0])[stable_id].groupby(level=0).first()
    return pd.Series(dtype=str)


def _mask_unsequenced_genes(sheet: Sheet, panels: pd.Series, directory: Path) -> Sheet:
    """Mark a gene outside a sample's panel as missing, unless it has a call."""
    table = sheet.content
    if is_maf := isinstance(table, Table):
        check_memory(9 * np.prod(table.values.shape), "Applying the gene panels", "Use one panel.")
        frame = pd.DataFrame(to_dense(table.values), table.ids, table.features).T
    else:
        frame = sheet.frame
    definitions = map(_read_fields, directory.glob("**/*panel*", case_sensitive=False))
    gene_lists = {d.get("stable_id"): d.get("gene_list", "").split() for d in definitions}
    is_outside, unknown_panels = np.zeros(frame.shape, bool), []
    for panel, ids in panels.index.groupby(panels).items():
        in_panel = frame.columns.isin(ids)
        if gene_lists.get(panel):
            is_outside[np.ix_(~frame.index.isin(gene_lists[panel]), in_panel)] = True
        elif is_maf and not _WHOLE_EXOME.fullmatch(panel):
            unknown_panels.append(panel)
            is_outside[np.ix_(~frame.loc[:, in_panel].any(axis=1), in_panel)] = True
    is_outside &= (frame == 0).to_numpy()
    sheet = sheet.derive(frame.mask(is_outside), axis=1)
    sheet.notes.append(f"{is_outside.sum():,} value(s) outside their gene panel are missing.")
    if unknown_panels:
        sheet.notes.append(
            f"the genes of the panel(s) {format_names(unknown_panels)} are unknown, so a gene "
            "counts as sequenced only if a sample of that panel has a mutation in it. Add each "
            "panel's data_gene_panel file to the study."
        )
    return sheet
