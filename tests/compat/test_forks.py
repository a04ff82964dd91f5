import subprocess
import sys
from pathlib import Path

# The function ties the globals into a cycle, so the last collection frees the caches.
PROGRAM = """
from tests.support.admission import constraint
from tests.support.packs import load_pack
policy = load_pack("ImagePolicy", constraint(kind="ImagePolicy", parameters={"deniedTags": ["a"]}))
def main(): pass
"""


def test_a_program_that_holds_a_policy_to_its_end_exits_quietly():
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=root, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
