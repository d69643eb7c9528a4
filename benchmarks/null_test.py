"""How often the evidence errs: on unimodal data, on planted groups, and on new samples.

./run python benchmarks/null_test.py [--repeats 40] [--seed 3000] [--out results]

The rows that compare Hartigan's dip test need `pip install -r benchmarks/requirements/dip.txt`.
"""

import argparse
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

import mmcd
from mmcd import cluster
from mmcd.cluster import density
from mmcd.evidence import SIGNIFICANCE_LEVEL, _structure
from mmcd.experiments import write_table
from mmcd.pipeline import (
    DEFAULT_CLUSTERING,
    DEFAULT_METHOD,
    Config,
    Stage,
    compute_similarity,
    fit_embedding,
    rerun_detection,
)
from mmcd.similarity import choose_k

CONFIG = Config(
    Stage.resolve("method", DEFAULT_METHOD), Stage.resolve("clustering", DEFAULT_CLUSTERING), k=5
)


def split_columns(table, widths):
    return np.split(table, np.cumsum(widths)[:-1], axis=1)


def draw_round(rng, n, widths):
    return [rng.standard_normal((n, width)) for width in widths]


def draw_correlated(rng, n, widths, factors=None):
    """Return Gaussian features that load on a few factors, which the modalities share."""
    factors = rng.standard_normal((n, rng.integers(1, 6))) if factors is None else factors
    strength = rng.uniform(0.5, 2) / factors.shape[1] ** 0.5
    tables = [
        strength * factors @ rng.standard_normal((factors.shape[1], width))
        + rng.standard_normal((n, width))
        for width in widths
    ]
    return [table / table.std(axis=0) for table in tables]


def draw_gaussian(rng, n, widths):
    return (draw_correlated if rng.random() < 0.5 else draw_round)(rng, n, widths)


def remove_modalities(rng, tables):
    removed = rng.integers(-1, len(tables), len(tables[0]))
    return [np.where((removed == i)[:, None], np.nan, table) for i, table in enumerate(tables)]


def draw_heavy_tails(rng, n, widths):
    return [table / np.sqrt(rng.chisquare(3, (n, 1))) for table in draw_gaussian(rng, n, widths)]


def draw_counts(rng, n, widths):
    depths = rng.lognormal(0, 0.4, (n, 1))
    return [
        rng.poisson(depths * np.exp(0.7 * table + rng.normal(1, 1.5, table.shape[1])))
        for table in draw_gaussian(rng, n, [width + 10 for width in widths])
    ]


def draw_binary(rng, n, widths):
    return [table > rng.uniform(0, 1.3, table.shape[1]) for table in draw_gaussian(rng, n, widths)]


def draw_categories(rng, n, widths):
    codes = [np.digitize(table, [-0.5, 0.6]) for table in draw_gaussian(rng, n, widths)]
    return [pd.DataFrame(np.array(list("abc"))[table]) for table in codes]


def draw_noisy_gradient(rng, n, widths):
    """It has as much noise along it as two groups that lie 2 to 5 deviations apart."""
    positions = rng.uniform(-1, 1, (n, 1)) * rng.uniform(2, 4)
    widths = [width + 10 for width in widths]
    signal = positions * rng.standard_normal(sum(widths)) / sum(widths) ** 0.5
    return split_columns(signal + rng.standard_normal(signal.shape), widths)


def draw_measurements_and_binary(rng, n, widths):
    """The 0/1 table is cut from the same factors as the measurements."""
    measured, latent = draw_correlated(rng, n, [widths[0] + 10, widths[-1] + 10])
    return [measured, latent > rng.uniform(0, 1.3, latent.shape[1])]


def draw_curve(rng, n, widths, trace):
    """Return a plane curve whose unit length is 4 to 40 noise deviations, evenly sampled."""
    widths = [width + 5 for width in widths]
    plane = np.linalg.qr(rng.standard_normal((sum(widths), 2)))[0].T
    signal = np.column_stack(trace(rng.uniform(-1, 1, n))) @ plane * rng.choice([4, 8, 16, 40])
    return split_columns(signal + rng.standard_normal(signal.shape), widths)


def trace_arc(positions, turn_count):
    angles = np.pi * turn_count * positions
    return np.sin(angles), np.cos(angles)


def trace_s_curve(positions):
    sines, cosines = trace_arc(positions, 1.5)
    return sines, np.sign(positions) * (cosines - 1)


def draw_trajectory(rng, n, widths):
    """Each feature rises and falls with its own period along one pseudotime."""
    times, noise = rng.random((n, 1)), rng.choice([0.1, 0.3, 0.6])
    return [
        rng.normal(np.sin(times * rng.uniform(2, 6, width) + rng.uniform(0, 7, width)), noise)
        for width in np.add(widths, 10)
    ]


def draw_saturated_binary(rng, n, widths):
    """Every 0/1 feature is cut at its median from one or two strong factors."""
    factors = rng.normal(0, 3, (n, rng.integers(1, 3)))
    loadings = (rng.normal(0, 0.6, (factors.shape[1], width + 10)) for width in widths)
    return [rng.normal(factors @ matrix) > 0 for matrix in loadings]


