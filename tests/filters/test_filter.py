"""`Policy.filter` and its forms, without a database."""

from contextlib import suppress
from time import sleep

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import mssql, mysql

from regate import Options, Policy, RegoError, Table
from regate.filters.encoding import decode_filter, encode_filter
from regate.filters.targets import result_for
from regate.rego.errors import OverBudgetError
from regate.rego.values import parse_number
from tests.support.databases import DjangoDoc, Doc, described
from tests.support.filters import filter_of

ANNOTATED = """# METADATA
# scope: subpackages
# compile:
#   unknowns: [input.users]
package docs

# METADATA
# scope: document
# compile:
#   unknowns: [input.docs]
#   mask_rule: masks
visible if input.docs.owner == input.users.id

masks.docs.salary.replace.value := 0 if not input.admin

others := {"docs": {"title": {"replace": {"value": ""}}}}

chain := rego.metadata.chain()
"""


def field(name, operator, value):
    return {"type": "field", "field": name, "operator": operator, "value": value}


def compound(operator, *parts):
    return {"type": "compound", "operator": operator, "value": list(parts)}


def test_nothing_cannot_be_taken_for_no_condition():
    nothing, everything = filter_of("input.admin"), filter_of("input.admin", admin=True)
    assert (nothing.allows_nothing, nothing.allows_everything) == (True, False)
    assert (everything.allows_nothing, everything.allows_everything) == (False, True)
    assert (nothing.sql("mysql"), everything.sql("mysql")) == (("1 = 0", []), ("1 = 1", []))
    assert (nothing.ucast(), everything.ucast()) == (
        compound("not", compound("and")),
        compound("and"),
    )
    assert nothing.django()
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(nothing)


@pytest.mark.parametrize("rules", ["", "visible := false", "visible := input.one"])
def test_only_true_allows(rules):
    policy = Policy.compile({"docs.rego": f"package docs\n{rules}"})
    assert policy.filter("data.docs.visible", {"one": 1}, unknowns=["input.docs"]).allows_nothing


def test_a_rule_that_cannot_be_true_is_refused():
    policy = Policy.compile({"docs.rego": "package docs\nvisible contains 1"})
    with pytest.raises(RegoError, match="needs a rule that is true or false"):
        policy.filter("docs/visible", unknowns=["input.docs"])


def test_an_input_that_is_no_object_makes_no_other_table():
    policy = Policy.compile({"docs.rego": "package docs\nvisible if input.docs.a == input.user.a"})
    with suppress(RegoError):
        assert policy.filter("docs/visible", [1], unknowns=["input.docs"]).allows_nothing


def test_a_row_in_the_input_does_not_stand_in_for_the_unknown():
    allowed = filter_of("input.docs.owner == 1", docs={"owner": 1})
    assert allowed.sql("postgresql") == ('"docs"."owner" = %s', [1])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('lower(input.docs.title) == "a"', "`lower` of a column"),
        ('not regex.match("a", input.docs.title)', "`regex.match` of a column"),
        ("input.docs.level + 1 > 2", "this operation on a column"),
        ('"a" in input.docs.title', "the collection after `in` must be known"),
        ('startswith("abc", input.docs.title)', "second operand of `startswith` must be known"),
        ("input.docs.title == input.list", "a value of type array"),
        ("not input.docs.title in [input.list]", "a value of type array"),
        ("input.docs[_].level == 1", "a row cannot be looped over"),
        ("input.docs", "a whole row"),
        ("input.docs.shares[0].level == 1", "only a known string"),
        ("some i; input.docs.shares[i].level == i", "the order of related rows"),
        ("count(input.docs.shares) > 1", "a count can only be tested for being zero"),
        ("count(input.docs.title) == 0", "no to-many relation `title`"),
        ("input.docs.owner == 1", "no column `owner`"),
        ("input.docs.shares.level == 1", "no to-one relation `shares`"),
        ("not input.docs.title.text == 1", "no to-one relation `title`"),
        ("input.docs.title != input.nul", "NUL character"),
        ("input.docs[input.nul] != 1", "printable characters"),
    ],
)
@pytest.mark.parametrize("form", ["sql", "sqlalchemy", "django"])
def test_what_has_no_exact_translation_is_refused(body, message, form):
    assert message in refusal(body, form).message


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("not input.docs.levle == 1", "no column `levle`"),
        ('input.docs.created > "2024"', "can only be compared with null"),
        ("input.docs.created", "can only be compared with null"),
        ("time.parse_rfc3339_ns(input.docs.title) > 0", "a time cannot be read from"),
        ("input.list[input.docs.score]", "a float cannot be the index"),
        ("numbers.range(1, 20)[input.docs.price]", "a decimal cannot be the index"),
        ('input.docs.day > "2024"', "not written as a date is"),
        ('input.docs.token > "a"', "does not order a UUID"),
        ('startswith(input.docs.token, "a")', "needs a text column"),
        ("input.docs.token == input.docs.title", "cannot be compared with"),
        ("input.docs.price > 1 / 3", "no end to its digits"),
    ],
)
@pytest.mark.parametrize("form", ["sqlalchemy", "django"])
def test_so_is_what_does_not_fit_the_model(body, message, form):
    assert message in refusal(body, form).message


