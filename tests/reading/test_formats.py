"""Each known format, written as its tool writes it, gives the right table."""

import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
from reading.cohort import assert_table_equal, create_cohort, get_excluded_names, write_tables
from scipy import io, sparse

import mmcd

TABLES, GROUPS = create_cohort(x=12, other=6)
X, OTHER = TABLES.values()
COUNTS = (2**X).round().astype(int)
RAW = 2 ** (X + 10)
ROWS = range(100, 112)


def prepend_columns(values, **columns):
    """Features in rows, after these columns. Underscores in their names stay."""
    return pd.concat([pd.DataFrame(columns, values.columns), values.T], axis=1)


def to_tsv(frame, **options):
    return frame.to_csv(sep="\t", **{"index": False} | options)


def insert_below_header(text, *lines):
    header, body = text.split("\n", 1)
    return "\n".join([header, *lines, body])


def join_cells(*cells):
    return "\t".join(map(str, cells))


def melt_table(values, sample, feature, value):
    return values.rename_axis(sample).reset_index().melt(sample, None, feature, value)


def format_maxquant():
    names = {"Protein IDs": X.columns, "Gene names": "A;B", "Peptides": ROWS, "Intensity": 1e9}
    frame = prepend_columns(RAW.rename("Intensity {}".format) * 3, **names)
    frame = frame.join(RAW.rename("LFQ intensity {}".format).T).assign(Reverse="", id=ROWS)
    frame["Potential contaminant"] = ""
    decoys = frame[:2].assign(**{"Reverse": ["+", ""], "Potential contaminant": ["", "+"]})
    return to_tsv(pd.concat([frame, decoys.assign(**{"Protein IDs": ["REV__1", "P02768"]})]))


def format_olink():
    frame = melt_table(X, "SampleID", "Assay", "NPX").assign(SampleType="SAMPLE", LOD=0.5)
    controls = frame[frame["SampleID"] == X.index[0]].assign(SampleID="C", SampleType="CONTROL")
    frame = pd.concat([frame, controls, controls])
    return frame.assign(OlinkID="OID" + frame["Assay"]).to_csv(sep=";", index=False)


def format_olink_wide():
    above = {"Panel": "Inflammation", "Assay": X.columns, "OlinkID": "OID" + X.columns}
    below = pd.DataFrame({"LOD": 0.5, "Missing Data freq.": "4%"}, X.columns).T
    frame = pd.concat([pd.DataFrame(above, X.columns).T, X, below])
    frame["plate"] = ["Inflammation", "Plate ID", "", *["first"] * 36, "", ""]
    return to_tsv(frame, index=True, header=False)


def format_diann_report():
    frame = melt_table(RAW, "Run", "Protein.Group", "PG.MaxLFQ").assign(**{"Q.Value": 0.001})
    uncertain = frame.assign(**{"Q.Value": 0.04, "PG.MaxLFQ": 1e3})
    return to_tsv(pd.concat([uncertain, frame, frame]))


def format_firehose_methylation():
    header = join_cells("Hybridization REF", *X.index.repeat(3))
    quantities = join_cells(
        "Composite Element REF", *["Beta_value", "Gene_Symbol", "Chromosome"] * 36
    )
    body = [join_cells(name, *(f"{x}\tTP53\t17" for x in X[name])) for name in X]
    return "\n".join([header, quantities, *body])


def format_gistic_lesions():
    limits = {"Descriptor": "1q22", "q values": 1e-5, "Broad or Focal": ""}
    calls = prepend_columns(
        X, **{"Unique Name": X.columns} | limits | {"Amplitude Threshold": "0: t<0.1"}
    )
    duplicate = calls.assign(**{"Unique Name": X.columns + " - CN values"})
    return to_tsv(pd.concat([calls, duplicate])).replace("\n", "\t\n")


def format_with_summaries(*names):
    return COUNTS.assign(**dict.fromkeys(names, 10**6)).T.rename_axis("id").to_csv(sep="\t")


