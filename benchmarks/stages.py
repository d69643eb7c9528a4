"""Each stage beside its peer, on 2,500 samples in three modalities; a whole instance on 1,000."""

from functools import partial

import numpy as np
import pandas as pd
from harness import Job, create_parser, run_jobs
from peers import fuse_with_snfpy
from scipy import sparse
from stopwatch import measure

import mmcd
from mmcd.book import load_snfpy
from mmcd.cluster import description_length
from mmcd.cluster._scan import build_graph, sweep_resolutions
from mmcd.cluster._sweep import RESOLUTIONS
from mmcd.experiments import PAPER_METHODS
from mmcd.network import mean_path_length, modularity, statistics

K, WARM_UP_SIZE = 25, 300
NETWORK_METHODS = ("snf", "nemo")
REPEATS = {"mmcd": 3, "peer": 1}
CLUSTERINGS = ("leiden", "spectral", "sbm")


def get_arrays(planted):
    return [modality.values for modality in planted.data.values()]


def run_mmcd_snf(planted):
    return mmcd.integrate.snf(planted.data, k=K).values


def run_snfpy_snf(planted):
    return fuse_with_snfpy(get_arrays(planted), K)


def run_spectralcluster_dense(network):
    from spectralcluster import LaplacianType, SpectralClusterer

    return SpectralClusterer(
        min_clusters=2,
        max_clusters=50,
        laplacian_type=LaplacianType.RandomWalk,
        custom_dist="cosine",
        affinity_function=lambda adjacency: adjacency,
    ).predict(network.adjacency.toarray())


def run_graph_tool_sbm(network):
    """Use the arguments that simnetpy passes, and the degree correction that mmcd uses."""
    import graph_tool.all as gt

    gt.seed_rng(1)
    graph = gt.Graph(np.column_stack(sparse.triu(network.adjacency).nonzero()), directed=False)
    state = gt.minimize_blockmodel_dl(graph, state_args={"deg_corr": True})
    gt.mcmc_equilibrate(state, wait=10, nbreaks=2, mcmc_args={"niter": 10, "beta": np.inf})
    return state.get_blocks().a.copy()


def run_mmcd_scan(network):
    """Return the labels at resolution 1, of all that the levels need."""
    return sweep_resolutions(build_graph(network.adjacency), RESOLUTIONS)[RESOLUTIONS == 1][0]


def run_igraph_scan(network):
    graph = network.to_igraph()
    partitions = {
        resolution: graph.community_leiden("modularity", resolution=resolution, n_iterations=1)
        for resolution in RESOLUTIONS
    }
    return np.array(partitions[1].membership)


def compute_igraph_path_length(network):
    return network.to_igraph().average_path_length()


def run_simnetpy_leiden(network):
    import simnetpy

    edges = np.column_stack(sparse.triu(network.adjacency).nonzero())
    return simnetpy.leiden_clustering(simnetpy.Igraph(len(network.ids), edges.tolist()))


def run_mmcd_instance(planted):
    data, partitions = mmcd.prepare.embed(planted.data), []
    fused = (mmcd.integrate.METHODS[method](data, k=K) for method in PAPER_METHODS)
    single = (mmcd.integrate.concatenate(data.select(name)) for name in data)
    for similarity in (*fused, *single):
        network = mmcd.knn_network(similarity, K)
        statistics(network, planted.truth)
        partitions += [mmcd.cluster.METHODS[name](network) for name in CLUSTERINGS]
    return partitions


def run_simnetpy_instance(planted):
    from simnetpy import clustering, similarity

    load_snfpy()
    tables, truth, partitions = get_arrays(planted), planted.truth.to_numpy(), []
    distances = similarity.partial_mm_similarity(tables, "euclidean")
    kernels = similarity.partial_mm_similarity(tables, "euclidean", snf_aff=True, K=K)
    fused = (
        similarity.snf_fuse(kernels, K=K),
        similarity.avg_rel_sim_nemo(kernels, K=K),
        similarity.nanmean(distances),
        similarity.pairwise_sim(np.hstack(tables), "euclidean", norm=True),
        similarity.extreme_mean(kernels),
    )
    for matrix in (*fused, *distances):
        graph = similarity.network_from_sim_mat(matrix, method="knn", K=K)
        graph.modularity(truth)
        clustering.quality.avg_triangle_participation_ratio(graph, truth)
        graph.assortativity_degree(directed=False)
        graph.average_path_length(directed=False)
        np.mean(graph.degree()), np.median(graph.degree())
        partitions += [
            clustering.leiden_clustering(graph),
            clustering.spectral_clustering(graph),
            clustering.sbm_clustering(graph, deg_corr=True),
        ]
    return partitions


