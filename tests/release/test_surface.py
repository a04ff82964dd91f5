"""No name, flag, key, route, metric or proto field of a release may go. Additions are free."""

import click
import pytest

import regate
import regate.client
from tests.release.samples import RELEASES
from tests.release.surface import breaks, commands, python_names, surface


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    return surface(tmp_path_factory.mktemp("surface"))


def test_the_first_release_is_on_record():
    assert "0.1.0" in [release.name for release in RELEASES]


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_all_that_was_released_is_still_there(current, release):
    found = breaks((release / "surface.txt").read_text().splitlines(), current)
    assert not found, "\n".join([f"This breaks users of {release.name}:", *found])


def test_a_lost_export_or_method_is_noticed(monkeypatch):
    before = list(python_names())
    monkeypatch.setattr(regate, "__all__", [name for name in regate.__all__ if name != "UNDEFINED"])
    monkeypatch.delattr(regate.client.Decision, "defined")
    assert breaks(before, python_names()) == [
        "gone: python regate.UNDEFINED",
        "gone: python regate.client.Decision.defined",
        "gone: python regate.client.ExplainedDecision.defined",
    ]


@pytest.mark.parametrize(
    ("options", "found"),
    [
        ([{"param_decls": ["-o", "--out"], "envvar": "OUT"}, {"param_decls": ["--new"]}], []),
        ([{"param_decls": ["--out"], "envvar": "OUT"}], ["gone: command c: -o VALUE"]),
        ([{"param_decls": ["-o", "--out"]}], ["gone: command c: variable OUT"]),
        (
            [
                {"param_decls": ["-o", "--out"], "envvar": "OUT"},
                {"param_decls": ["--new"], "required": True},
            ],
            ["new: command c: --new VALUE is required"],
        ),
    ],
)
def test_which_changes_to_a_command_are_breaks(options, found):
    before = click.Command("c", params=[click.Option(["-o", "--out"], envvar="OUT")])
    after = click.Command("c", params=[click.Option(**each) for each in options])
    assert breaks(commands(before, "c"), commands(after, "c")) == found
