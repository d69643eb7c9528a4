"""All that `detect` resolved, as one frozen value."""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mmcd import cluster, integrate
from mmcd._core.errors import InputError, check_choice
from mmcd.types import Seed

DEFAULT_METHOD, DEFAULT_CLUSTERING = "consensus", "stable"


def _get_table(parameter: str) -> Mapping[str, Callable[..., Any]]:
    return integrate.METHODS if parameter == "method" else cluster.METHODS


@dataclass(frozen=True)
class Stage:
    """An integrator or a clusterer, with the keywords that the user fixed.

    Attributes
    ----------
    name
        Its name in the `METHODS` table, or "function NAME" for one that is not there.
    function
        None for the user's own function in a result that was loaded, since no file holds code.
    """

    name: str
    function: Callable[..., Any] | None
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def resolve(cls, parameter: str, value: str | Callable[..., Any]) -> Stage:
        """Return the stage for a value of the parameter "method" or "clustering"."""
        table = _get_table(parameter)
        if not callable(value):
            check_choice(parameter, value, table)
            return cls(value, table[value])
        function, options = value, {}
        if isinstance(value, partial) and not value.args:
            function, options = value.func, dict(value.keywords)
        own_name = f"function {getattr(function, '__name__', type(function).__name__)}"
        name = next((name for name in table if table[name] is function), own_name)
        return cls(name, function, options)

    def accepts(self, keyword: str) -> bool:
        return self.function is not None and keyword in inspect.signature(self.function).parameters

    def call(self, subject: Any, **offered: Any) -> Any:
        """Call the function with its options, and with the offered keywords that it names."""
        if self.function is None:
            raise InputError(
                f"The result came from your {self.name}, which a saved file does not hold. "
                "Run mmcd.detect again with that function."
            )
        accepted = {name: value for name, value in offered.items() if self.accepts(name)}
        return self.function(subject, **accepted | dict(self.options))

    def to_argument(self) -> str | Callable[..., Any]:
        """Return the value that `resolve` turns into this stage."""
        if self.function is None:
            return self.name
        if self.options:
            return partial(self.function, **self.options)
        return self.function if self.name.startswith("function ") else self.name


@dataclass(frozen=True)
class Config:
    """The settings of one run. Its attributes are the parameters of `mmcd.detect`, resolved."""

    method: Stage
    clustering: Stage
    k: int
    communities: int | None = None
    exact: bool | None = None
    rng: Seed = 0
    preset: str | None = None

    @property
    def recipe(self) -> str:
        """How the `Preprocessor` is configured for the method: "default" or "paper"."""
        return str(getattr(self.method.function, "recipe", "paper"))

    def to_settings(self) -> dict[str, Any]:
        """Return the arguments that make `mmcd.detect` resolve this Config."""
        settings = {
            "method": self.method.to_argument(),
            "clustering": self.clustering.to_argument(),
            "k": self.k,
            "communities": self.communities,
            "rng": self.rng,
        }
        optional = {"exact": self.exact, "preset": self.preset}
        return settings | {name: value for name, value in optional.items() if value is not None}

    def to_json(self) -> dict[str, Any]:
        """Return plain values. A stage's options go in `method_options` or `clustering_options`."""
        plain = self.to_settings()
        for parameter, stage in ("method", self.method), ("clustering", self.clustering):
            plain[parameter] = stage.name
            if stage.options:
                plain[f"{parameter}_options"] = dict(stage.options)
        return dict(json.loads(json.dumps(plain, default=_to_plain_value)))

    @classmethod
    def from_json(cls, plain: Mapping[str, Any]) -> Config:
        """Return the Config that `to_json` was called on, as far as it names mmcd's own methods."""
        method, clustering = (
            Stage(plain[key], _get_table(key).get(plain[key]), plain.get(f"{key}_options", {}))
            for key in ("method", "clustering")
        )
        optional = {name: plain.get(name) for name in ("communities", "exact", "preset")}
        return cls(method, clustering, plain["k"], rng=plain["rng"], **optional)


def _to_plain_value(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value)
    return value.tolist() if hasattr(value, "tolist") else f"<{type(value).__name__}>"
