"""Real components and public corpora. Where one is missing a test skips, and in CI it fails."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("REGATE_SHARED", ROOT.parent / "shared"))


def require_program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH", allow_module_level=True)


def require_shared(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"../shared/{relative} is missing", allow_module_level=True)
    return path
