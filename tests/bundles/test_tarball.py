import gzip
import random
import tarfile

import pytest

from regate.bundles import BundleError, read_files, tarball
from tests.support.trees import tar_bytes, write_tarball, write_tree

ALLOW, DENY = ("allow.rego", "package allow"), ("deny.rego", "package deny")
WHOLE = tar_bytes(ALLOW, DENY)
SECOND_HEADER = 1024


def header(name, **fields):
    member = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(member, field, value)
    return member


def claiming(name, size, kind=tarfile.REGTYPE):
    return header(name, size=size, type=kind).tobuf(tarfile.GNU_FORMAT)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "bundle.tar.gz"


@pytest.mark.parametrize(
    "name", ["a/p.rego", "/a/p.rego", "./a/p.rego", "//a//p.rego", "/../a/p.rego", "a/b/../p.rego"]
)
def test_names_are_made_relative(path, name):
    write_tarball(path, (name, "x"), header("a", type=tarfile.DIRTYPE), ("a/._p.rego", "junk"))
    assert read_files(path).contents == {"a/p.rego": b"x"}


def test_a_tarball_has_the_digest_of_its_folder(path, tmp_path):
    files = {"é" * 60 + "/p.rego": "package p", "data.json": "{}", "README": ""}
    folder = write_tree(tmp_path / "folder", files)
    assert read_files(write_tarball(path, *files.items())).digest == read_files(folder).digest


@pytest.mark.parametrize(
    ("members", "complaint"),
    [
        ([("../p.rego", "")], "leads outside"),
        ([("a/../../notes.txt", "")], "leads outside"),
        ([header("p.rego", type=tarfile.SYMTYPE, linkname="allow.rego")], "not a regular file"),
        ([header("p.rego", type=tarfile.LNKTYPE, linkname="allow.rego")], "not a regular file"),
        ([header("data.json", type=tarfile.FIFOTYPE)], "not a regular file"),
        ([DENY, ("/deny.rego", "package other")], "two files of this name"),
    ],
)
def test_refused_entries(path, members, complaint):
    with pytest.raises(BundleError, match=complaint):
        read_files(write_tarball(path, ALLOW, *members))
    assert list(path.parent.iterdir()) == [path]


def test_a_download_cut_anywhere_is_refused(path):
    packed = gzip.compress(WHOLE)
    for length in range(len(packed)):
        path.write_bytes(packed[:length])
        with pytest.raises(BundleError):
            read_files(path)


def test_a_damaged_byte_never_changes_the_bundle(path):
    packed, chance = gzip.compress(WHOLE, mtime=0), random.Random(1)
    refused = 0
    for index in range(len(packed)):
        damaged = bytearray(packed)
        damaged[index] ^= chance.randrange(1, 256)
        path.write_bytes(damaged)
        try:
            contents = read_files(path).contents
        except BundleError:
            refused += 1
        else:
            assert contents == {name: text.encode() for name, text in (ALLOW, DENY)}
    assert refused > len(packed) / 2


@pytest.mark.parametrize(
    "archive",
    [
        pytest.param(WHOLE[:SECOND_HEADER], id="cut-between-files"),
        pytest.param(WHOLE[: SECOND_HEADER + 100], id="cut-in-a-header"),
        pytest.param(WHOLE[: SECOND_HEADER + 515], id="cut-in-a-file"),
        pytest.param(WHOLE.replace(b"deny.rego", b"dent.rego"), id="bad-header"),
        pytest.param(tar_bytes(ALLOW) + tar_bytes(DENY), id="two-archives"),
        pytest.param(WHOLE[:SECOND_HEADER] + claiming("x", -1024) + bytes(1024), id="negative"),
        pytest.param(claiming("x", 0, tarfile.XHDTYPE) * 5000, id="endless-extensions"),
        pytest.param(b"package p", id="not-tar"),
    ],
)
def test_a_bad_archive_in_a_good_gzip_is_refused(path, archive):
    path.write_bytes(gzip.compress(archive))
    with pytest.raises(BundleError, match=r"not a valid \.tar\.gz"):
        read_files(path)


@pytest.mark.parametrize(
    "archive",
    [
        pytest.param(claiming("data.json", 1 << 40), id="one-file"),
        pytest.param(claiming("unread.bin", 1 << 40), id="unread-file"),
        pytest.param(claiming("name", 1 << 40, tarfile.GNUTYPE_LONGNAME), id="long-name"),
        pytest.param(tar_bytes(*[(f"{n}.rego", "#" * 9000) for n in range(20)]), id="many-files"),
        pytest.param(WHOLE + bytes(200_000), id="padding"),
    ],
)
def test_a_bomb_is_refused(path, archive):
    path.write_bytes(gzip.compress(archive))
    with pytest.raises(BundleError, match="limit of 100,000 bytes"):
        read_files(path, max_bytes=100_000)


def test_entries_are_counted(path, monkeypatch):
    monkeypatch.setattr(tarball, "MAX_ENTRIES", 1)
    with pytest.raises(BundleError, match="more than 1 files"):
        read_files(write_tarball(path, ALLOW, DENY))
