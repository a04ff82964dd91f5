"""Gatekeeper's own test objects."""

import tarfile

from tests.support.requirements import require_shared


def upstream_files(folder, below):
    """Unpacks one folder of Gatekeeper's repository, and gives its path."""
    with tarfile.open(require_shared("corpora/gatekeeper-upstream.tar.gz")) as archive:
        members = [each for each in archive if each.name.startswith(f"gatekeeper/{below}/")]
        archive.extractall(folder, members, filter="data")
    return folder / "gatekeeper" / below
