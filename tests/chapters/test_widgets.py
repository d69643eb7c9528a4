import asyncio
import html
import sys
from concurrent.futures import ThreadPoolExecutor

import IPython.display
import ipywidgets
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import silhouette_score

import mmcd
from mmcd import InputError, integrate, plot
from mmcd.widgets import data_explorer, explorer, frames, show
from mmcd.widgets._live import create_panel

pytestmark = pytest.mark.usefixtures("reduce_resampling")


@pytest.fixture
def outputs(monkeypatch):
    displayed = []
    monkeypatch.setattr(IPython.display, "display", lambda item, **_: displayed.append(item))
    return displayed


def test_each_live_control_redraws():
    toolbar, image, status = explorer(n=80, modalities=[3]).children
    controls = toolbar.children
    for control in controls:
        before = image.value, status.value  # two clusterers can agree, and so draw one image
        assert not control.disabled
        control.index = (control.index + 2) % len(control.options) or 1
        assert (image.value, status.value) != before, control.description
    assert len(controls) == 7


def test_a_failed_redraw_takes_the_old_image_away_and_its_message_stays_text():
    def draw(k):
        if k:
            raise (InputError if k == 1 else RuntimeError)("<script>")
        return plot.subplots(size=(1, 1))[0], "fine"

    slider = ipywidgets.IntSlider()
    _, image, status = create_panel(draw, {"k": slider}).children
    slider.value = 1
    assert not image.value and "&lt;script&gt;" in status.value
    slider.value = 0
    assert image.value and "fine" in status.value
    with pytest.raises(RuntimeError):
        slider.value = 2
    assert not image.value and "failed" in status.value


def test_a_busy_panel_says_so_and_draws_only_the_latest_settings():
    drawn_values, slider = [], ipywidgets.IntSlider()

    def draw(k):
        drawn_values.append(k)
        if k == 3:  # the user changes the value while this is drawn
            asyncio.get_running_loop().call_soon(setattr, slider, "value", 4)
        return plot.subplots(size=(1, 1))[0], f"k is {k}"

    _, _, status = create_panel(draw, {"k": slider}).children
    statuses = []
    status.observe(lambda change: statuses.append(change.new), "value")

    async def move_slider():
        for slider.value in 1, 2, 3:
            assert "Working" in status.value
        while "k is 4" not in status.value:
            await asyncio.sleep(0.01)

    # In a thread of its own, since the browser tests keep a loop running in this one.
    with ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, asyncio.wait_for(move_slider(), 60)).result()
    assert drawn_values == [0, 3, 4]
    assert not any("k is 3" in text for text in statuses)


def test_a_drawing_repeats_and_keeps_communities_apart():
    planted = mmcd.generate("Easy", n=200, clusters=4)
    network = mmcd.knn_network(integrate.snf(planted.data))

    def get_positions():
        groups = plot.network(network, planted.truth).axes[0].collections[1:]
        return np.concatenate([group.get_offsets().data for group in groups])

    assert np.array_equal(get_positions(), get_positions())
    assert silhouette_score(get_positions(), planted.truth.sort_values()) > 0.5
    unlinked = plot.network(mmcd.Network(np.zeros((3, 3)))).axes[0].collections[1]
    assert np.isfinite(unlinked.get_offsets()).all()


@pytest.mark.parametrize("settings", [{"preset": "snftool"}, {"preset": "nemo"}, {"exact": True}])
def test_the_data_explorer_starts_from_the_result_and_its_call_repeats_it(settings):
    result = mmcd.detect(mmcd.generate("Noisy", n=70, clusters=3).data, **settings)
    panel = data_explorer(result)
    repeated = eval(panel.call(), {"mmcd": mmcd, "result": result})
    for actual in panel.result(), repeated:
        assert actual.labels.equals(result.labels)
        assert actual.settings.items() >= settings.items()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("n", [2, 3, 30])
def test_a_network_in_which_all_are_linked_is_drawn_with_its_samples_apart(n):
    positions = plot.network(mmcd.Network(1 - np.eye(n))).axes[0].collections[1].get_offsets()
    assert np.isfinite(positions).all() and len(np.unique(positions.data, axis=0)) == n


