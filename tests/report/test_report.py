import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from report.cohorts import extract_text, make_cohort, make_outcomes
from scipy import sparse
from scipy.spatial.distance import cdist

import mmcd
from mmcd._core.paths import get_resource_directory
from mmcd.report import OUTPUT_NAMES, prepare, sections, write_report, write_up
from mmcd.report._tables import format_table

pytestmark = [
    pytest.mark.usefixtures("reduce_resampling"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]


def create_report(directory, tables, settings=None, **annotations):
    path = directory / "report.html"
    study = write_report(mmcd.detect(tables, **settings or {}), path, progress=False, **annotations)
    return study, path.read_text(encoding="utf-8")


def list_files(directory):
    return {path.relative_to(directory).as_posix() for path in directory.rglob("*.*")}


@pytest.fixture(scope="module")
def result():
    return mmcd.detect(make_cohort(30)[0])


def test_report_opens_with_the_verdict_and_is_self_contained(tmp_path):
    tables, truth = make_cohort()
    study, page = create_report(tmp_path, tables, survival=make_outcomes(truth), labels=truth)
    text = extract_text(page)
    assert 0 < text.index(study.verdict.headline) < 80
    assert study.markers.feature[0] in text
    assert re.search(r"number of communities, 3, had the highest score.*? best other level", text)
    for caption in "network", "similarity", "overlap", "markers", "Kaplan-Meier", "weight", "level":
        assert re.search(f'<img alt="[^"]*{caption}', page)
    assert set(re.findall(r'src="(.{5})', page)) == {"data:"}
    assert re.findall('href="#?(.*?)"', page) == re.findall('<section id="(.*?)"', page)
    assert list_files(tmp_path) == {"report.html"}
    cells = json.loads((get_resource_directory("notebooks") / "report.ipynb").read_bytes())["cells"]
    headings = re.findall(r"^## (.*)", "\n".join("".join(cell["source"]) for cell in cells), re.M)
    assert [*re.findall("<h2>(.*?)</h2>", page), "Explore"] == headings


def test_sections_take_a_result_or_an_assessment(result):
    assessment = mmcd.assess(result.data, result)
    for build in sections.clinical, sections.markers, sections.methods_text:
        assert build(result).html == build(assessment).html


def test_level_section_says_when_the_user_chose(result):
    text = extract_text(sections.levels(result.select_level(5)).html)
    assert "The number of communities, 5, was set by the analyst." in text
    assert "5 (chosen)" in text


def test_users_text_stays_text(tmp_path):
    name = '<b>"x"</b> $a^$ & {y} `z` </script>'
    tables, truth = make_cohort(30, separation=0.4)
    tables = {name + key: t.add_prefix(name).rename(name.__add__) for key, t in tables.items()}
    tables[name + "rna"] = tables[name + "rna"][5:]
    labels = truth.map(lambda group: f"{name}{group}").rename(name.__add__).rename(name)
    study, page = create_report(tmp_path, tables, labels=labels, covariates=labels)
    assert not re.search('<b>("|&#34;|&quot;)x', page)
    assert page.count("</script>") == 2
    assert f"{name}rna alone" in extract_text(page)
    assert f"Modality {name}rna" in extract_text(page)
    assert study.confidence.idxmin() in extract_text(page)


def generate_edge_cases():
    tables, truth = make_cohort(30)
    rna = tables["rna"]
    yield "one modality of one column", {"rna": rna.iloc[:, :1]}, {}
    yield "a modality of two samples", tables | {"protein": tables["protein"][:2]}, {}
    yield "one shared sample", {"rna": rna[:16], "protein": tables["protein"][15:]}, {}
    yield "precomputed", {"d": pd.DataFrame(cdist(rna, rna), rna.index, rna.index)}, {}
    yield "identical rows", {"rna": rna.groupby(truth).transform("first"), "flat": 0 * rna + 1}, {}
    yield "mixed", {"clinical": rna.iloc[:, :2].assign(kind=truth.map("abc".__getitem__))}, {}
    yield "one community", make_cohort(30, 1)[0], {"communities": 1}
    yield "five samples", make_cohort(5)[0], {}
    yield "a preset", tables | {"protein": tables["protein"][3:]}, {"preset": "snftool"}
    is_marker = np.arange(60) // 10 == truth.to_numpy()[:, None]
    counts = np.random.default_rng(0).poisson(np.where(is_marker, 20, 0.2))
    yield "sparse counts", {"rna": sparse.csr_array(counts)}, {}


@pytest.mark.parametrize(
    "tables, settings", [pytest.param(*case, id=name) for name, *case in generate_edge_cases()]
)
def test_edge_case_gets_a_report(tmp_path, monkeypatch, tables, settings):
    monkeypatch.setattr("mmcd.report._blocks.Picture.render", lambda *_: b"")  # the slow part
    study, page = create_report(tmp_path, tables, settings)
    assert study.verdict.headline in extract_text(page)
    assert not re.search(r"\b(nan|None|inf|NA)\b(?! (does|was))", extract_text(page))


def test_components_of_a_disconnected_network_are_listed():
    tables, _ = make_cohort(43, 1)
    for table in tables.values():
        table.iloc[:3] += 50
    section = sections.communities(mmcd.detect(tables, method="mean", k=2))
    assert "2 components. component samples communities 0 40" in extract_text(section.html)


def test_exclusions_are_summarised_by_reason():
    rows = [("rna.csv", "column", f"total_{index}", "a summary column") for index in range(40)]
    excluded = pd.DataFrame(rows, columns=["source", "axis", "name", "reason"])
    data = mmcd.Modalities(make_cohort(30)[0], excluded=excluded)
    text = extract_text(sections.inputs(mmcd.detect(data)).html)
    assert "rna.csv column 40 a summary column total_0, total_1, total_2 and 37 more" in text


def test_wide_table_is_split_and_loses_no_column():
    frame = pd.DataFrame(np.eye(2, 70)).add_prefix("modality_").rename_axis("community")
    headings = [[cell.text for cell in rows[0]] for rows in format_table(frame, (), True)]
    assert all(row[0] == "community" and len(" ".join(row)) < 112 for row in headings)
    assert [name for row in headings for name in row[1:]] == list(frame)


def test_failed_report_leaves_the_earlier_one(tmp_path, result):
    (path := tmp_path / "report.html").write_text("earlier")
    with pytest.raises(mmcd.InputError, match="labels"):
        write_report(result, path, labels=[1])
    assert path.read_text() == "earlier"
    with pytest.raises(mmcd.InputError, match="directory that exists"):
        write_report(result, tmp_path / "absent" / "report.html")


def test_prepare_takes_a_saved_result(tmp_path, result):
    result.save(path := tmp_path / "result.mmcd")
    assert prepare(str(path), progress=False).result.labels.equals(result.labels)
    with pytest.raises(mmcd.InputError, match="finished result"):
        prepare(path, settings={"k": 3})


def test_report_needs_no_optional_package(tmp_path):
    absent = "IPython ipywidgets papermill nbformat statsmodels leidenalg graph_tool anndata dask"
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({absent.split()}))\n"
        "import mmcd\n"
        "result = mmcd.detect(mmcd.generate('Easy', n=20).data, communities=2)\n"
        "survival = {'time': range(20), 'event': [1] * 20}\n"
        "mmcd.report.write_report(result, 'report.html', survival=survival)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    text = extract_text((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "Kaplan-Meier curves" in text
    assert re.search(r"Cox model was not fitted.*\[survival\]", text)
    assert "Cox, 1972" not in text


