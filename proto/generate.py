"""Generate the Python stubs in service/ from the proto files, or check that they are current."""

import argparse
import re
import sys
import sysconfig
import tempfile
from importlib.resources import files
from pathlib import Path

from google.rpc import status_pb2
from grpc_tools import protoc

PROTO = Path(__file__).resolve().parent
SERVICE = PROTO.parent / "service"
STUBS = "*_pb2*.py*"
# googleapis-common-protos has no py.typed marker.
UNTYPED_IMPORT = re.compile(rb"^from google\.rpc import .*", re.MULTILINE)
# A stub refuses any grpcio or protobuf that is older than its generator, but Regate has to run on
# an application's own. Without these checks, the oldest supported generator writes the same code
# as the newest, which tests/test_stubs.py holds them to.
VERSION_CHECKS = re.compile(
    rb"""
      ^\#\ Protobuf\ Python\ Version:\ .*?\n
    | ^from\ google\.protobuf\ import\ runtime_version\ .*?\n
    | ^_runtime_version\.Validate.*?^\)\n
    | ^import\ warnings\n
    | ^\nGRPC_GENERATED_VERSION\ =\ .*?^\ {4}\)\n
    """,
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)


def read_stubs(folder: Path) -> dict[Path, bytes]:
    paths = (path for path in folder.rglob(STUBS) if path.suffix in (".py", ".pyi"))
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def is_empty_grpc_stub(path: Path) -> bool:
    """protoc writes one even for a file that declares no service."""
    name, is_grpc, _ = path.name.partition("_pb2_grpc")
    return bool(is_grpc) and "\nservice " not in (PROTO / path.parent / f"{name}.proto").read_text()


def adapted(stub: bytes) -> bytes:
    stub = VERSION_CHECKS.sub(b"", stub)
    return UNTYPED_IMPORT.sub(rb"\g<0>  # type: ignore[import-untyped]", stub)


def generate(*, with_types: bool = True) -> dict[Path, bytes]:
    scripts = Path(sysconfig.get_path("scripts"))
    with tempfile.TemporaryDirectory() as output:
        arguments = [
            "protoc",
            f"--proto_path={PROTO}",
            f"--proto_path={files('grpc_tools') / '_proto'}",
            f"--proto_path=google/rpc={Path(status_pb2.__file__).parent}",
            f"--python_out={output}",
            f"--grpc_python_out={output}",
            *sorted(map(str, PROTO.rglob("*.proto"))),
        ]
        for plugin in ("mypy", "mypy_grpc") if with_types else ():
            arguments += [
                f"--plugin={scripts}/protoc-gen-{plugin}",
                f"--{plugin}_out=quiet:{output}",
            ]
        if protoc.main(arguments) != 0:
            sys.exit("protoc failed")
        stubs = read_stubs(Path(output))
    return {path: adapted(text) for path, text in stubs.items() if not is_empty_grpc_stub(path)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing; fail if out of date")
    check = parser.parse_args().check

    wanted, present = generate(), read_stubs(SERVICE)
    stale = sorted(path for path in wanted | present if wanted.get(path) != present.get(path))
    if check and stale:
        sys.exit(f"out of date: {', '.join(map(str, stale))}\nrun: python proto/generate.py")
    for path in stale:
        if path in wanted:
            (SERVICE / path).parent.mkdir(parents=True, exist_ok=True)
            (SERVICE / path).write_bytes(wanted[path])
        else:
            (SERVICE / path).unlink()


if __name__ == "__main__":
    main()