def refusal(body, form):
    forms = {
        "sql": lambda allowed: allowed.sql("sqlite", docs=described(typed=False)),
        "sqlalchemy": lambda allowed: allowed.sqlalchemy(docs=Doc),
        "django": lambda allowed: DjangoDoc.objects.filter(allowed.django()),
    }
    with pytest.raises(RegoError) as raised:
        forms[form](filter_of(body, list=[1], nul="a\0"))
    error = raised.value
    assert (error.code, error.location.file, error.location.row) == (
        "pe_fragment_error",
        "docs.rego",
        3,
    )
    assert error.hint
    return error


def test_a_type_that_converts_its_values_is_refused():
    class Encrypted(sa.TypeDecorator):
        impl = sa.String

        def process_bind_param(self, value, dialect):
            return value[::-1]

    table = sa.table("docs", sa.column("title", Encrypted), sa.column("meta", sa.JSON))
    with pytest.raises(RegoError, match="type JSON"):  # it can hold a null that is not NULL
        filter_of("input.docs.meta != null").sqlalchemy(docs=table)
    with pytest.raises(RegoError, match="type Encrypted"):
        filter_of('input.docs.title != "a"').sqlalchemy(docs=table)


def test_a_float_of_single_precision_is_refused():
    """It holds 0.1 as a little more than 0.1."""
    table = sa.table("docs", sa.column("score", sa.Float(24)))
    with pytest.raises(RegoError, match="type REAL"):
        filter_of("input.docs.score > 0.1").sqlalchemy(docs=table)


def test_a_number_is_never_rounded():
    allowed = filter_of("input.docs.level != input.x", x=parse_number("0.10000000000000000001"))
    with pytest.raises(RegoError, match="no 64-bit integer or float"):
        allowed.sql("sqlite")
    assert allowed.sql("sqlite", docs=Table("docs", types={"level": float})) == ("1 = 1", [])


def test_a_table_that_is_not_unknown_is_a_mistake():
    """The policy found it undefined, and so `not` was true."""
    with pytest.raises(RegoError, match=r"3:5: .* `input\.docs` is neither given nor among"):
        filter_of("not input.docs.secret", unknowns=["input.doc"])
    assert filter_of("input.user", unknowns=["input.users"], user="ada").allows_everything
    assert filter_of("input.user", unknowns=["input.users"]).allows_nothing
    with pytest.raises(RegoError, match=r"`input\.docs` is neither given nor among"):
        filter_of("not input.docs.secret", unknowns=["input.files"])
    with pytest.raises(RegoError, match=r"`input\.docs\.secret` is neither given nor among"):
        filter_of("input.docs.a == 1; not input.docs.secret", unknowns=["input.docs.a"])
    given = {"unknowns": ["input.docs.a"], "docs": {"secret": False}}
    assert filter_of("input.docs.a == 1; not input.docs.secret", **given).sql("mysql")[1] == ["1"]
    assert filter_of("input.admin", "visible if input.token.admin", admin=True).allows_everything
    allowed = filter_of("true", unknowns=["input.files"])
    for apply in (lambda: allowed.sqlalchemy(docs=Doc), lambda: allowed.sql("sqlite", docs="d")):
        with pytest.raises(TypeError, match=r"`input\.docs` is not among the unknowns"):
            apply()
    with pytest.raises(TypeError, match="give the model"):
        filter_of("true").sqlalchemy()
    with pytest.raises(TypeError, match="say which unknown"):
        filter_of("true", unknowns=["input.docs", "input.users"]).django()


