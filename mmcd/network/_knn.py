"""The k-nearest-neighbour network."""

from mmcd.similarity import choose_k, find_most_similar
from mmcd.types import Network, Similarity


def knn_network(similarity: Similarity, k: int | None = None) -> Network:
    """Connect each sample to its `k` most similar others, in either direction.

    Parameters
    ----------
    k
        By default 25, or a sixth of the samples if that is fewer.

    Returns
    -------
    Network
        Unweighted, as in the paper; but that of `consensus` has 2 `k` weighted edges a sample.

    Examples
    --------
    >>> similarity = Similarity([[0, 9, 1], [9, 0, 2], [1, 2, 0]])
    >>> knn_network(similarity, k=1).adjacency.toarray().astype(int).tolist()
    [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    """
    if not isinstance(similarity, Similarity):
        similarity = Similarity(similarity)
    k = choose_k(k, len(similarity.ids))
    directed = find_most_similar(similarity, 2 * k if similarity.weighs_links else k).to_sparse()
    if not similarity.weighs_links:
        directed.data[:] = 1
    return Network(directed.maximum(directed.T), similarity.ids)
