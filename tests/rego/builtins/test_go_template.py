import pytest

from regate.rego.errors import RegoError
from regate.rego.values import make_set, parse_number
from tests.support.judged_calls import assert_same_as_opa, call, new_decision

NAME = "strings.render_template"
VARIABLES = {
    "n": 1,
    "f": parse_number("1.50"),
    "zero": 0,
    "s": "héllo",
    "empty": "",
    "l": [1, "b", None, [True]],
    "m": {"z": None, "a": [], "k": {"x": "y"}},
    "nil": None,
    "t": True,
}
TEMPLATES = r"""
plain }} { text
{{.}}
{{.s}} {{.f}} {{.m.k.x}} {{$.t}} {{.nil}} {{.no}} {{.no.x}} <no value>
{{.nil.x}}
{{.s.x}}
{{.s 1}}
{{$x := .nil}}{{$x.y}}{{(.nil).y}}{{(.m).k.x}}
a  {{- 1 -}}  b {{-2}} {{/* c */}} d {{- /* e */ -}} f {{3   -}} g
{{/* c */ }}
{{if .zero}}a{{end}}{{if 0}}b{{else if .empty}}c{{else if .m.a}}d{{else}}e{{end}}
{{with .nil}}a{{else with .m.k}}{{.x}}{{else}}c{{end}}{{with $v := .s}}{{$v}}{{.}}{{end}}
{{range .l}}[{{.}}]{{end}}{{range $k, $v := .m}}{{$k}}={{$v}};{{end}}{{range $v := .l}}{{$v}}{{end}}
{{range .m.a}}a{{else}}b{{end}}{{range .no}}a{{else}}b{{end}}{{range 3}}{{.}}{{end}}
{{range $i, $v := .l}}{{if eq $i 1}}{{continue}}{{end}}{{if eq $i 3}}{{break}}{{end}}{{$i}}{{end}}
{{range 2}}{{range $.no}}{{else}}{{continue}}{{end}}x{{end}}
{{range 2}}{{range $.no}}{{else}}{{break}}{{end}}x{{end}}
{{$v := 0}}{{range $v = .l}}{{end}}{{$v}}
{{range .s}}{{end}}
{{range .n}}{{end}}
{{range $i, $v := 2}}{{end}}
{{range .l}}{{.x}}{{end}}
{{$x := 1}}{{if true}}{{$x := 2}}{{$x}}{{end}}{{$x}}{{if true}}{{$x = 3}}{{end}}{{$x}}
{{if true}}{{$x := 2}}{{end}}{{$x}}
{{$x = 1}}
{{$x:=1}}{{$x}}
{{$x=1}}
{{define "a"}}<{{.}}{{$}}>{{end}}{{template "a" .s}}{{template "a"}}{{block "b" .n}}{{.}}{{end}}
{{define "a"}} {{end}}{{define "a"}}x{{end}}{{template "a"}}
{{define "a"}}x{{end}}{{define "a"}}y{{end}}
{{define "a"}}{{if .}}{{index . 0}}{{template "a" slice . 1}}{{end}}{{end}}{{template "a" .l}}
{{if true}}{{define "a"}}{{end}}{{end}}
{{template "no"}}
{{.s | len | printf "%03d"}} {{"a" | print "b"}} {{.no | print}} {{1 |}}
{{1 | 2}}
{{1 | .s}}
{{print .n .n 1 2 .s .l .l nil true}}{{println 1 "a"}}
{{1.0}} {{1e6}} {{1e21}} {{.5}} {{0x1F}} {{0o17}} {{017}} {{0b11}} {{1_000}} {{+1}} {{0x1p-2}}
{{'a'}} {{'\n'}} {{'é'}} {{'\xff'}} {{"\t\u00e9\101\x41\""}} {{`a\n`}} {{"}}"}}
{{"\q"}}
{{'ab'}}
{{1x}}
{{99999999999999999999}}
{{printf "%d %s %T %q %5.1f %v %#v" .n .n .n .f .f .l .l}}
{{printf "%d %s %v|%5s|%t %d %s %#v" .l .m .nil .l .t .t .nil .m}}
{{printf "%c %s %.2f %*d %[1]x" (index .s 0) (index .s 0) 1.5 4 2}}{{printf "%d" 1 .n nil}}
{{printf "%d %!"}}
{{printf .n}}
{{and 1 0 .nil.x}} {{or .empty .nil}} {{or 0 "a" .nil.x}} {{not .no}} {{1 | and 2}}
{{and}}
{{eq .n "1"}} {{eq 1 2 1}} {{eq .no 1}} {{eq .nil .no}} {{ne .s "a"}} {{eq (index .s 0) 104}}
{{lt 1 2}} {{le 2 2}} {{gt "b" "a"}} {{ge 1.5 2.5}} {{lt .f .n}} {{eq .l .no}} {{eq .t true}}
{{eq .n 1}}
{{eq 1 1.0}}
{{eq .t 1}}
{{eq .l .l}}
{{eq 1}}
{{lt .no 1}}
{{lt true false}}
{{len .s}} {{len .l}} {{len .m}} {{len .f}}
{{len 1}}
{{len .no}}
{{index .m "k" "x"}} {{index .m "no"}} {{index .l 3 0}} {{index .l}}
{{index .l 4}}
{{index .l .n}}
{{index .m "no" "x"}}
{{slice .s 1 3}} {{slice .l 1 2}} {{slice .l}} {{slice .l 1 2 3}}
{{slice .s 3 1}}
{{html "<a href='x'>&\"" .no}} {{js "<='é\n\\\u2028"}} {{urlquery "a b/é~" 1}}
{{call .s}}
{{nil}}
{{foo}}
{{}}
{{if}}{{end}}
{{if 1}}
{{end}}
{{else}}
{{if 1}}{{else}}{{else}}{{end}}
{{break}}
{{(1}}
{{1)}}
{{"a""b"}}
{{"a".b}}
{{.s
""".strip().splitlines()
CALLS = [(NAME, template, VARIABLES) for template in ["", *TEMPLATES]] + [
    (NAME, "{{.a}}", {"a": make_set([1])}),
    (NAME, "a", {1: 2}),
    (NAME, "a\n{{\n.a\n}}\r\n", {"a": "b"}),
    (NAME, 1, {}),
]


def test_agrees_with_opa():
    assert_same_as_opa(CALLS)


@pytest.mark.parametrize(
    ("template", "code"),
    [
        ("{{range 9000000000}}{{end}}", "eval_cancel_error"),
        ("{{range 9000000000}}0123456789{{end}}", "eval_limit_error"),
        ('{{$s := "a"}}{{range 64}}{{$s = print $s $s}}{{end}}', "eval_limit_error"),
        ('{{printf "%999999v" .l}}', "eval_limit_error"),
        ('{{define "a"}}{{template "a"}}{{end}}{{template "a"}}', "eval_limit_error"),
        pytest.param("{{" + "(" * 5000 + "1" + ")" * 5000 + "}}", "eval_limit_error", id="deep"),
    ],
)
def test_a_runaway_template_fails_the_decision(template, code):
    timeout = 0.05 if code == "eval_cancel_error" else 60
    with pytest.raises(RegoError) as raised:
        call(NAME, template, VARIABLES, context=new_decision(timeout=timeout, max_items=10_000))
    assert raised.value.code == code