@pytest.mark.parametrize(
    ("dialect", "placeholder", "text"),
    [
        ("postgresql", None, '"d"."a""`]%%" <> %s'),
        ("postgresql", "$n", '"d"."a""`]%" <> $1'),
        ("mysql", None, '`d`.`a"``]%%` <> CAST(CONVERT(%s USING utf8mb4) AS BINARY)'),
        ("sqlserver", None, '[d].[a"`]]%] <> ? COLLATE Latin1_General_100_BIN2'),
        ("sqlite", None, '"d"."a""`]%" <> ?'),
    ],
)
def test_names_and_values_from_the_input_stay_text(dialect, placeholder, text):
    allowed = filter_of("input.docs[input.name] != input.value", name='a"`]%', value="' --")
    whole = f"({text} OR {text.partition(' ')[0]} IS NULL)"
    assert allowed.sql(dialect, placeholder=placeholder, docs="d") == (whole, ["' --"])


@pytest.mark.parametrize(
    ("name", "module", "mark"),
    [("mysql", mysql, "AS BINARY)"), ("sqlserver", mssql, "COLLATE Latin1_General_100_BIN2")],
)
@pytest.mark.parametrize("test", ['{} == "a"', '{} in ["a"]', '{} < "a"', 'endswith({}, "a")'])
def test_case_counts_where_the_default_collation_ignores_it(name, module, mark, test):
    allowed = filter_of(test.format("input.docs.title"))
    assert mark in allowed.sql(name)[0]
    assert mark in str(allowed.sqlalchemy(docs=Doc).compile(dialect=module.dialect()))


@pytest.mark.parametrize(
    ("dialect", "query"),
    [
        ("postgresql", """docs."a;" = E'\\\\'' \\\\\n' AND docs.b LIKE E'\\\\%\\\\_[!\\\\\\\\%'"""),
        ("mysql", """docs.`a;` = '\\\\'' \\\\\n' AND docs.b LIKE '!%!_[!!\\\\%' ESCAPE '!'"""),
        ("sqlserver", "docs.[a;] = N'\\'' \\' + N'\n' AND docs.b LIKE N'!%!_![!!\\%' ESCAPE '!'"),
        ("sqlite", """docs."a;" = '\\'' \\\n' AND instr(docs.b, '%_[!\\') = 1"""),
    ],
)
def test_so_they_do_as_literals(dialect, query):
    body = "input.docs[input.name] == input.value; startswith(input.docs.b, input.prefix)"
    allowed = filter_of(body, name="a;", value="\\' \\\n", prefix="%_[!\\")
    assert result_for(allowed, f"sql+{dialect}", {}) == {"query": f"WHERE ({query})"}


def test_a_numbered_parameter_keeps_its_type():
    text, _ = filter_of("input.docs.level in [2.5, 3, true]").sql("postgresql", placeholder="$n")
    assert text == '"docs"."level" IN ($1::float8, $2::bigint, $3::boolean)'


def test_mysql_is_given_no_number_to_compare_text_with():
    """There, `'acme' = 0` is true."""
    assert filter_of("input.docs.tenant in [0, false]").sql("mysql")[1] == ["0", "0"]


def test_ucast_says_where_null_is_selected():
    assert filter_of('input.docs.a != "x"; 2 > input.docs.b').ucast() == compound(
        "and",
        compound("or", field("docs.a", "ne", "x"), field("docs.a", "eq", None)),
        field("docs.b", "lt", 2),
    )


