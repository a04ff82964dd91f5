from tests.support.judged_calls import assert_same_as_opa


def test_what_only_an_older_libyaml_reads():
    texts = ["x: {a:}", "[a:,b]", "[1:,é:]", '{"a":[b:], c: "d:]"}', "\ufeff[a:]"]
    texts += ["# é\r\n\u2028a:\n  - [b:,\n    c:]", r'["it\'s", "\\", ' + r"'a\', b\'c]"]
    texts += ["a: &x [b:]\nc: *x", 'a: "no!, [really]"']
    outcomes = assert_same_as_opa([("yaml.unmarshal", text) for text in texts])
    assert {outcome[0] for outcome in outcomes.values()} == {"value"}


def test_what_neither_reads_is_only_invalid():
    texts = ["a: .nan", "a: {{ b }}\nb: 1", "[a:", "[a:[b]]", r'"\q"', "- {}\n- [", "~: 1"]
    assert_same_as_opa([("yaml.is_valid", text) for text in texts])
