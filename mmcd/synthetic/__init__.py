"""Data with planted communities: the paper's generator, and harder extensions of it."""

from mmcd.synthetic._generate import Planted, generate
from mmcd.synthetic._problems import (
    HARDER_PROBLEMS,
    PAPER_PROBLEMS,
    PROBLEMS,
    Problem,
    View,
    find_problem,
    resolve_problem_name,
)

__all__ = [
    "HARDER_PROBLEMS",
    "PAPER_PROBLEMS",
    "PROBLEMS",
    "Planted",
    "Problem",
    "View",
    "find_problem",
    "generate",
    "resolve_problem_name",
]