def draw_dirichlet(rng, n, widths):
    concentration = rng.choice([0.3, 1, 2])
    return [rng.dirichlet(concentration * rng.uniform(0.5, 2, width + 3), n) for width in widths]


UNIMODAL_CASES = {
    "round": draw_round,
    "correlated": draw_correlated,
    "skewed": lambda *shape: [np.exp(table) for table in draw_round(*shape)],
    "skewed and correlated": lambda *shape: [np.exp(table) for table in draw_correlated(*shape)],
    "even gradient": lambda rng, n, w: draw_correlated(rng, n, w, rng.uniform(-3, 3, (n, 1))),
    "skewed gradient": lambda rng, n, w: draw_correlated(rng, n, w, rng.exponential(1, (n, 2))),
    "noisy gradient": draw_noisy_gradient,
    "uniform": lambda rng, n, widths: [rng.random((n, width)) for width in widths],
    "heavy tails": draw_heavy_tails,
    "2,000 features": lambda rng, n, widths: draw_gaussian(rng, n, [2000, *widths[1:]]),
    "counts": draw_counts,
    "binary": draw_binary,
    "measurements beside binary": draw_measurements_and_binary,
    "categorical": draw_categories,
    "partial": lambda rng, n, w: remove_modalities(rng, draw_gaussian(rng, n, [*w, 20])),
    "half circle": partial(draw_curve, trace=partial(trace_arc, turn_count=0.5)),
    "horseshoe": partial(draw_curve, trace=partial(trace_arc, turn_count=0.75)),
    "ring": partial(draw_curve, trace=partial(trace_arc, turn_count=1)),
    "S curve": partial(draw_curve, trace=trace_s_curve),
    "trajectory": draw_trajectory,
    "Dirichlet": draw_dirichlet,
    "saturated binary": draw_saturated_binary,
}


def draw_groups(rng, n, widths, distance, shares=None):
    """Return groups whose centres lie `distance` noise deviations apart, over all modalities."""
    shares = np.ones(rng.integers(2, 5)) if shares is None else np.array(shares)
    groups = rng.choice(len(shares), n, p=shares / shares.sum())
    widths = [width + 5 for width in widths]
    centres = np.linalg.qr(rng.standard_normal((sum(widths), len(shares))))[0].T
    table = centres[groups] * distance / 2**0.5 + rng.standard_normal((n, sum(widths)))
    return split_columns(table, widths)


def draw_mutation_classes(rng, n, widths):
    """Return two or three classes, in each of which a third of the genes mutate often."""
    groups = rng.integers(rng.integers(2, 4), size=n)
    rates = (np.where(rng.random((3, width + 10)) < 0.3, 0.45, 0.08) for width in widths)
    return [rng.random((n, rate.shape[1])) < rate[groups] for rate in rates]


def draw_driver_mutation(rng, n, widths):
    """One of 40 mutations shifts correlated measurements, as a driver shifts drug responses."""
    mutations = rng.random((n, 40)) < [0.4, 0.3, *rng.uniform(0.01, 0.15, 38)]
    (measured,) = draw_correlated(rng, n, [widths[0] + 30])
    shift = rng.standard_normal(measured.shape[1])
    return [measured + 2.5 * mutations[:, :1] * shift / np.linalg.norm(shift), mutations]


PLANTED_CASES = {
    **{f"{d} deviations apart": partial(draw_groups, distance=d) for d in (3, 4, 6, 8)},
    "8 apart, one in ten": partial(draw_groups, distance=8, shares=(9, 1)),
    "8 apart, binary": lambda *shape: [table > 0.5 for table in draw_groups(*shape, 8)],
    "classes of mutations": draw_mutation_classes,
    "one driver mutation": draw_driver_mutation,
    "8 apart, skewed": lambda *shape: [np.exp(table) for table in draw_groups(*shape, 8)],
    "8 apart, partial": lambda rng, n, w: remove_modalities(rng, draw_groups(rng, n, [*w, 20], 8)),
}


def to_modalities(tables):
    return mmcd.Modalities({f"X{index}": table for index, table in enumerate(tables)})


def draw_data(draw_tables, seed):
    """Return one to three modalities of 2 to 100 features, for 40 to 400 samples."""
    rng = np.random.default_rng(seed)
    n, widths = rng.choice([40, 100, 200, 400]), rng.choice([2, 5, 20, 50, 100], rng.integers(1, 4))
    return to_modalities(draw_tables(rng, n, widths))


def assess_level(data, community_count):
    """Assess the default's level with `community_count`; for None, the level that it chooses."""
    config = replace(CONFIG, k=choose_k(None, len(data.ids)))
    fitted = _, embedding = fit_embedding(data, config)
    if community_count is None:
        network = mmcd.knn_network(compute_similarity(embedding, config), config.k)
        labels = cluster.levels(network, embedding=embedding, rerun_count=8).chosen
    else:
        labels = rerun_detection(embedding, config, data.ids, [community_count])[community_count]
    return mmcd.Study(mmcd.Result(data, config, labels, network=None, fitted=fitted))


