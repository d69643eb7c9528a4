"""The report in Chromium: the level switch, the search, print and phone width."""

import pandas as pd
import pytest
from report.cohorts import make_cohort, make_outcomes

import mmcd
from mmcd.report import write_report

pytestmark = pytest.mark.usefixtures("reduce_resampling")

UNUSUAL_ID = '=<img src=x>,"a"'
# The words of at most 30 characters that are laid out on more than one line.
FIND_BROKEN_WORDS = """() => {
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const broken = [], range = new Range();
  while (walker.nextNode())
    for (const match of walker.currentNode.data.matchAll(/(?<![\\w.])[\\w.]{2,30}(?![\\w.])/g)) {
      range.setStart(walker.currentNode, match.index);
      range.setEnd(walker.currentNode, match.index + match[0].length);
      const lineTops = new Set([...range.getClientRects()].map((box) => box.top));
      if (lineTops.size > 1) broken.push(match[0]);
    }
  return broken;
}"""
GET_OVERFLOW = "document.documentElement.scrollWidth - innerWidth"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    tables, truth = make_cohort(60)
    tables = {name: table.rename({"s0": UNUSUAL_ID}) for name, table in tables.items()}
    truth = truth.rename({"s0": UNUSUAL_ID})
    data = mmcd.Modalities(
        tables,
        aliases=pd.DataFrame({"sample": ["s59"], "alias": ["TCGA.OR.A5J1.01A"]}),
        excluded=pd.DataFrame(
            [["rna.csv", "sample", "pool", "a control"]],
            columns=["source", "axis", "name", "reason"],
        ),
    )
    path = tmp_path_factory.mktemp("report") / "report.html"
    annotations = {"survival": make_outcomes(truth), "clinical": tables["rna"].iloc[:, :3] * 1e4}
    return write_report(mmcd.detect(data), path, progress=False, **annotations), path


@pytest.fixture
def page(browser, report):
    errors, page = [], browser.new_page(offline=True)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(report[1].as_uri())
    yield page
    page.close()
    assert errors == []


def read_rows(locator):
    return locator.evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.textContent))")


def test_level_switch_shows_a_level_and_downloads_its_labels(page, report):
    study, tab = report[0], page.locator(".tab:visible")
    assert tab.locator("tbody tr").count() == 3
    page.get_by_role("radio", name="5", exact=True).check()
    labels = study.result.levels[5]
    rows = read_rows(tab.locator("tbody tr"))
    assert [int(row[1]) for row in rows] == labels.value_counts().sort_index().tolist()
    stability = study.level_stability.query("level == 5").stability
    assert [row[2] for row in rows] == stability.map("{:.2f}".format).tolist()
    assert study.level_markers.query("level == 5").feature.iloc[0] in rows[0][3]
    assert tab.locator(".curve").count() == 5
    with page.expect_download() as download:
        tab.get_by_role("button").click()
    actual = pd.read_csv(download.value.path(), index_col="sample").community
    assert actual.to_dict() == labels.rename({UNUSUAL_ID: f"'{UNUSUAL_ID}"}).to_dict()


def test_search_finds_a_sample_by_any_spelling(page, report):
    def search(query):
        page.get_by_role("searchbox").fill(query)
        return read_rows(page.locator("#samples table").first.locator("tbody tr"))

    community = str(report[0].result.labels["s59"])
    assert [row[:2] for row in search(" S59 ")] == [["s59", community]]
    assert [row[:2] for row in search("tcga-or-a5j1")] == [["s59 (as TCGA.OR.A5J1.01A)", community]]
    assert search("s3")[0][0] == "s3"
    assert search("<img")[0][0] == UNUSUAL_ID
    assert search("pool") == [["pool", "excluded from rna.csv: a control"]]
    assert search("absent") == []
    assert page.locator("output").inner_text() == "0 found"
    assert len(search("")) == 60


def test_print_breaks_no_word_and_omits_the_list_of_samples(page):
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 703, "height": 1000})  # A4, inside the margins
    assert page.evaluate(FIND_BROKEN_WORDS) == []
    assert page.evaluate(GET_OVERFLOW) == 0
    assert page.locator("#samples").bounding_box()["height"] < 500


def test_phone_pins_the_row_names_with_their_heading(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate(GET_OVERFLOW) == 0
    table = page.locator("#markers table")
    table.scroll_into_view_if_needed()
    assert table.evaluate("({parentNode: box}) => (box.scrollLeft = 150, box.scrollLeft)")
    get_topmost_text = """cell => {
      cell.scrollIntoView({block: "center", inline: "nearest"});
      const box = cell.getBoundingClientRect();
      return [box.left < 20, document.elementFromPoint(box.left + 9, box.top + 9).textContent];
    }"""
    assert table.locator("thead th").first.evaluate(get_topmost_text) == [True, "feature"]
    is_pinned, text = table.locator("tbody th").first.evaluate(get_topmost_text)
    assert is_pinned and text.startswith(("rna_", "protein_"))