def test_a_new_integrator_is_on_the_menu(monkeypatch):
    monkeypatch.setitem(integrate.METHODS, "my_own", integrate.mean)
    controls = explorer(n=40).children[0].children
    assert ("My own", "my_own") in controls[1].options


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"metod": ["snf"]}, "'metod'` is not known"),
        ({"method": ["fns"]}, "'fns'` is not known"),
        ({"problem": ["Hard"]}, "'Hard'` is not known"),
        ({"k": range(1, 500)}, "499 frames"),
        ({"k": []}, "one or more values"),
        ({"method": "snf"}, "must be a list"),
    ],
)
def test_bad_choices_are_refused(choices, message):
    with pytest.raises(InputError, match=message):
        explorer(live=False, **choices)


def test_a_users_text_stays_text(outputs):
    text = '"><script>'
    page = frames(lambda name: plot.subplots(size=(1, 1))[0], name=[text, "plain"]).data
    show(pd.DataFrame({text: [text]}, pd.Index([text], name=text)), text)
    for markup in page, *(output.data for output in outputs):
        assert "<script>" not in markup and "&lt;script&gt;" in markup


def test_a_table_names_each_row_in_its_first_column(outputs):
    index = pd.MultiIndex.from_product([["Easy"], ["snf", "nemo"]], names=["problem", "method"])
    show(pd.DataFrame({"ami": [0.5, 0.25]}, index), "Scores.")
    for cell in "<th>Problem, method</th>", "<td>Easy, SNF</td>", "<td>Easy, NEMO</td>":
        assert cell in outputs[0].data


def test_the_explorer_takes_a_users_integrator():
    status = explorer(n=40, method={"mine": lambda data, k: integrate.mean(data, k=k)}).children[2]
    assert "mine and Leiden" in status.value


def test_the_first_sbm_redraw_says_why_it_waits(monkeypatch):
    monkeypatch.delitem(sys.modules, "graph_tool", raising=False)
    menu, figure = ipywidgets.Dropdown(options=["leiden", "sbm"]), plot.subplots(size=(1, 1))[0]
    status = create_panel(lambda clustering: (figure, clustering), {"clustering": menu}).children[2]
    statuses = []
    status.observe(lambda change: statuses.append(change.new), "value")
    menu.value = "sbm"
    assert "Loading graph-tool" in statuses[0]


def get_controls(panel):
    return {control.description: control for control in panel.children[0].children}


@pytest.fixture
def drawn_labels(monkeypatch):
    """The labels that each network is drawn with."""
    calls = []
    monkeypatch.setattr(plot, "network", lambda network, labels, ax: calls.append(labels))
    return calls


def test_the_data_explorers_legend_numbers_communities_as_its_result_does(drawn_labels):
    planted = mmcd.generate("Noisy", n=60, clusters=4)
    assessment = mmcd.assess(planted.data, mmcd.detect(planted.data), labels=planted.truth)
    panel = data_explorer(assessment)
    controls, status = get_controls(panel), panel.children[2]
    for title, value, expected in [
        ("Method", "snf", "method='snf'"),
        ("Clusterer", "spectral", "clustering='spectral'"),
        ("K", 25, "k=25"),
        ("Communities", 5, "5 communities"),
        ("Modalities", ("X1",), "select(['X1'])"),
    ]:
        controls[title].value = value
        assert expected in html.unescape(status.value)
        assert drawn_labels[-1].equals(panel.result().labels)
    controls["Colour by"].index = 2
    assert mmcd.ami(drawn_labels[-1], planted.truth) == pytest.approx(1)
    controls["Modalities"].value = ()
    assert "Choose at least one" in status.value


def test_a_preview_has_letters_and_the_result_has_every_sample(drawn_labels, monkeypatch):
    monkeypatch.setattr("mmcd.widgets._data.MAX_PREVIEW_SAMPLES", 40)
    result = mmcd.detect(mmcd.generate("Easy", n=90).data, method="mean", communities=2)
    panel = data_explorer(result)
    assert "previews a subsample" in panel.children[2].value
    assert len(drawn_labels[-1]) == 40 and set(drawn_labels[-1]) == {"A", "B"}
    assert panel.result().labels.equals(result.labels)
