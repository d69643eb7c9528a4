"""The values that flow between the stages: Modalities, Embedding, Similarity and Network."""

from mmcd._core.ordering import Seed, compute_hash_order, compute_hash_rank, create_generator
from mmcd.types.embedding import Embedding, Space
from mmcd.types.modalities import Modalities
from mmcd.types.modality import Modality
from mmcd.types.network import Network
from mmcd.types.settings import Settings
from mmcd.types.similarity import Similarity
from mmcd.types.step import Step

__all__ = [
    "Embedding",
    "Modalities",
    "Modality",
    "Network",
    "Seed",
    "Settings",
    "Similarity",
    "Space",
    "Step",
    "compute_hash_order",
    "compute_hash_rank",
    "create_generator",
]
