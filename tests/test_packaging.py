"""Regate installs as a user would install it, and declares what it needs."""

import ast
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import distribution, distributions
from pathlib import Path

import pytest

from regate.bundles import shipped_policies
from tests.support.requirements import ROOT, require_program

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = [
    requirements
    for name, requirements in PROJECT["optional-dependencies"].items()
    if name not in ("all", "bench", "dev")
]
# The C library, and what apt itself needs, so that every Debian image has it.
IN_THE_BASE_IMAGE = re.compile(r"ld-linux|lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+|util|z)\.so")
PROBE = """
import regate.v1.policy_pb2_grpc
from regate.bundles import shipped_policies
print(shipped_policies())
"""


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def files_under(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def as_wheel(project):
    # This builds the source distribution first, and the wheel from that.
    run(sys.executable, "-m", "build", "--no-isolation", cwd=project)
    return next(project.glob("dist/*.whl"))


def as_git_url(project):
    git = require_program("git")
    run(git, "init", cwd=project)
    run(git, "add", ".", cwd=project)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    run(git, *identity, "commit", "--no-gpg-sign", "-m", "test", cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("distribute", [as_wheel, as_git_url])
def test_an_install_works_outside_the_checkout(tmp_path, distribute):
    project, environment = tmp_path / "project", tmp_path / "environment"
    for folder in ("service", "policies"):
        shutil.copytree(ROOT / folder, project / folder, ignore=lambda *_: ["__pycache__"])
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / file, project)
    pack = Path("pack/rules.rego")
    (project / "policies/pack").mkdir()
    (project / "policies" / pack).write_text("package pack\nanswer := 6 * 7\n")

    venv.create(environment)
    python = environment / "bin/python"
    # Borrow the dependencies. A folder added this way brings no editable install with it.
    packages = next(environment.glob("lib/*/site-packages"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", "--no-compile", *offline, distribute(project), cwd=tmp_path)
    shutil.rmtree(project)

    policies = Path(run(python, "-c", PROBE, cwd=tmp_path))
    assert policies == (packages / "regate/policies").resolve()
    assert files_under(policies) == files_under(ROOT / "policies") | {pack}
    pages = "regate/fronts/console/static"
    assert files_under(packages / pages) == files_under(ROOT / "service" / pages)
    regate = environment / "bin/regate"
    query = ["-f", "raw", "-d", policies / pack, "data.pack.answer"]
    assert run(regate, "eval", *query, cwd=tmp_path) == "42"
    assert "serve" in run(regate, "--help", cwd=tmp_path)


def test_a_checkout_finds_its_own_policies():
    assert shipped_policies() == ROOT / "policies"


def canonical(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def declared(*groups):
    """The requirements of these lists, by name."""
    return {canonical(re.match(r"[\w.-]+", each)[0]): each for group in groups for each in group}


@pytest.fixture(scope="module")
def imports():
    """Each installed library that the product imports, with the dotted names that it takes."""
    owners = {}
    for library in distributions():
        name = canonical(library.name)
        for file in library.files or ():
            if file.suffix in (".py", ".so"):
                module = ".".join((*file.parent.parts, file.name.partition(".")[0]))
                owners[module.removesuffix(".__init__")] = name
    found = {}
    for file in (ROOT / "service").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if not isinstance(node, ast.Import | ast.ImportFrom) or getattr(node, "level", 0):
                continue
            for alias in node.names:
                name = module = ".".join(filter(None, [getattr(node, "module", ""), alias.name]))
                if name.partition(".")[0] not in {"regate", *sys.stdlib_module_names}:
                    while module and module not in owners:
                        module = module.rpartition(".")[0]
                    found.setdefault(owners.get(module, name), set()).add(name)
    return found


def test_the_dependencies_are_the_libraries_that_are_imported(imports):
    wanted = declared(PROJECT["dependencies"], *EXTRAS)
    assert {*imports, "tzdata"} == set(wanted)  # zoneinfo imports tzdata


def test_a_library_whose_private_module_is_imported_has_an_upper_bound(imports):
    wanted = declared(PROJECT["dependencies"], *EXTRAS)
    private = re.compile(r"\.(_|internal\b)")
    libraries = [library for library, names in imports.items() if any(map(private.search, names))]
    assert libraries
    assert [wanted[library] for library in libraries if "<" not in wanted[library]] == []


def test_the_image_installs_the_system_libraries_that_the_wheels_link_to():
    files = [
        file for name in declared(PROJECT["dependencies"]) for file in distribution(name).files
    ]
    binaries = [file.locate() for file in files if ".so" in file.suffixes]
    listing = run(require_program("readelf"), "--dynamic", *binaries, cwd=ROOT)
    needed = set(re.findall(r"\(NEEDED\).*\[(.+)\]", listing)) - {file.name for file in files}
    # Debian's package for libatomic.so.1 is libatomic1.
    packages = {name.replace(".so.", "") for name in needed if not IN_THE_BASE_IMAGE.match(name)}
    last_stage = (ROOT / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    assert packages <= set(" ".join(re.findall(r"apt-get install (.*)", last_stage)).split())
