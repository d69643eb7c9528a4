"""Resource directories, which are beside the package in a checkout and inside it in a wheel."""

from pathlib import Path


def get_resource_directory(name: str) -> Path:
    """Return the path of "notebooks", "results" or "jupyter_book"."""
    package_directory = Path(__file__).parents[1]
    wheel_directory = package_directory / "_shipped"
    return (wheel_directory if wheel_directory.is_dir() else package_directory.parent) / name