def test_write_up_links_every_file_and_replaces_only_its_own(tmp_path, monkeypatch, result):
    tables, truth = make_cohort(45)
    prefix = "a_feature_whose_name_is_far_longer_than_most_"
    tables = {"rna": tables["rna"].add_prefix(prefix), "flags": (tables["protein"][4:] > 1) * 1}
    first, labels, survival = mmcd.detect(tables), truth.map("={}+1".format), make_outcomes(truth)
    study = mmcd.Study(
        first,
        validation=first.validate(tables, survival=survival),
        survival=survival,
        labels=labels,
        covariates=labels,
        gene_sets={"set": tables["rna"].columns[:6]},
    )
    write_up(study, tmp_path, progress=False)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    links = set(re.findall('href="([^#].*?)"', page))
    assert links | {"report.html", "methods.txt"} == list_files(tmp_path) <= set(OUTPUT_NAMES)
    assert all('class="file"' in figure for figure in re.findall("<figure.*?</figure>", page, re.S))
    for suffix, signature in ("pdf", b"%PDF"), ("svg", b"<?xm"):
        signatures = [path.read_bytes()[:4] for path in tmp_path.glob(f"figures/*.{suffix}")]
        assert signatures == [signature] * page.count("<img")
    heatmap = (tmp_path / "figures/heatmap.svg").read_text(encoding="utf-8")
    for community, feature in study.markers.groupby("community").feature.first().items():
        assert feature in heatmap.split(f"Markers of community {community}")[1].split("Markers")[0]
    assert "'=0+1" in pd.read_csv(tmp_path / "tables/table_one.csv").value.tolist()
    assert len(pd.read_csv(tmp_path / "tables/markers.csv")) == len(study.markers)

    (tmp_path / "figures/mine.pdf").write_text("mine")
    before = {name: (tmp_path / name).read_bytes() for name in list_files(tmp_path)}
    with pytest.raises(mmcd.InputError, match="overwrite=True"):
        write_up(study, tmp_path)
    monkeypatch.setattr(sections, "ALL", (sections.communities, sections.samples))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("mmcd.report._write._render_page", lambda *_: 1 / 0)
        write_up(result, tmp_path, overwrite=True, progress=False)
    assert {name: (tmp_path / name).read_bytes() for name in list_files(tmp_path)} == before
    write_up(result, tmp_path, overwrite=True, progress=False)
    assert "figures/mine.pdf" in list_files(tmp_path)
    assert "figures/survival.pdf" not in list_files(tmp_path)
