"""A small cohort whose answer is known, and the visible text of a page."""

import re
from html import unescape

import numpy as np
import pandas as pd


def make_cohort(sample_count=60, group_count=3, widths=(20, 20), separation=1.5):
    """Return tables named rna, protein, x2..., and each sample's group."""
    rng = np.random.default_rng(0)
    ids = [f"s{index}" for index in range(sample_count)]
    truth = pd.Series(np.arange(sample_count) % group_count, ids, name="group")
    names = ["rna", "protein", *(f"x{index}" for index in range(2, len(widths)))]
    tables = {}
    for name, width in zip(names, widths, strict=False):
        centres = rng.normal(0, separation, (group_count, width))
        tables[name] = pd.DataFrame(rng.normal(centres[truth]), ids).add_prefix(f"{name}_")
    return tables, truth


def make_outcomes(truth):
    time = 10.0 * truth + 10 * np.arange(1, len(truth) + 1) / len(truth) * 3
    return pd.DataFrame({"time": time, "event": 1})


def extract_text(page):
    markup = r"<head>.*</head>|<style>.*?</style>|<script.*?</script>|<.*?>"
    return " ".join(unescape(re.sub(markup, " ", page, flags=re.S)).split())
