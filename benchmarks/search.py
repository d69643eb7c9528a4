"""Neighbour searches. Each returns a row of indices for every point."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from mmcd.similarity import find_nearest_neighbours

K = 15


def search_all_pairs(points):
    return find_nearest_neighbours(points, K, exact=True).indices


def search_index(points):
    return find_nearest_neighbours(points, K, exact=False).indices


def search_scikit_learn(points):
    return NearestNeighbors(n_neighbors=K, algorithm="brute").fit(points).kneighbors()[1]


def _search_faiss(description, parameters, points):
    import faiss

    index = faiss.index_factory(points.shape[1], description)
    faiss.ParameterSpace().set_index_parameters(index, parameters)
    index.train(points)
    index.add(points)
    return index.search(points, K + 1)[1]


def search_faiss_hnsw(points):
    return _search_faiss("HNSW16", "efSearch=32", points)


def search_faiss_ivf(points):
    """Use as many cells and probes as mmcd's index."""
    return _search_faiss(f"IVF{len(points) // 256},Flat", "nprobe=16", points)


def search_pynndescent(points):
    from pynndescent import NNDescent

    return NNDescent(points, n_neighbors=K + 1, random_state=0, n_jobs=-1).neighbor_graph[0]


def compute_recall(points, indices, query_count=500):
    """Return the fraction of true neighbours in `indices`, over evenly spaced points."""
    rows = slice(None, None, len(points) // query_count)
    search = NearestNeighbors(n_neighbors=K + 1, algorithm="brute").fit(points.astype(float))
    expected = search.kneighbors(points[rows].astype(float), return_distance=False)[:, 1:]
    return np.mean([np.isin(*pair) for pair in zip(expected, indices[rows], strict=True)])


# Each search's function, tool, number of points and environment.
SEARCHES = {
    "every_pair": (search_all_pairs, "mmcd", 20_000, None),
    "scikit_learn": (search_scikit_learn, "peer", 20_000, None),
    "cells": (search_index, "mmcd", 100_000, None),
    "faiss_hnsw": (search_faiss_hnsw, "peer", 100_000, "search"),
    "faiss_ivf": (search_faiss_ivf, "peer", 100_000, "search"),
    "pynndescent": (search_pynndescent, "peer", 100_000, "search"),
}
