"""`opa fmt` judges the formatter on public policies. `REGATE_WHOLE_CORPORA=1` takes them all."""

import os
import random

import pytest

from regate.rego.syntax.printer import print_tree
from tests.rego.syntax.printer.judging import MODES, by_regate, content, judge, parsed
from tests.support.rego_files import corpus_modules, disturbed

WHOLE = bool(os.environ.get("REGATE_WHOLE_CORPORA"))


@pytest.fixture(scope="module")
def modules():
    """By version. Those that are v1 are not tried as v0."""
    texts = corpus_modules()
    if not WHOLE:
        texts = [text for text in texts if len(text) < 6000][::12]
    versions = {text: 1 if parsed(text, 1) else 0 for text in texts}
    return [[text for text in texts if versions[text] == version] for version in (0, 1)]


def disturbed_all(texts, version, **options):
    rng = random.Random(1)
    changed = [disturbed(text, rng, **options) for text in texts]
    valid = [text for text in changed if parsed(text, version)]
    assert len(valid) > 0.9 * len(texts)
    return valid


@pytest.mark.parametrize("spacing", ["as written", "disturbed"])
@pytest.mark.parametrize("mode", MODES)
def test_it_gives_the_bytes_of_opa_fmt(modules, mode, spacing, tmp_path):
    version = MODES[mode][0]
    texts = (
        modules[version] if spacing == "as written" else disturbed_all(modules[version], version)
    )
    outcomes, wrong = judge(texts, mode, tmp_path)
    print(mode, spacing, dict(outcomes))
    assert wrong == []
    assert outcomes["equal"] > 0.9 * len(texts)


@pytest.mark.parametrize("mode", ["v0", "v1"])
def test_comments_in_odd_places_are_all_kept(modules, mode):
    version = MODES[mode][0]
    texts = [text for text in modules[version] if by_regate(text, mode)]
    for text in disturbed_all(texts, version, comments=0.3):
        formatted = by_regate(text, mode)
        assert formatted, text
        assert content(formatted, version) == content(text, version), text


@pytest.mark.parametrize("version", [0, 1])
def test_a_tree_printed_without_positions_reads_back_the_same(modules, version):
    for text in modules[version]:
        printed = print_tree(parsed(text, version), version=version)
        assert content(printed, version)[:-1] == content(text, version)[:-1], text
