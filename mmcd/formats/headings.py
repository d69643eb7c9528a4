"""Recognise the column headings that name samples, features and identifiers."""

import re

SAMPLES = "sample|patient|subject|participant|individual|donor|case|cell|specimen|mouse|animal|obs"
FEATURES = (
    "gene|feature|probe|probeset|protein|peptide|transcript|mirna|metabolite|compound|lipid|cpg"
    "|snp|variant|peak|otu|asv|taxon|taxa|marker|biomarker|variable|analyte|antibody|symbol"
    "|accession|uniprot|ensembl|entrez|hugo|hgnc|clade"
)
_ID = "ids?|identifier|names?|barcodes?|code|no|number|symbol"
_SAMPLE = re.compile(rf"(\w+ )*({SAMPLES})s? ?(submitter )?({_ID})|({SAMPLES}|barcode)s?")
_FEATURE = re.compile(rf"(({FEATURES})s? ?)+({_ID})?")
_IDENTIFIER = re.compile(r"(.* )?(\w?id|identifier)")
_WORD_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


def normalise_heading(heading: object) -> str:
    """Return `heading` in lower case with spaces between words: "patientID" is "patient id"."""
    return _WORD_BOUNDARY.sub(" ", str(heading)).strip().lower()


def is_sample_heading(heading: object) -> bool:
    return bool(_SAMPLE.fullmatch(normalise_heading(heading)))


def is_feature_heading(heading: object) -> bool:
    return bool(_FEATURE.fullmatch(normalise_heading(heading).replace("mi rna", "mirna")))


def is_id_heading(heading: object) -> bool:
    return bool(_IDENTIFIER.fullmatch(normalise_heading(heading))) or is_sample_heading(heading)
