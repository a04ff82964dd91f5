"""Folders and tarballs, written from a mapping of path to content."""

import gzip
import io
import tarfile


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def write_tree(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def tar_bytes(*members):
    """An uncompressed archive of `(name, content)` pairs and bare `TarInfo` headers."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for member in members:
            if isinstance(member, tarfile.TarInfo):
                archive.addfile(member)
            else:
                header, content = tarfile.TarInfo(member[0]), as_bytes(member[1])
                header.size = len(content)
                archive.addfile(header, io.BytesIO(content))
    return buffer.getvalue()


def write_tarball(path, *members):
    path.write_bytes(gzip.compress(tar_bytes(*members)))
    return path