def test_ucast_follows_relations():
    body = "input.docs.owner.rank > 1; every share in input.docs.shares { share.name != null }"
    assert filter_of(body).ucast() == compound(
        "and",
        field("docs.owner", "is", field("rank", "gt", 1)),
        field("docs.shares", "none", field("name", "eq", None)),
    )


def test_ucast_does_without_what_a_variant_lacks():
    allowed = filter_of("input.docs.a in [1, 2]; not input.docs.b < 3")
    either = compound("or", field("docs.a", "eq", 1), field("docs.a", "eq", 2))
    assert allowed.ucast("minimal") == compound("and", either, field("docs.b", "gte", 3))


@pytest.mark.parametrize(
    ("body", "variant", "message"),
    [
        ('startswith(input.docs.a, "50%")', "prisma", "would not be taken literally"),
        ('contains(input.docs.a, "b")', "linq", r"`contains` is unsupported for UCAST \(linq\)"),
        ("input.docs.a == input.docs.b", "prisma", "two columns"),
        ('input.docs["a.b"] == 1', "all", "a name with a dot"),
        ("input.docs.shares[_].level == input.docs.level", "all", "columns of the related row"),
    ],
)
def test_ucast_refuses_what_an_adapter_would_misread(body, variant, message):
    with pytest.raises(RegoError, match=message):
        filter_of(body).ucast(variant)


def test_annotations_name_the_unknowns_and_the_mask_rule():
    policy = Policy.compile({"docs.rego": ANNOTATED})
    allowed = policy.filter("docs/visible")
    assert allowed.unknowns == ("input.docs", "input.users")
    assert allowed.masks == {"docs": {"salary": {"replace": {"value": 0}}}}
    assert "compile" not in str(policy.evaluate("docs/chain"))  # as in OPA

    asked = {"unknowns": ["input.docs"], "mask_rule": "others"}
    allowed = policy.filter("docs/visible", {"users": {"id": "a"}}, **asked)
    assert allowed.sql("sqlite") == ('"docs"."owner" = ?', ["a"])
    assert list(allowed.masks["docs"]) == ["title"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mask_rule: masks", "mask_rule: mask", "(?s)7:1: .* no mask rule mask.*mean `masks`"),
        ("mask_rule: masks", "maskRule: masks", "7:1: .* has no field `maskRule`"),
        ("mask_rule: masks", "mask_rule: chain", "must give an object"),
        ("not input.admin", "input.docs.secret", "14:.* reads the unknown `input.docs`"),
        ("[input.docs]", "input.docs", "7:1: .* must be a list"),
        ("[input.docs]", "[docs]", "7:1: .* must be prefixed with `input` or `data`"),
        ("# METADATA", "# none", "nothing is unknown for data.docs.visible"),
    ],
)
def test_a_faulty_annotation_is_refused(old, new, message):
    with pytest.raises(RegoError, match=message):
        Policy.compile({"docs.rego": ANNOTATED.replace(old, new)}).filter("docs/visible")


@pytest.mark.parametrize(
    ("test", "unknowns"),
    [
        ("input.docs.secret", ["input"]),
        ("input.docs.secret", ["input.docs.owner", "input.docs.secret"]),
        ('object.get(input, ["docs", "secret"], false)', ["input.docs"]),
        ("{ whole := input; whole.docs.secret }", ["input.docs"]),
        ("input[_].secret", ["input.docs"]),
    ],
)
def test_a_mask_rule_cannot_reach_the_row_in_any_way(test, unknowns):
    policy = Policy.compile({"docs.rego": ANNOTATED.replace("not input.admin", test)})
    with pytest.raises(RegoError, match=r"14:.* invalid_mask_rule"):
        policy.filter("docs/visible", {}, unknowns=unknowns)


def test_a_mask_rule_may_take_the_whole_input_for_its_known_part():
    source = ANNOTATED.replace("input.admin", 'object.get(input, "admin", false)')
    policy = Policy.compile({"docs.rego": source})
    assert policy.filter("docs/visible", {}).masks["docs"]["salary"] == {"replace": {"value": 0}}
    assert "value" not in str(policy.filter("docs/visible", {"admin": True}).masks)


