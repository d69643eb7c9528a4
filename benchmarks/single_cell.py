"""Generated counts with the shape of a CITE-seq experiment."""

import numpy as np
from scipy import sparse

GENE_COUNT, TAG_COUNT, MEDIAN_DEPTH = 30_000, 20, 2_500
LINEAGE_COUNT, TYPE_COUNT = 4, 12
BATCH_CELLS = 2_000


def draw_effects(rng, shape, fraction, deviation):
    """Return log fold changes, which are non-zero for a `fraction` of the features."""
    return rng.normal(0, deviation, shape) * (rng.uniform(size=shape) < fraction)


def draw_log_profiles(rng, baseline, lineage_effect, type_effect):
    """Return a profile for each type. Types of one lineage differ less than lineages do."""
    lineages = draw_effects(rng, (LINEAGE_COUNT, len(baseline)), *lineage_effect)
    types = draw_effects(rng, (TYPE_COUNT, len(baseline)), *type_effect)
    return baseline + lineages[np.arange(TYPE_COUNT) % LINEAGE_COUNT] + types


def generate_cite_seq(n, seed=0):
    """Return sparse gene counts and dense antibody counts by modality, and each cell's type.

    The types hold from 26% to 1% of the cells. Each cell mixes its type's profile with up to half
    of that of the next type in its lineage, so the types overlap. Depth is log-normal.
    """
    rng = np.random.default_rng(seed)
    genes = draw_log_profiles(rng, rng.normal(0, 2.2, GENE_COUNT), (0.05, 1.2), (0.02, 0.7))
    tags = draw_log_profiles(rng, rng.normal(3, 0.7, TAG_COUNT), (0.4, 2.0), (0.25, 1.2))
    frequencies = 0.75 ** np.arange(TYPE_COUNT)
    types = rng.choice(TYPE_COUNT, n, p=frequencies / frequencies.sum())
    siblings = (types + LINEAGE_COUNT) % TYPE_COUNT
    mixing = rng.beta(1, 2, n) / 2
    depths = rng.lognormal(np.log(MEDIAN_DEPTH), 0.4, n).astype(int)

    # A read is a uniform draw from a pool that holds each gene in proportion to its expression.
    pool_size = 2_000_000
    probabilities = np.exp(genes) / np.exp(genes).sum(axis=1, keepdims=True)
    gene_numbers = np.arange(GENE_COUNT, dtype=np.int16)
    pools = np.array(
        [gene_numbers.repeat(row) for row in rng.multinomial(pool_size, probabilities)]
    )
    batches = []
    for cells in np.array_split(np.arange(n), -(-n // BATCH_CELLS)):
        sibling_reads = rng.binomial(depths[cells], mixing[cells])
        read_counts = np.column_stack([depths[cells] - sibling_reads, sibling_reads]).ravel()
        sources = np.column_stack([types[cells], siblings[cells]]).ravel().repeat(read_counts)
        reads = pools[sources, rng.integers(pool_size, size=len(sources))]
        rows = np.arange(len(cells), dtype=np.int32).repeat(depths[cells])
        keys, counts = np.unique(rows * GENE_COUNT + reads, return_counts=True)
        entries = counts.astype(np.float32), np.divmod(keys, GENE_COUNT)
        batches.append(sparse.csr_array(entries, (len(cells), GENE_COUNT)))

    log_means = (1 - mixing[:, None]) * tags[types] + mixing[:, None] * tags[siblings]
    log_means += rng.normal(0, 0.3, (n, 1)) + rng.normal(0, 0.4, log_means.shape)
    return {"rna": sparse.vstack(batches, "csr"), "adt": rng.poisson(np.exp(log_means))}, types