def count_findings(data_sets, is_unimodal):
    """Count the data sets with structure, and those that pass that test or SigClust.

    Unimodal data is cut into 2 to 8 communities in turn, since a user may choose any level.
    """
    counts = cycle(range(2, 9) if is_unimodal else [None])
    structures = [assess_level(data, next(counts)).structure for data in data_sets]
    return {
        "tried": len(structures),
        "structured": sum(structure.found for structure in structures),
        "clustered": sum(structure.is_clustered for structure in structures),
    }


def generate_structure_rows(repeats, seed):
    for kind, cases in ("unimodal", UNIMODAL_CASES), ("planted", PLANTED_CASES):
        for index, (name, draw_tables) in enumerate(cases.items()):
            data_sets = (draw_data(draw_tables, [seed, index, i]) for i in range(repeats))
            yield {"kind": kind, "case": name, **count_findings(data_sets, kind == "unimodal")}
    for name in mmcd.synthetic.PAPER_PROBLEMS:
        seeds = range(seed, seed + max(repeats // 20, 1))
        data_sets = (mmcd.generate(name, n=500, rng=i).data for i in seeds)
        yield {"kind": "paper", "case": name, **count_findings(data_sets, False)}


def draw_pair(rng, sizes, distance):
    labels = np.repeat([0, 1], sizes)
    return rng.standard_normal((len(labels), 10)) + np.outer(
        labels, np.eye(10)[0]
    ) * distance, labels


def draw_ring_halves(rng):
    points = np.column_stack(trace_arc(rng.uniform(-1, 1, 200), 1))
    return rng.normal(points, 0.05), (points[:, 0] > 0).astype(int)


PAIR_CASES = {
    "50 and 50, 4 apart": partial(draw_pair, sizes=(50, 50), distance=4),
    "180 and 20, 6 apart": partial(draw_pair, sizes=(180, 20), distance=6),
    "the halves of a ring": draw_ring_halves,
}


def generate_dip_rows(repeats, seed):
    """Compare the binomial test with Hartigan's dip, on the same projections."""
    from diptest import diptest

    for name, draw_points in PAIR_CASES.items():
        rng, p_values = np.random.default_rng(seed), []
        for _ in range(repeats):
            points, labels = draw_points(rng)
            model = density._CrossFittedCentroids(density.SignalSpace.fit(points), labels, rng)
            p_values.append((model.measure_gap(0, 1)[-1], diptest(model.project(0, 1)[0])[1]))
        counts = np.sum(np.array(p_values) <= SIGNIFICANCE_LEVEL, axis=0)
        for kind, count in zip(("binomial test", "dip test"), counts, strict=True):
            yield {"kind": kind, "case": name, "tried": repeats, "structured": count}


def count_unfamiliar(seed, distance):
    """Of 20 new samples from three fitted groups, and 20 from a fourth, count those marked."""
    rng = np.random.default_rng(seed)
    n, widths = rng.choice([40, 100, 200, 400]), rng.choice([10, 25, 55, 105], rng.integers(1, 4))
    groups = pd.Series([*rng.integers(3, size=n + 20), *[3] * 20])
    centres = np.linalg.qr(rng.standard_normal((sum(widths), 4)))[0].T * distance / 2**0.5
    table = centres[groups] + rng.standard_normal((len(groups), sum(widths)))
    data = to_modalities(split_columns(table, widths))
    result = mmcd.Result(data.take(range(n)), CONFIG, groups[:n], network=None)
    return result.predict(data.take(data.ids[n:])).unfamiliar.groupby(groups == 3).sum().tolist()


def generate_novelty_rows(repeats, seed):
    for distance in 4, 6, 8:
        counts = np.sum(
            [count_unfamiliar([seed, distance, i], distance) for i in range(repeats)], 0
        )
        for kind, count in zip(("fitted group", "new group"), counts, strict=True):
            case = f"{kind}, {distance} apart"
            yield {"kind": kind, "case": case, "tried": 20 * repeats, "structured": count}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=40)
    parser.add_argument("--seed", type=int, default=3000)
    parser.add_argument("--out", type=Path, help="a directory for null_test.csv, such as results")
    options = parser.parse_args()
    _structure.GAUSSIAN_DRAW_COUNT = 19  # the fewest for an exact test at the 5% level
    rows = []
    for generate_rows in generate_dip_rows, generate_structure_rows, generate_novelty_rows:
        for row in generate_rows(options.repeats, options.seed):
            rows.append(row)
            print(*row.values(), sep=", ", flush=True)
    if options.out:
        table = pd.DataFrame(rows).astype({"clustered": "Int64"})
        write_table("null_test", table, options.out, seed=options.seed)


if __name__ == "__main__":
    main()