def format_quantities(annotation, quantities):
    columns = [table.rename(heading.format).T for heading, table in quantities.items()]
    return to_tsv(pd.concat([pd.DataFrame(annotation, X.columns), *columns], axis=1))


SAMPLE_ANNOTATION = [
    join_cells("plex", "na", "na", *GROUPS),
    join_cells("site", "na", "na", *["Oslo"] * 36),
]
DIANN = {"Protein.Group": X.columns, "Genes": "A", "N.Sequences": ROWS}
FEATURECOUNTS = {"Chr": "1;1", "Start": ROWS, "End": ROWS, "Strand": "+", "Length": 900}
FORMATS = {
    "GCT 1.2": ("#1.2\n12\t36\n" + to_tsv(prepend_columns(X, Name=X.columns, Description=ROWS)), X),
    **{
        f"GCT 1.3, {first} first": (
            "#1.3\n12\t36\t2\t2\n"
            + insert_below_header(
                to_tsv(prepend_columns(X, id=X.columns, symbol="A", q=0.5)),
                *SAMPLE_ANNOTATION[::step],
            ),
            X,
        )
        for first, step in (("numbers", 1), ("words", -1))
    },
    "cBioPortal": (to_tsv(prepend_columns(X, Hugo_Symbol=X.columns, Entrez_Gene_Id=ROWS)), X),
    "generic assay": (to_tsv(prepend_columns(X, ENTITY_STABLE_ID=X.columns, NAME="a", URL="")), X),
    "Firehose": (
        insert_below_header(
            to_tsv(prepend_columns(X, **{"Hybridization REF": X.columns})),
            join_cells("gene_id", *["count"] * 36),
        ),
        X,
    ),
    "Firehose methylation": (format_firehose_methylation(), X),
    "GISTIC lesions": (format_gistic_lesions(), X),
    "GISTIC genes": (
        to_tsv(
            prepend_columns(X, **{"Gene Symbol": X.columns, "Locus ID": ROWS, "Cytoband": "1p36"})
        ),
        X,
    ),
    "STAR": (
        format_with_summaries("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
        COUNTS,
    ),
    "HTSeq": (format_with_summaries("__no_feature", "__ambiguous", "__not_aligned"), COUNTS),
    **{
        f"featureCounts of {path}": (
            '# Program:featureCounts v2.0.6; Command:"featureCounts" "-a"\n'
            + to_tsv(
                prepend_columns(COUNTS.rename(path.format), Geneid=X.columns, **FEATURECOUNTS)
            ),
            COUNTS,
        )
        for path in (
            "bam/{}.sorted.bam",
            "{}/Aligned.out.bam",
            "/a/{}_Aligned.sortedByCoord.out.bam",
        )
    },
    "MaxQuant": (format_maxquant(), X + 10),
    "FragPipe": (
        to_tsv(
            prepend_columns(
                RAW.rename("{} Intensity".format) * 3, Protein="sp|A", **{"Protein ID": X.columns}
            )
            .join(RAW.rename("{} MaxLFQ Intensity".format).T)
            .join(COUNTS.rename("{} Spectral Count".format).T)
        ),
        X + 10,
    ),
    "Spectronaut": (
        to_tsv(
            prepend_columns(
                RAW.rename("[1] {}.raw.PG.Quantity".format), **{"PG.ProteinGroups": X.columns}
            )
        ),
        X + 10,
    ),
    "MZmine": (
        to_tsv(
            prepend_columns(
                RAW.rename("{}.mzML Peak area".format), **{"row ID": X.columns, "row m/z": 9.5}
            )
        ),
        X + 10,
    ),
    "MaxQuant, SILAC": (
        format_quantities(
            {"Protein IDs": X.columns, "Intensity": 9e9, "Intensity L": 8e9, "Intensity H": 1e9},
            {"Intensity {}": RAW, "Intensity L {}": RAW * 0.7, "Intensity H {}": RAW * 0.3},
        ),
        X + 10,
    ),
    "FragPipe, razor": (
        format_quantities(
            {"Protein Group": ROWS, "Protein": "sp|A", "Protein ID": X.columns},
            {"{} Unique Intensity": RAW / 2, "{} Razor Intensity": RAW},
        ),
        X + 10,
    ),
    "Spectronaut, long": (
        pd.concat([melt_table(RAW, "R.FileName", "PG.ProteinGroups", "PG.Quantity")] * 2)
        .assign(**{"FG.Quantity": range(864), "R.Condition": "Not Defined"})
        .to_csv(index=False),
        X + 10,
    ),
    "detection p-values": (
        format_quantities({"ID_REF": X.columns}, {"{}": X, "{}_pval": X * 0 + 1e-9}),
        X,
    ),
    "detection p-values, repeated heading": (
        format_quantities({"probe": X.columns}, {"{}": X, "Detection Pval": X * 0}),
        X,
    ),
    "Olink, controls by name": (
        to_tsv(
            melt_table(
                pd.concat([X, X[:2].set_axis(["CONTROL_01", "Empty well"])]).assign(
                    **{"Inc Ctrl 1": 1}
                ),
                "SampleID",
                "Assay",
                "NPX",
            )
        ),
        X,
    ),
    "DIA-NN": (to_tsv(prepend_columns(RAW.rename("D:\\runs\\{}.raw".format), **DIANN)), X + 10),
    "DIA-NN genes": (
        to_tsv(prepend_columns(RAW.rename("/data/{}.mzML".format), Genes=X.columns)),
        X + 10,
    ),
    "DIA-NN report": (format_diann_report(), X + 10),
    "Olink": (format_olink(), X),
    "Olink, wide": (format_olink_wide(), X),
    "STAR, transposed": (COUNTS.assign(N_unmapped=10**6).to_csv(), COUNTS),
    "STAR, long": (
        to_tsv(melt_table(COUNTS.assign(N_unmapped=9), "sample", "gene", "n").iloc[:, ::-1]),
        COUNTS,
    ),
    "QIIME": (
        "# Constructed from biom file\n"
        + to_tsv(
            prepend_columns(COUNTS, **{"#OTU ID": X.columns}).assign(taxonomy="k__Bacteria; p__x")
        ),
        COUNTS,
    ),
    **{
        f"MetaboAnalyst, {name}": (
            insert_below_header(
                to_tsv(prepend_columns(X, Sample=X.columns)), join_cells("Diet", *kinds)
            ),
            X,
        )
        for name, kinds in (("words", "type " + GROUPS.astype(str)), ("numbers", GROUPS))
    },
    "MetaboAnalyst, rows": (X.join(GROUPS.rename("Label"))[["Label", *X]].to_csv(), X),
    "long": (to_tsv(melt_table(X, "sample", "feature", "value").sample(frac=1, random_state=0)), X),
    "long, other words": (to_tsv(melt_table(X, "donor", "test", "ng/ml").iloc[:, ::-1]), X),
    "long, with more columns": (
        melt_table(X, "USUBJID", "analyte", "level").assign(unit="mg", limit=0.1).to_csv(),
        X,
    ),
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("others", [{}, {"other": OTHER}], ids=["alone", "joined"])
def test_each_layout_yields_only_its_measurements(name, others, tmp_path):
    text, expected = FORMATS[name]
    data = mmcd.read(write_tables(tmp_path, {"x": text} | others))
    assert_table_equal(data["x"], expected)
    assert len(data.ids) == 36


@pytest.mark.parametrize("name", [name for name in FORMATS if FORMATS[name][0][0] != "#"])
def test_a_dataframe_of_each_layout_yields_the_same_table(name, tmp_path):
    (path,) = write_tables(tmp_path, {"x": FORMATS[name][0]})
    for index_col in None, 0:
        frame = pd.read_csv(path, sep=None, engine="python", index_col=index_col)
        assert_table_equal(mmcd.read({"x": frame, "other": OTHER})["x"], FORMATS[name][1])


@pytest.mark.parametrize("name", ["MaxQuant", "DIA-NN", "Olink", "GISTIC genes"])
def test_a_layout_is_recognised_after_a_round_trip_through_r(name, tmp_path):
    frame = pd.read_csv(*write_tables(tmp_path, {"x": FORMATS[name][0]}), sep=None, engine="python")
    text = frame.rename(columns=lambda heading: heading.replace(" ", ".")).to_csv()
    assert_table_equal(mmcd.read(write_tables(tmp_path, {"x": text}))["x"], FORMATS[name][1])


def test_a_label_retyped_in_a_long_table_is_the_same_feature(tmp_path):
    text = FORMATS["long"][0].replace("\tx3\t", "\tX3.\t", 1)
    assert_table_equal(mmcd.read(write_tables(tmp_path, {"x": text}))["x"], X)


def test_an_intensity_of_zero_is_missing(tmp_path):
    text = to_tsv(prepend_columns(RAW.mask(X < 7.5, 0), **DIANN))
    assert_table_equal(mmcd.read(write_tables(tmp_path, {"x": text}))["x"], (X + 10).mask(X < 7.5))


def test_a_truncated_gct_is_refused(tmp_path):
    text = FORMATS["GCT 1.2"][0].rsplit("\n", 2)[0]
    with pytest.raises(mmcd.InputError, match="declares 12 features"):
        mmcd.read(write_tables(tmp_path, {"x": text}))


def format_maf(mutated):
    pairs = melt_table(mutated, "Tumor_Sample_Barcode", "Hugo_Symbol", "hit")
    kinds = pairs.pop("hit").map({True: "Missense_Mutation", False: "Silent"})
    frame = pairs.iloc[:, ::-1].assign(Variant_Classification=kinds, Start_Position=5)
    return "#version 2.4\n" + to_tsv(pd.concat([frame, frame[:50]]))


def test_a_maf_is_0_or_1_by_gene_without_the_silent_variants(tmp_path):
    mutated = X > 10
    mutated.iloc[0] = False
    data = mmcd.read(write_tables(tmp_path, {"x": format_maf(mutated)}))
    assert_table_equal(data["x"], mutated.astype(float))
    assert data["x"].kind == "binary"


@pytest.mark.parametrize("view", ["view", "platform"])
def test_a_long_tables_views_are_modalities_even_with_the_same_features(view, tmp_path):
    views = {"rna": X, "cnv": X[:30] / 2}
    parts = [melt_table(t, "sample", "gene", "value").assign(**{view: n}) for n, t in views.items()]
    data = mmcd.read(write_tables(tmp_path, {"x": to_tsv(pd.concat(parts))}))
    assert list(data) == list(views)
    for name, table in views.items():
        assert_table_equal(data[name], table)


def test_a_view_retyped_in_a_long_table_is_the_same_modality(tmp_path):
    parts = [melt_table(t, "sample", "gene", "value").assign(view=n) for n, t in TABLES.items()]
    data = mmcd.read(
        write_tables(tmp_path, {"x": to_tsv(pd.concat(parts)).replace("other\n", "Other\n", 1)})
    )
    assert list(data) == list(TABLES)
    assert_table_equal(data["other"], OTHER)


def test_a_long_table_with_a_pair_twice_is_refused(tmp_path):
    frame = melt_table(X, "sample", "feature", "value")
    with pytest.raises(mmcd.InputError, match=f"{X.index[0]}' has more than one value for .*'x0'"):
        mmcd.read(write_tables(tmp_path, {"x": to_tsv(pd.concat([frame, frame[:1]]))}))


def test_a_long_table_that_names_neither_key_stops_until_one_is_named(tmp_path):
    paths = write_tables(tmp_path, {"x": to_tsv(melt_table(X, "b", "a", "y")[["a", "b", "y"]])})
    with pytest.raises(mmcd.InputError, match="orientation="):
        mmcd.read(paths)
    assert_table_equal(mmcd.read(paths, id_column="b")["x"], X)


def test_pairs_absent_from_long_counts_are_zero(tmp_path):
    counts = (X - 8).clip(0).round()
    text = to_tsv(melt_table(counts, "cell", "gene", "count").query("count > 0"))
    assert_table_equal(mmcd.read(write_tables(tmp_path, {"x": text}))["x"], counts)


STAR_SUMMARY_LINES = "".join(
    f"N_{name}\t9\t9\t9\n" for name in ("unmapped", "multimapping", "ambiguous")
)
ONE_SAMPLE = {
    "{}_ReadsPerGene.out.tab": lambda c: (
        STAR_SUMMARY_LINES + to_tsv(pd.concat([c, c * 0, c], axis=1), index=True, header=False)
    ),
    "{}.counts.txt": lambda c: to_tsv(c, index=True, header=False) + "__no_feature\t9\n",
    "{}/quant.sf": lambda c: to_tsv(
        pd.DataFrame({"Name": c.index, "EffectiveLength": 9, "TPM": 1, "NumReads": c})
    ),
}


@pytest.mark.parametrize("name", ONE_SAMPLE)
def test_a_file_for_each_sample_makes_one_modality(name, tmp_path):
    for sample, counts in COUNTS.iterrows():
        (path := tmp_path / name.format(sample)).parent.mkdir(exist_ok=True)
        path.write_text(ONE_SAMPLE[name](counts))
    assert_table_equal(mmcd.read(tmp_path)["counts"], COUNTS)


def test_mafs_of_one_sample_each_make_one_modality(tmp_path):
    mutated = (X > 10)[:6].loc[:, lambda frame: frame.any()]
    for index in range(6):
        (tmp_path / f"{index}.maf").write_text(format_maf(mutated[index : index + 1]))
    assert_table_equal(mmcd.read(tmp_path)["mutations"], mutated.astype(float))


def test_tmt_channel_totals_are_not_samples(tmp_path):
    names = ["1", "2", "1 A", "2 A", "1 B", "2 B"]
    table = RAW[:6].set_axis(names)
    text = format_quantities({"Protein IDs": X.columns}, {"Reporter intensity corrected {}": table})
    assert_table_equal(mmcd.read(write_tables(tmp_path, {"x": text}))["x"], np.log2(table[2:]))


def test_an_olink_table_of_only_controls_is_refused(tmp_path):
    frame = melt_table(X, "SampleID", "Assay", "NPX").assign(Sample_Type="CONTROL")
    with pytest.raises(mmcd.InputError, match="every row is a control"):
        mmcd.read(write_tables(tmp_path, {"x": to_tsv(frame)}))


def test_an_olink_control_group_is_kept(tmp_path):
    table = X.set_axis([f"{arm}_{number}" for arm in ("Case", "Control") for number in range(18)])
    text = to_tsv(melt_table(table, "SampleID", "Assay", "NPX"))
    assert_table_equal(mmcd.read(write_tables(tmp_path, {"x": text}))["x"], table)


def test_an_adat_yields_the_protein_reagents_of_the_study_samples(tmp_path):
    lines = [
        "^HEADER\n!Version\t1.2\n^TABLE_BEGIN",
        join_cells("", "", "SeqId", *X.columns, "h"),
        join_cells("", "", "Type", *["Protein"] * 12, "Hybridization Control Elution"),
        join_cells("SampleId", "SampleType", *[""] * 14),
        *(join_cells(sample, "Sample", "", *values, 9) for sample, values in RAW.iterrows()),
        join_cells("555", "Buffer", "", *[50] * 13),
    ]
    (path := tmp_path / "soma.adat").write_text("\n".join(lines))
    data = mmcd.read(path)
    assert_table_equal(data["soma"], RAW)
    assert get_excluded_names(data.excluded, "sample", "feature") == {"555", "h"}
    assert (data["soma"].assay, data["soma"].settings.assay) == ("intensity", None)


@pytest.mark.parametrize("name, assay", [("STAR", "rna"), ("QIIME", "microbiome")])
def test_a_layouts_assay_is_a_default_and_not_a_user_setting(name, assay, tmp_path):
    paths = write_tables(tmp_path, {"x": FORMATS[name][0]})
    modality = mmcd.read(paths)["x"]
    assert (modality.assay, modality.settings.assay) == (assay, None)
    assert mmcd.read(paths, assay="none")["x"].assay == "none"


def write_matrix_directory(directory, feature_file, features):
    directory.mkdir(parents=True)
    io.mmwrite(directory / "matrix.mtx", sparse.coo_array(COUNTS.T.to_numpy()))
    to_tsv(pd.DataFrame(features), path_or_buf=directory / feature_file, header=False)
    X[[]].to_csv(directory / "barcodes.tsv", header=False)


MULTIPLEXED = {
    "id": ROWS,
    "name": X.columns,
    "type": ["Gene Expression"] * 11 + ["Multiplexing Capture"],
}


@pytest.mark.parametrize(
    "directory, feature_file, features, width, assay",
    [
        (
            "filtered_gene_bc_matrices/hg19",
            "genes.tsv",
            {"id": ROWS, "name": X.columns},
            12,
            "single_cell_rna",
        ),
        ("sample_filtered_feature_bc_matrix", "features.tsv", MULTIPLEXED, 11, "single_cell_rna"),
        ("umi_count", "features.tsv", {"name": [*X.columns[:11], "unmapped"]}, 11, "antibody"),
    ],
    ids=["version 2", "multi", "CITE-seq-Count"],
)
def test_an_output_directory_yields_its_matrix_without_tags_or_unmapped_reads(
    directory, feature_file, features, width, assay, tmp_path
):
    write_matrix_directory(tmp_path / directory, feature_file, features)
    (tmp_path / "metrics_summary.csv").write_text("Cells,Reads\n36,100\n")
    data = mmcd.read(tmp_path)
    (modality,) = data.values()
    assert_table_equal(modality, COUNTS.iloc[:, :width])
    assert modality.assay == assay
    assert len(data.excluded) == 1 + 12 - width


def test_cell_ranger_yields_a_modality_for_each_feature_type(tmp_path):
    types = ["Gene Expression"] * 9 + ["Antibody Capture"] * 3
    matrix = sparse.csc_array(COUNTS.T.to_numpy())
    (directory := tmp_path / "filtered_feature_bc_matrix").mkdir()
    with gzip.open(directory / "matrix.mtx.gz", "wb") as stream:
        io.mmwrite(stream, matrix)
    features = pd.DataFrame({"id": ROWS, "name": X.columns, "type": types})
    to_tsv(features, path_or_buf=directory / "features.tsv.gz", header=False)
    X[[]].to_csv(directory / "barcodes.tsv.gz", header=False)
    with h5py.File(tmp_path / "matrix.h5", "w") as file:
        for name in "data", "indices", "indptr":
            file[f"matrix/{name}"] = getattr(matrix, name)
        texts = {"barcodes": X.index, "features/name": X.columns, "features/feature_type": types}
        for name, text in texts.items():
            file[f"matrix/{name}"] = np.array(text, "S")
    for source in tmp_path, directory, sorted(directory.iterdir()), tmp_path / "matrix.h5":
        data = mmcd.read(source)
        assert data.summary()["type"].to_dict() == dict.fromkeys(data, "count")
        assert_table_equal(data["gene_expression"], COUNTS.iloc[:, :9])
        assert_table_equal(data["antibody_capture"], COUNTS.iloc[:, 9:])
