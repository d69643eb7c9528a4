import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex

from mmcd import plot

sns = pytest.importorskip("seaborn")


@pytest.mark.parametrize("kind", ["points", "lines"])
@pytest.mark.parametrize("instance_count, methods", [(2, ["snf", "my_own"]), (3, ["nemo"])])
def test_method_style_gives_each_method_its_name_and_colour(kind, instance_count, methods):
    levels = {"method": methods, "size": [1, 2], "instance": range(instance_count)}
    rows = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    rows["ami"] = np.linspace(0.1, 0.9, len(rows))
    draw = sns.catplot if kind == "points" else sns.relplot
    grid = draw(plot.labelled(rows), x="size", y="ami", **plot.method_style(rows, kind))
    actual = {
        text.get_text(): to_hex(handle.get_markerfacecolor()).upper()
        for text, handle in zip(grid.legend.texts, grid.legend.legend_handles, strict=True)
    }
    assert actual == {plot.method_label(name): plot.method_colour(name) for name in methods}
    if instance_count < 3:  # an interval from two instances would stretch the axis
        assert 0 < grid.ax.get_ylim()[0] < grid.ax.get_ylim()[1] < 1
    pyplot.close(grid.figure)
