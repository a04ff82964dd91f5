"""What makes an entry a hit, and the folder that holds the entries."""

import os
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest

import regate
from regate import Policy, RegoError, builtin
from regate.cache import Cache, ModuleReader, open_cache
from regate.rego import compiler
from tests.support.caching import stages_run
from tests.support.trees import write_tree

ALL = {"parse", "analyse", "compile"}
MODULES = {
    "p.rego": "package p\nallow if input.n < data.lib.limit",
    "lib.rego": "package lib\nlimit := 3",
}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "compiled"


def decide(folder, modules=MODULES, **options):
    """The answer for 2, and the stages that it took."""
    with stages_run() as ran:
        policy = Policy.compile(modules, cache=Cache(folder), **options)
        return policy.evaluate("p/allow", {"n": 2}), ran


@pytest.mark.parametrize("lazy", [False, True])
def test_a_second_load_repeats_no_work(folder, lazy):
    assert decide(folder, lazy=lazy) == (True, ALL)
    assert decide(folder, lazy=lazy) == (True, set())


def test_a_change_to_any_module_is_a_miss(folder):
    decide(folder)
    changed = MODULES | {"lib.rego": "package lib\nlimit := 1"}
    assert decide(folder, changed) == (regate.UNDEFINED, ALL)
    assert decide(folder, {"p.rego": MODULES["p.rego"]})[0] is regate.UNDEFINED


def test_a_reload_after_a_hit_still_reuses_earlier_work(folder, monkeypatch):
    def load(limit, previous):
        changed = [library, reader.parse("q.rego", f"package q\nn := {limit}", 1)]
        return Policy.from_modules(changed, previous=previous)

    reader = ModuleReader(Cache(folder))
    library = reader.parse("lib.rego", MODULES["lib.rego"], 1)
    reverted = load(1, load(2, load(1, None)))
    monkeypatch.setattr(
        compiler, "compile_procedure", spy := Mock(wraps=compiler.compile_procedure)
    )
    assert load(3, reverted).evaluate("q/n") == 3
    assert [call.args[0].name for call in spy.call_args_list] == ["data.q.n"]


@pytest.mark.parametrize("option", [{"strict": True}, {"optimize": False}, {"rego_version": 1}])
def test_other_options_are_a_miss(folder, option):
    decide(folder)
    assert decide(folder, **option) == (True, ALL)


def test_what_passed_without_strict_still_fails_with_it(folder):
    modules = {"p.rego": "package p\nimport data.unused\nallow := true"}
    decide(folder, modules)
    with pytest.raises(RegoError, match="unused"):
        decide(folder, modules, strict=True)


def test_data_is_no_part_of_an_entry(folder):
    modules = {"p.rego": "package p\nlimit := data.max + 1\nallow := input.n < limit"}
    assert decide(folder, modules, data={"max": 2}) == (True, ALL)
    assert decide(folder, modules, data={"max": 1}) == (False, set())


def test_data_that_clashes_with_a_cached_rule_is_refused(tmp_path, folder):
    Policy.load(bundle := write_tree(tmp_path / "bundle", MODULES), cache=Cache(folder))
    write_tree(bundle, {"p/data.json": '{"allow": true}'})
    with pytest.raises(RegoError, match=r"p\.rego:2.*conflict"):
        Policy.load(bundle, cache=Cache(folder))


def test_custom_builtins_are_those_of_this_load(folder):
    @builtin("small")
    def first(n: int):
        return n < 3

    @builtin("small")
    def rewritten(n: int):
        return n < 1

    @builtin("small")
    def longer(n: int, limit: int):
        return n < limit

    modules = {"p.rego": "package p\nallow := [small(input.n)]"}
    assert decide(folder, modules, builtins=[first]) == ([True], ALL)
    assert decide(folder, modules, builtins=[rewritten]) == ([False], set())
    for others in ([longer], []):
        with pytest.raises(RegoError, match="rego_type_error"):
            decide(folder, modules, builtins=others)


