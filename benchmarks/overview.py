"""Draws jupyter_book/overview.png: each modality's network, beside the one that detect builds."""

from pathlib import Path

import mmcd
from mmcd import plot

plot.use_theme()
planted = mmcd.generate("Noisy", n=1500)
figure, axes = plot.subplots(1, 2, size=(8, 3.9), width_ratios=(1.9, 2.2))
left = axes[0].get_subplotspec().subgridspec(len(planted.data), 2, width_ratios=(1.15, 0.75))
axes[0].remove()

for row, name in enumerate(planted.data):
    alone = mmcd.detect(planted.data.select(name))
    plot.thumbnail(ax := figure.add_subplot(left[row, 0]), alone.network, planted.truth, 3)
    label = f"Modality {row + 1}\nalone:\nAMI {mmcd.ami(alone.labels, planted.truth):z.2f}"
    ax.set_ylabel(label, rotation=0, ha="right", va="center")

arrow = figure.add_subplot(left[:, 1])
arrow.axis("off")
arrow.annotate("", (0.95, 0.5), (0.05, 0.5), arrowprops={"arrowstyle": "-|>"})
arrow.text(0.5, 0.54, "mmcd.detect", ha="center", family="monospace")

result = mmcd.detect(planted.data)
plot.thumbnail(axes[1], result.network, planted.truth, 10)
axes[1].set_title(f"Together: AMI {mmcd.ami(result.labels, planted.truth):.2f}", loc="center")
figure.savefig(Path(__file__).parents[1] / "jupyter_book" / "overview.png", dpi=150)
