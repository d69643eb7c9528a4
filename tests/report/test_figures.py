import numpy as np
import pandas as pd
import pytest
from report.cohorts import make_cohort, make_outcomes

import mmcd
from mmcd import plot
from mmcd.survival import compare_survival, hazard_ratios

pytestmark = pytest.mark.usefixtures("reduce_resampling")

TABLES, TRUTH = make_cohort()


@pytest.fixture(scope="module")
def assessment():
    result = mmcd.detect(TABLES | {"protein": TABLES["protein"][TRUTH != 1]})
    return mmcd.assess(result.data, result)


def get_bar_widths(figure):
    return [bar.get_width() for bar in figure.axes[0].patches]


def get_texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def test_figures_draw_the_assessments_numbers(assessment):
    stability, markers = assessment.stability, assessment.markers
    assert get_bar_widths(plot.stability(stability)) == stability.stability.tolist()
    assert get_bar_widths(plot.markers(markers, most=3)) == markers.effect[:3].tolist()
    image = plot.overlap(assessment.data, TRUTH).axes[0].images[0].get_array()
    assert image.tolist() == [[1] * 60, [1] * 20 + [0] * 20 + [1] * 20]
    image = plot.sorted_similarity(assessment.result.network, TRUTH).axes[0].images[0].get_array()
    assert image[:20, :20].mean() > 10 * image[:20, 20:].mean()


def test_network_takes_a_result_or_an_assessment(assessment):
    result = assessment.result
    for arguments in [result], [assessment], [result.network, result.labels]:
        groups = plot.network(*arguments).axes[0].collections[1:]
        assert [len(group.get_offsets()) for group in groups] == result.sizes.tolist()
    with pytest.raises(mmcd.InputError, match="got a dict"):
        plot.network(TABLES)


def test_heatmap_names_the_community_of_each_marker(assessment):
    values = assessment.marker_values(6)
    texts = get_texts(plot.heatmap(values, assessment.result.labels))
    assert {"community 0", "community 1", "community 2", *values["rna"]} <= set(texts)


def test_survival_draws_every_community_and_the_time_unit():
    outcomes, labels = make_outcomes(TRUTH), pd.Series(np.arange(60) // 3, TRUTH.index)
    outcomes.attrs["time_unit"] = "months"
    (ax,) = plot.survival(compare_survival(outcomes, labels, permute=False)).axes
    curves = [line for line in ax.lines if line.get_drawstyle() == "steps-post"]
    assert len(curves) == len(ax.get_legend().texts) == 20
    assert list(curves[0].get_ydata()) == pytest.approx([1, 2 / 3, 1 / 3, 0])
    assert ax.get_xlabel() == "Time (months)"
    assert "Community 19" in get_texts(plot.forest(hazard_ratios(outcomes, labels)))