def test_an_edit_to_regate_itself_is_a_miss(tmp_path, folder):
    package = tmp_path / "site" / "regate"
    shutil.copytree(Path(regate.__file__).parent, package)
    script = "import sys, regate.cache as c; print(c.Cache(sys.argv[1]).remember(0, sys.argv.pop))"

    def remembered(value):
        command = [sys.executable, "-c", script, folder, value]
        environment = os.environ | {"PYTHONPATH": str(package.parent)}
        return subprocess.check_output(command, env=environment, text=True).strip()

    assert [remembered("first"), remembered("second")] == ["first", "first"]
    with (package / "rego" / "optimise" / "loops.py").open("a") as file:
        file.write("\n")
    assert remembered("third") == "third"


def flip(content):
    return content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]


@pytest.mark.parametrize(
    "damage",
    [flip, lambda _: b"", lambda content: content[:-1], lambda content: content + b"\0"],
    ids=["flipped", "empty", "cut", "longer"],
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(folder, damage):
    decide(folder)
    for entry in folder.iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert decide(folder) == (True, ALL)
    assert decide(folder) == (True, set())


def test_an_entry_under_another_name_is_a_miss(folder):
    (cache := Cache(folder)).put("a", 1)
    (first,) = folder.iterdir()
    cache.put("b", 2)
    (second,) = set(folder.iterdir()) - {first}
    second.write_bytes(first.read_bytes())
    assert (cache.get("a"), cache.get("b")) == (1, None)


def test_only_its_user_can_read_it(folder):
    decide(folder)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(entry.stat().st_mode) for entry in folder.iterdir()} == {0o600}


def linked(path):
    path.symlink_to(path.rename(path.with_name(f"{path.name}.moved")))


def piped(path):
    path.unlink()
    os.mkfifo(path, 0o600)


@pytest.mark.parametrize("change", [lambda path: path.chmod(0o770), linked], ids=["shared", "link"])
def test_a_folder_that_is_not_private_is_neither_read_nor_written(folder, change):
    (cache := Cache(folder)).put("a", 1)
    change(folder)
    cache.put("b", 2)
    assert cache.get("a") is None
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize(
    "change", [lambda path: path.chmod(0o660), linked, piped], ids=["shared", "link", "pipe"]
)
def test_an_entry_that_is_no_private_file_is_a_miss(folder, change):
    (cache := Cache(folder)).put("a", 1)
    change(*folder.iterdir())
    assert cache.get("a") is None


def test_another_user_s_cache_is_not_read(folder, monkeypatch):
    (cache := Cache(folder)).put("a", 1)
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    assert cache.get("a") is None


def test_a_cache_that_cannot_be_made_is_no_error(tmp_path):
    (tmp_path / "file").touch()
    assert decide(tmp_path / "file" / "compiled") == (True, ALL)


def test_a_cache_within_a_bundle_is_unused(tmp_path):
    bundle = write_tree(tmp_path / "bundle", MODULES)
    (tmp_path / "link").symlink_to(bundle)
    for home in (bundle, tmp_path / "link"):
        Policy.load(bundle, cache=Cache(home / "compiled"))
        assert not (bundle / "compiled").exists()


def test_what_was_used_longest_ago_makes_room(folder):
    cache, limit = Cache(folder, max_bytes=64_000), 64_000
    for number in range(100):
        cache.put(number, bytes(3000))
        for entry in folder.iterdir():  # a file's times are too coarse to order these
            os.utime(entry, (0, entry.stat().st_mtime - 1))
        assert cache.get(0)
        assert sum(entry.stat().st_size for entry in folder.iterdir()) <= limit
    assert [cache.get(number) is not None for number in (1, 50, 99)] == [False, False, True]
    cache.put("too large", bytes(limit))
    assert cache.get("too large") is None


def test_loads_at_the_same_time_agree(folder):
    def load(_):
        return Policy.compile(MODULES, cache=Cache(folder)).evaluate("p/allow", {"n": 2})

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(load, range(16))) == [True] * 16
    assert decide(folder) == (True, set())


def test_a_user_with_no_home_has_no_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    monkeypatch.setenv("HOME", str(tmp_path / "missing"))
    assert open_cache() is None
    monkeypatch.setenv("HOME", str(tmp_path))
    open_cache().put("a", 1)
    assert len(list((tmp_path / ".cache" / "regate" / "compiled").iterdir())) == 1
