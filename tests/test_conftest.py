import os
import shutil
import subprocess
import sys

import pytest

from tests.support.requirements import ROOT

SKIPS_IN_TEST = "def test_skips(): pytest.skip('no widget')"
SKIPS_AT_COLLECTION = "pytest.skip('no widget', allow_module_level=True)"
SKIPS_BY_MARK = "@pytest.mark.skip('no widget')\ndef test_skips(): pass"


@pytest.mark.parametrize(
    ("source", "ci", "passes"),
    [
        (SKIPS_IN_TEST, "true", False),
        (SKIPS_AT_COLLECTION, "true", False),
        (SKIPS_BY_MARK, "true", False),
        (SKIPS_AT_COLLECTION, "", True),
    ],
)
def test_a_skip_fails_the_run_only_in_ci(tmp_path, source, ci, passes):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_fine.py").write_text("def test_fine(): pass")
    (tmp_path / "test_skips.py").write_text(f"import pytest\n{source}")
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-ra"],
        cwd=tmp_path,
        env={**os.environ, "CI": ci, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert (run.returncode == 0) is passes
    assert "no widget" in run.stdout
