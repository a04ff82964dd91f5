"""Finds the policy packs that come with Regate."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def shipped_policies() -> Path:
    """The folder of packs: inside the package once built, and beside `service/` in a checkout."""
    built = _PACKAGE / "policies"
    return built if built.is_dir() else _PACKAGE.parents[1] / "policies"
