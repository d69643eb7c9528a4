"""Numbers and lists, as a sentence holds them."""

from collections.abc import Collection, Iterable, Sized


def format_list(items: Iterable[object], max_count: int = 8, conjunction: str = "and") -> str:
    """Join the items with commas and `conjunction`, and count those after `max_count`.

    Examples
    --------
    >>> format_list([1, 2, 3]), format_list("abcde", max_count=2)
    ('1, 2 and 3', 'a, b and 3 more')
    """
    names = [str(item) for item in items]
    if len(names) > max_count + 1:
        names = [*names[:max_count], f"{len(names) - max_count:,} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def select_inflection(subjects: Sized, singular: str, plural: str) -> str:
    return singular if len(subjects) == 1 else plural


def format_communities(numbers: Collection[object]) -> str:
    return f"{select_inflection(numbers, 'community', 'communities')} {format_list(numbers)}"


def format_clause(numbers: Collection[object], predicate: str) -> str:
    """Return, for example, "communities 1 and 2 are stable"."""
    return f"{format_communities(numbers)} {select_inflection(numbers, 'is', 'are')} {predicate}"


def format_sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def format_p_value(p_value: float) -> str:
    return "p ≤ 0.0001" if p_value <= 1e-4 else f"p = {p_value:.2g}"
