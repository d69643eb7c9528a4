"""Integrators that work on points, and so can reuse what `detect` has fitted."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from mmcd.prepare import embed
from mmcd.types import Embedding, Similarity

type Integrator = Callable[..., Similarity]


def uses_embedding(
    recipe: str = "paper", learn_weights: Callable[..., Embedding] | None = None
) -> Callable[[Integrator], Integrator]:
    """Decorate an integrator whose first argument is an `Embedding`, so that it takes tables too.

    `mmcd.detect` preprocesses the tables once, and gives the same Embedding to every later stage.

    Parameters
    ----------
    recipe
        "paper" or "default", as in `mmcd.prepare.Preprocessor`.
    learn_weights
        A function from the Embedding, and the integrator's keywords, to one with learned weights.
    """

    def decorate(function: Integrator) -> Integrator:
        @wraps(function)
        def integrate(data: Any, **options: Any) -> Similarity:
            embedding = embed(data, recipe)
            if learn_weights and embedding.learned_weights is None:
                embedding = learn_weights(embedding, **options)
            return function(embedding, **options)

        vars(integrate).update(recipe=recipe, learn_weights=learn_weights)
        return integrate

    return decorate
