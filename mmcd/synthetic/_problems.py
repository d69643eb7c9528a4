"""The named problems: Table 1's fifteen, and harder ones for the paper's section 6."""

import re
from dataclasses import dataclass
from itertools import chain, cycle, islice

from mmcd._core.errors import InputError, check_choice, check_count
from mmcd.synthetic._distributions import DISTRIBUTIONS
from mmcd.synthetic._labels import INFORMATION

_LETTERS = dict(zip("GSCAN", DISTRIBUTIONS, strict=True))


@dataclass(frozen=True)
class View:
    """How one modality is drawn.

    `distribution` is "gaussian", "student", "categorical", "curved" or "noise". `information` is
    "unchanged", "merged", "split" or "random". Of the `features`, all carry the clusters unless
    `informative` gives a smaller number; the rest are noise.
    """

    distribution: str = "gaussian"
    information: str = "unchanged"
    features: int = 50
    informative: int | None = None

    def __post_init__(self) -> None:
        check_choice("distribution", self.distribution, DISTRIBUTIONS)
        check_choice("information", self.information, INFORMATION)
        check_count("features", self.features, 1)
        if self.informative is not None:
            check_count("informative", self.informative, 1, self.features)

    @property
    def code(self) -> str:
        """Table 1's notation, such as "G-1". A is for arcs, and N for noise."""
        letter = list(_LETTERS)[list(DISTRIBUTIONS).index(self.distribution)]
        return f"{letter}-{list(INFORMATION).index(self.information)}"


@dataclass(frozen=True)
class Problem:
    """The modalities, the sample count, and the clusters' number or relative sizes.

    `dropout` is the probability that a sample lacks each modality; every sample keeps at least one.
    When more modalities are asked for, they are `filler`, or else the views again in turn.
    """

    views: tuple[View, ...]
    n: int = 2500
    clusters: int | tuple[float, ...] = 10
    dropout: float = 0.0
    filler: View | None = None

    def first_views(self, count: int) -> list[View]:
        extra_views = [self.filler] if self.filler else self.views
        return list(islice(chain(self.views, cycle(extra_views)), count))

    @classmethod
    def from_codes(cls, codes: str, **settings: object) -> Problem:
        """Return a problem from Table 1's notation, such as "G-0 G-1 S-2"."""
        views = []
        for code in codes.split():
            if not (match := re.fullmatch(r"([GSCAN])-([0-3])", code)):
                raise InputError(f"{code!r} is not a modality's code, such as G-0 or S-2.")
            views.append(View(_LETTERS[match[1]], list(INFORMATION)[int(match[2])]))
        return cls(tuple(views), **settings)  # type: ignore[arg-type]


PAPER_PROBLEMS = {
    name: Problem.from_codes(codes)
    for name, codes in {
        "Cat": "C-0 C-0 C-0",
        "Easy": "G-0 G-0 G-0",
        "Single Merged": "G-0 G-0 G-1",
        "Single Noisy": "G-0 G-0 S-0",
        "Split": "G-2 G-2 G-2",
        "Mixed Normal": "G-1 G-1 G-2",
        "Merged": "G-1 G-1 G-1",
        "Mixed All": "C-1 G-1 S-2",
        "Noisy": "S-0 S-0 S-0",
        "1Rand": "G-0 G-0 G-3",
        "Mixed Noisy": "S-1 S-1 S-2",
        "Mixed 1Rand": "G-1 G-2 G-3",
        "Noisy 1Rand": "S-0 S-0 S-3",
        "Mixed Noisy 1Rand": "S-1 S-2 S-3",
        "2Rand": "G-0 G-3 G-3",
    }.items()
}

HARDER_PROBLEMS = {
    "Unequal": Problem.from_codes("G-0 G-1 S-0", clusters=(32, 16, 16, 8, 8, 4, 4, 2, 2, 1)),
    "Three Clusters": Problem.from_codes("G-0 G-2 S-0", clusters=3),
    "Thirty Clusters": Problem.from_codes("G-0 G-1 S-0", clusters=30),
    "Narrow": Problem((View(features=5),) * 3, n=1000),
    "Wide": Problem((View(features=2000, informative=100),) * 3, n=1000, clusters=5),
    "Uneven Widths": Problem(
        (
            View(features=5),
            View(features=500, informative=50),
            View(features=20000, informative=200),
        ),
        n=500,
        clusters=5,
    ),
    "Small": Problem.from_codes("G-0 G-0 S-0", n=100, clusters=4),
    "One Noise": Problem.from_codes("G-0 G-1 N-0"),
    "Mostly Noise": Problem.from_codes("G-0 N-0 N-0 N-0"),
    "Curved": Problem.from_codes("A-0 A-0 A-1", n=1500, clusters=6),
    "Patchy": Problem.from_codes("G-0 G-0 G-1 G-2 S-0", dropout=0.5),
}

PROBLEMS = {
    **PAPER_PROBLEMS,
    **HARDER_PROBLEMS,
    "Growing Rand": Problem.from_codes("G-0 G-0", filler=View(information="random")),
}


def resolve_problem_name(name: str) -> str:
    """Return the key of `PROBLEMS` that matches `name` but for case and separators, or codes."""
    if re.match(r"[A-Z]-\d", str(name)):
        return name
    names_by_key = {re.sub(r"[\s_-]", "", known).lower(): known for known in PROBLEMS}
    name = names_by_key.get(re.sub(r"[\s_-]", "", str(name)).lower(), name)
    check_choice("problem", name, PROBLEMS)
    return name


def find_problem(problem: str | Problem) -> Problem:
    """Return a problem by its name or by its codes."""
    if isinstance(problem, Problem):
        return problem
    return PROBLEMS.get(resolve_problem_name(problem)) or Problem.from_codes(problem)