@pytest.mark.parametrize("rule", ["data", "data.system", "data.system.authz.tokens"])
def test_a_caller_cannot_read_another_rule_as_the_masks(rule):
    secrets = 'package system.authz\ntokens := {"s3cret": {"role": "admin"}}'
    policy = Policy.compile({"docs.rego": "package docs\nvisible := true", "authz.rego": secrets})
    with pytest.raises(RegoError, match="gives more than masks") as raised:
        policy.filter("docs/visible", unknowns=["input.docs"], mask_rule=rule)
    assert "s3cret" not in str(raised.value)


def test_two_columns_of_unknown_type_may_be_text():
    allowed = filter_of("input.docs.a == input.docs.b")
    assert "IF(CHARSET(`docs`.`a`) = 'binary'" in allowed.sql("mysql")[0]
    with pytest.raises(RegoError, match="give the type of either"):
        allowed.sql("sqlserver")
    assert "COLLATE" in allowed.sql("sqlserver", docs=Table("docs", types={"a": str}))[0]
    assert "COLLATE" not in allowed.sql("sqlserver", docs=Table("docs", types={"a": int}))[0]


def test_a_timestamp_needs_its_time_zone():
    table = sa.table("docs", sa.column("created", sa.DateTime))
    with pytest.raises(RegoError, match="DateTime without a time zone"):
        filter_of("time.parse_rfc3339_ns(input.docs.created) > 0").sqlalchemy(docs=table)


def test_preparing_watches_the_time():
    rules = "".join(f"r{n} if input.docs.level != {n}\n" for n in range(50))
    body = "; ".join(["input.admin", *(f"r{n}" for n in range(50))])
    policy = Policy.compile({"docs.rego": f"package docs\nvisible if {{ {body} }}\n{rules}"})
    asked = {"path": "docs/visible", "input": {}, "unknowns": ["input.docs"]}
    with pytest.raises(RegoError, match="time limit") as raised:
        policy.filter(**asked, options=Options(timeout=0))
    assert "prepare" in [frame.name for frame in raised.traceback]
    assert policy.filter(**asked).allows_nothing


@pytest.mark.parametrize(
    ("rules", "asked"),
    [
        ("masks.docs.level.replace.value := slow(2)", {"mask_rule": "masks"}),
        # This makes it evaluate the rule again, to see whether the other column matters.
        ("visible if input.docs.owner", {}),
    ],
)
def test_all_evaluations_share_one_time_limit(rules, asked):
    def slow(number: int) -> int:
        sleep(0.2)
        return number

    source = f"package docs\nvisible if input.docs.level == slow(1)\n{rules}"
    policy = Policy.compile({"docs.rego": source}, builtins=[slow])
    with pytest.raises(RegoError, match=r"time limit of 0\.35 s"):
        policy.filter(
            "docs/visible",
            {},
            unknowns=["input.docs.level"],
            options=Options(timeout=0.35),
            **asked,
        )


def test_a_large_filter_leaves_the_event_loop():
    policy = Policy.compile({"p.rego": "package p\nvisible if input.docs.id in input.ids"})
    asked = {"unknowns": ["input.docs"], "options": Options(inline_budget=60)}
    policy.filter("p/visible", {"ids": []}, unknowns=["input.docs"])
    assert not policy.filter("p/visible", {"ids": [1]}, **asked).allows_nothing
    with pytest.raises(OverBudgetError):
        policy.filter("p/visible", {"ids": list(range(2000))}, **asked)


def test_a_value_cannot_be_repeated_without_bound():
    body = 'some n in numbers.range(1, 100); input.docs[$"column{n}"] == input.text'
    with pytest.raises(RegoError, match="eval_limit_error"):
        filter_of(body, text="a" * 1_000_000)


def test_a_filter_of_another_version_is_not_guessed_at():
    document = encode_filter(filter_of("input.docs.a == 1"))
    for changed in ({"version": 2}, {"condition": {"type": "xor", "parts": []}}):
        with pytest.raises(ValueError, match="format version 1"):
            decode_filter(document | changed, decision_id="", revision="")