def measure_on_tables(function, stage, tool, problem, n, **_):
    # Only mmcd compiles, and only on more than 1,000 samples.
    function(mmcd.generate(problem, n=min(n, 1_100) if tool == "mmcd" else WARM_UP_SIZE))
    planted = mmcd.generate(problem, n=n)
    (output, *_), costs = measure(function, [planted] * REPEATS[tool])
    if stage == "snf":
        output = [
            mmcd.cluster.leiden(mmcd.knn_network(mmcd.Similarity(output, planted.data.ids), K))
        ]
    yield {"ami": np.mean([mmcd.ami(labels, planted.truth) for labels in output])} | costs


def build_network(planted, method):
    return mmcd.knn_network(mmcd.integrate.METHODS[method](planted.data, k=K), K)


def measure_on_networks(function, stage, tool, problem, n, **_):
    function(build_network(mmcd.generate(problem, n=WARM_UP_SIZE), "mean"))
    planted = mmcd.generate(problem, n=n)
    for method in NETWORK_METHODS:
        network = build_network(planted, method)
        (output, *_), costs = measure(function, [network] * REPEATS[tool])
        if stage == "path_length":
            yield {"method": method, "path_length": output} | costs
            continue
        row = {
            "method": method,
            "ami": mmcd.ami(output, planted.truth),
            "communities": pd.Series(output).nunique(),
            "modularity": modularity(network, output),
        }
        if stage == "sbm":
            row["description_length"] = description_length(network, output)
        yield row | costs


def measure_ami(tool, n, **_):
    """A report compares about 200 pairs of labellings."""
    from sklearn.metrics import adjusted_mutual_info_score

    score = mmcd.ami if tool == "mmcd" else adjusted_mutual_info_score
    pairs = np.random.default_rng(0).integers(5, size=(200, 2, n))
    (scores, *_), costs = measure(lambda pairs: [score(*pair) for pair in pairs], [pairs] * 3)
    yield {"ami": np.mean(scores)} | costs


# Each stage's function, and the peer's name, function and environment.
STAGES = {
    "snf": (run_mmcd_snf, "snfpy", run_snfpy_snf, None),
    "spectral": (mmcd.cluster.spectral, "spectralcluster", run_spectralcluster_dense, None),
    "sbm": (mmcd.cluster.sbm, "graph-tool", run_graph_tool_sbm, None),
    "leiden": (mmcd.cluster.leiden, "simnetpy", run_simnetpy_leiden, "simnetpy"),
    "scan": (run_mmcd_scan, "igraph", run_igraph_scan, None),
    "path_length": (mean_path_length, "igraph", compute_igraph_path_length, None),
    "instance": (run_mmcd_instance, "simnetpy", run_simnetpy_instance, "simnetpy"),
}


def list_jobs():
    for stage, (own_function, peer, peer_function, environment) in STAGES.items():
        measure_stage = measure_on_tables if stage in ("snf", "instance") else measure_on_networks
        n = 1_000 if stage == "instance" else 2_500
        key = {"stage": stage, "peer": peer, "problem": "Noisy", "n": n}
        yield Job(partial(measure_stage, own_function), key | {"tool": "mmcd"})
        yield Job(partial(measure_stage, peer_function), key | {"tool": "peer"}, environment)
    for tool in REPEATS:
        key = {"stage": "ami", "peer": "scikit-learn", "problem": "random", "n": 100}
        yield Job(measure_ami, key | {"tool": tool})


if __name__ == "__main__":
    run_jobs("stages", list_jobs(), create_parser(__doc__).parse_args())
