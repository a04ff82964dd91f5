"""Seeded, awkward operands for the everyday built-ins."""

from regate.rego.builtins import BUILTINS
from regate.rego.runtime.context import Context, Options, Store
from regate.rego.runtime.host import Host
from regate.rego.values import from_key, make_set, parse_number, to_key, type_name
from regate.rego.values.model import TYPE_NAMES


def words(text):
    return text.split()


EVERYDAY_FAMILIES = words(
    "aggregates arithmetic arrays binary_text cidr comparison deprecated glob_intersection globs "
    "graphs json_paths marshalling objects regex semver sets sprintf strings units urls "
    "value_types"
)
EVERYDAY_BUILTINS = sorted(
    name for name, builtin in BUILTINS.items() if builtin.family in EVERYDAY_FAMILIES
)
NUMBERS = [
    parse_number(text)
    for text in words("0 1 1 2 2 3 -1 -7 8 10 16 65 0.5 -2.5 1.0 2.50 1e1 0.125 1000000.5")
]
WIDE_NUMBERS = NUMBERS + [
    parse_number(text)
    for text in words(
        "-0 0.0 1e21 1e-7 1e400 0.1 123456.789 9223372036854775807 -9223372036854775808 "
        "9223372036854775808 -340282366920938463463374607431768211457 128512 39 5e-324 1.5e300"
    )
]
LETTERS = [*"aaabbAB01 ,./-_\n\t\"\\<'`éßİΣǅᾳ😀\u00a0\u001f\u2028"]
FORMAT_VERBS = [*"vvvvssddqxXbcoOUeEfFgGtT%é!", ""]
REGEX_PIECES = words(
    r"a a b b é . . * + ? *? | ^ $ (a) (b*) (?:a|b) (a|ab) (?P<n>a) (?P<n>b) ( ) [ab] [^a] [a-z] "
    r"[a-] []a] [a&&b] [\w.] [[:alpha:]] \d \w \W \s \b \. \- \pL \p{Greek} {2} {1,2} {1,} {,2} { "
    r"(?i) (?s) (?m) \z \A \C \Q.\E \1 \n \x41 (?=a) - 0 \p{Letter} \P{^lu} [\p{digit}a]"
)
GLOB_PIECES = words(r"a a b b . / : * * ** ? [ab] [!a] [a-c] [!a-c] {a,b} {a,b*} {ab,c} \* é")
ADDRESSES = words(
    "10.0.0.0 10.0.0.1 10.0.0.128 10.0.1.0 10.1.2.3 192.0.2.7 192.0.3.0 172.16.0.1 0.0.0.0 "
    "255.255.255.255 010.0.0.1 10.0.0 10.0.0.256 :: ::1 2001:db8:: 2001:DB8::ff 2001:db8:0:0:1::1 "
    "::ffff:10.0.0.1 ::ffff:a00:0 fe80::1%eth0 1:2:3:4:5:6:7:: ::10.0.0.1 1::2::3 x"
)
YAML_SCALARS = [
    *words(
        "a y No oN ~ null 0644 0o17 089 0x1F -0b11 1_000 1e3 1.50 .5 +1 1. 12:30 2031-04-05 = << "
        "2031-04-05T06:07:08Z 1e400 1e21 0.0000001 "
        "-0 -0.0 .inf .NaN 'y' \"1\" é *x - [] {a:1} [a,b] 1e 0x +.5e1 ._5 --- ... @ % a#b ?"
    ),
    *["", "&x 1", "&x {a: 2, c: 3}", "!!str 1", "!!int 1.5", "!!float 1", "!!binary aGk=", "!x 1"],
    *["a b", "a #b", "a: b", "|\n  a\n  b\n", ">-\n  a\n  b", "'", " a", "a\n\n", "a10", "a2"],
]
KEYS = ["a", "b", "a", "b", "c", "0", "1", "a/b", "~", ""]


def call(name, *operands, **options):
    context = Context(None, Store({}, Host()), Options(**options))
    return BUILTINS[name].call(context, *operands)


class Operands:
    def __init__(self, random):
        self.random = random
        self.pick = random.choice

    def for_builtin(self, name):
        """Mostly operands that get past the checks, and now and then one of any type."""
        operands = self._fitting(name)
        # OPA's check of these operands, and its cache of templates, depend on the others.
        is_exempt = name.startswith("net.") or name == "regex.template_match"
        if not is_exempt and self.random.random() < 0.08:
            operands[self.random.randrange(len(operands))] = self.value()
        return operands

    def several(self, make, most=3):
        return [make() for _ in range(self.random.randint(0, most))]

    def joined(self, pieces, most=5):
        return "".join(self.several(lambda: self.pick(pieces), most))

    def text(self):
        return self.joined(self.pick([LETTERS, "ab", "ab."]), self.pick([1, 2, 6]))

    def collection(self, make):
        return self.pick([list, make_set])(self.several(make, 4))

    def value(self, depth=2, kind=None):
        kinds = ["null", "boolean", "number", "number", "string", "string"]
        kind = kind or self.pick(kinds + ["array", "object", "set"] * (depth > 0) * 2)
        if kind in ("array", "set"):
            items = self.several(lambda: self.value(depth - 1))
            return items if kind == "array" else make_set(items)
        if kind == "object":
            keys = self.several(lambda: self.pick([*KEYS, *KEYS, 1, True, [1]]))
            return {to_key(key): self.value(depth - 1) for key in keys}
        if kind == "string":
            return self.pick([self.text(), self.pick(KEYS)])
        return self.pick({"null": [None], "boolean": [True, False], "number": NUMBERS}[kind])

    def path_into(self, node):
        steps = []
        while self.random.random() < 0.75:
            kind = type_name(node)
            if kind not in ("array", "object", "set") or not node or self.random.random() < 0.15:
                return [*steps, self.pick([*KEYS, "-", "01", 0, 1, -1])]
            step = self.pick(range(len(node)) if kind == "array" else sorted(node, key=repr))
            node = from_key(step) if kind == "set" else node[step]
            steps.append(self.pick([step, str(step)]) if kind == "array" else from_key(step))
        return steps

    def pointer_into(self, node):
        steps = self.path_into(node)
        escaped = [str(step).replace("~", "~0").replace("/", "~1") for step in steps]
        return self.pick([steps, self.pick(["", "/", "/", "//"]) + "/".join(escaped)])

    def patch(self, document):
        operation = {
            "op": self.pick(words("add add remove replace move copy test nope")),
            "path": self.pointer_into(document),
            "from": self.pointer_into(document),
            "value": self.value(1),
        }
        if operation["op"] == "remove" and not operation["path"]:
            operation["op"] = "replace"  # removing the root crashes OPA
        return {key: item for key, item in operation.items() if self.random.random() < 0.97}

    def part_of(self, whole):
        kind = type_name(whole)
        if kind == "object":
            return {k: self.part_of(v) for k, v in whole.items() if self.random.random() < 0.7}
        if kind == "array":
            return self.pick([whole[1:], whole[::2], make_set(whole[1:])])
        return self.pick([whole, whole, self.value(1)])

    def directive(self):
        flags = self.joined("+-# 0", self.pick([0, 0, 1, 3]))
        index = ["", "", "", "", "", "", "", "", "", "[1]", "[2]", "[9]", "[x]", "["]
        width = self.pick(["", "", "", "1", "7", "12", "*"])
        precision = self.pick(["", "", "", "", ".", ".0", ".2", ".9", ".*", ".[1]*"])
        verb = self.pick(index) + self.pick(FORMAT_VERBS)
        return f"%{flags}{self.pick(index)}{width}{precision}{verb}"

    def cidr(self, lengths="0 8 16 23 24 24 25 32 33 024 64 96 104 120 128 129 -1"):
        return f"{self.pick(ADDRESSES)}/{self.pick(words(lengths))}"

    def address_or_cidr(self):
        return self.pick([self.cidr(), self.cidr(), self.pick(ADDRESSES)])

    def version(self):
        core = ".".join(self.pick(words("1 1 1 1 1 1 1 1 1 1 1 0 2 10 01 x")) for _ in range(3))
        tail = self.joined(words("-a -a -1 -rc .9 .10 .01 .a .B +b . - + _"), 3)
        return self.pick(["", "", "", "", "", "v", "V"]) + core + tail

    def yaml(self):
        shape = self.pick(
            [
                "{}",
                "- {}\n- {}",
                "{}: {}",
                "a: {}\nb: {}",
                "[{}, {}]",
                "a: {}\n---\n{}",
                "b: &x {{a: {}}}\nc: {{a: 1, <<: *x, d: {}}}",
                "{{{}: {}}}",
            ]
        )
        return shape.format(self.pick(YAML_SCALARS), self.pick(YAML_SCALARS))

    def _fitting(self, name):
        family = name.partition(".")[0]
        for source in (self._for_text, self._for_patterns, self._for_documents):
            makers = source()
            if make := makers.get(name) or makers.get(family):
                return make()
        every_kind = ["null", "boolean", "number", "string", "array", "object", "set"]
        return [
            self.value(2, self.pick([TYPE_NAMES[each] for each in types] if types else every_kind))
            for types in BUILTINS[name].operand_types
        ]

    def _for_text(self):
        pick, joined, text = self.pick, self.joined, self.text

        def affixes():
            return [pick([text(), self.collection(text)]) for _ in range(2)]

        def argument():
            return pick([pick(WIDE_NUMBERS), pick(WIDE_NUMBERS), text(), self.value(1)])

        def template():
            plain = joined(["%v", "%s", "%d", "%%", " é"], 3)
            return pick([plain, self.directive(), "|".join(self.several(self.directive, 2))])

        def base64():
            return [
                joined(["YQ", "YWI", "YWJj", "=", "==", "\n", " ", "/+8A", "_-8A", "é", "Y"], 3)
            ]

        def query():
            return [joined(words("a b = = & & + %20 %ff %C3%A9 % %z ; é"), 6)]

        def uri():
            start = pick(["", "http://", "HTTP://", "x://", "x:", "//", "/", ":", "1:"])
            pieces = words(
                "a a b.c / / :80 : @ ? # %20 %2f %25 %c3 % [::1] [a] [ ] é * ^ < [::1%25e]"
            )
            return [start + joined([*pieces, " ", "\t"])]

        return {
            "concat": lambda: [text(), self.collection(text)],
            "strings.any_prefix_match": affixes,
            "strings.any_suffix_match": affixes,
            "strings.replace_n": lambda: [dict(self.several(lambda: (text(), text()))), text()],
            "sprintf": lambda: [template(), [argument() for _ in range(pick([0, 1, 1, 1, 2, 3]))]],
            "to_number": lambda: [
                pick(["", "-"])
                + pick(words("0 1 12 x inf NaN"))
                + joined(words(".50 e3 e999 k"), 1)
            ],
            "units": lambda: [
                pick(words('1 1 10 250 1.5 .5 1. -2 +2 1e3 25E-2 1e+ 0.0625 1.2.3 "3" 007 e3 -'))
                + joined([*words("m M k K Ki mi Gi G g T e E Ei B b i x"), " "], 2)
            ],
            "semver.is_valid": lambda: [self.version()],
            "semver.compare": lambda: [self.version(), self.version()],
            "base64.decode": base64,
            "base64.is_valid": base64,
            "base64url.decode": base64,
            "hex.decode": lambda: [joined(["61", "C3a9", "ff", "0", "g", " ", "é"], 3)],
            "urlquery.decode": query,
            "urlquery.decode_object": query,
            "urlquery.encode_object": lambda: [
                {text(): pick([text(), self.collection(text)]) for _ in range(2)}
            ],
            "uri": uri,
        }

    def _for_patterns(self):
        pick, joined, text, cidr = self.pick, self.joined, self.text, self.cidr

        def regex():
            return joined(REGEX_PIECES, 4)

        def finding():
            return [regex(), text(), pick([-1, -1, 0, 1, 2])]

        def regex_template():
            # OPA caches by template alone, so no two pairs of delimiters may share one.
            delimiters = pick(["{}", "{}", "{}", "<>", "é}", "{{"])
            mark = str(sum(map(ord, delimiters)))
            body = joined(words("a b . {a*} {.} {[ab]{1,2}} {a|b} { } {(} <a>"), 3)
            return [mark + body, mark + text(), *delimiters]

        def simple_glob():
            return joined(words(r"a a b b . a* a+ b* .* .+ [ab] [a-c]+ [b]* [] \. ] -"), 4)

        def labelled():
            entries = self.several(lambda: pick([cidr("8 24"), [cidr("8 24"), "x"]]), 2)
            return pick(
                [cidr(), entries, make_set(entries), dict(zip("ab", entries, strict=False))]
            )

        return {
            "regex.match": lambda: [regex(), text()],
            "re_match": lambda: [regex(), text()],
            "regex.is_valid": lambda: [regex()],
            "regex.split": lambda: [regex(), text()],
            "regex.find_n": finding,
            "regex.find_all_string_submatch_n": finding,
            "regex.replace": lambda: [
                text(),
                regex(),
                joined(words("- x $0 $1 ${1} $2 $n ${n} $$ $ ${ $01 é"), 3),
            ],
            "regex.template_match": regex_template,
            "regex.globs_match": lambda: [simple_glob(), simple_glob()],
            "glob.match": lambda: [
                joined(GLOB_PIECES, 4) + pick([*[""] * 30, *words("[ ] } , [a-c0] [c-a] [] \\")]),
                pick([None, [], [], ["/"], [".", ":"], ["/"], ["ab"]]),
                joined("aaabbc./:", 4),
            ],
            "glob.quote_meta": lambda: [joined(GLOB_PIECES)],
            "net.cidr_is_valid": lambda: [self.address_or_cidr()],
            "net.cidr_expand": lambda: [
                pick([cidr("126 128 129"), f"{pick(ADDRESSES[:9])}/{pick([29, 31, 32])}"])
            ],
            "net.cidr_merge": lambda: [self.collection(self.address_or_cidr)],
            "net.cidr_contains_matches": lambda: [labelled(), labelled()],
            "net": lambda: [cidr(), self.address_or_cidr()],
        }

    def _for_documents(self):
        pick, value = self.pick, self.value

        def document(make_others):
            root = value(3, "object")
            return [root, *make_others(root)]

        def pointers():
            return document(lambda root: [self.collection(lambda: self.pointer_into(root))])

        def patches():
            root = value(3, pick(["object", "object", "array", "set", "string"]))
            return [root, [self.patch(root) for _ in range(pick([0, 1, 1, 1, 2]))]]

        def subset():
            whole = value(3, pick(["object", "array", "set"]))
            return [whole, self.part_of(whole)]

        def nodes():
            return self.collection(lambda: pick([*"abcde", 1, True]))

        def json_text():
            scalar = pick(words(r'1 -0 1.50 1E2 01 1. NaN true nul "é" "\ud800" "\/" "\x" ""'))
            shape = pick(["{}", " {} ", "[{}]", "[{},]", '{{"a":1,"a":{}}}', "{} 1", "\ufeff{}"])
            return [shape.format(scalar)]

        def yaml_value():
            scalars = [pick([*YAML_SCALARS, *WIDE_NUMBERS, "word " * 20 + "end"]) for _ in range(3)]
            keyed = {pick(YAML_SCALARS): scalar for scalar in scalars}
            return [pick([value(), scalars, keyed, scalars[0]])]

        options = [("pretty", True), ("pretty", False), ("indent", " "), ("prefix", ">"), ("x", 1)]
        return {
            "numbers.range": lambda: [pick(NUMBERS[:-1]) for _ in range(2)],
            "numbers.range_step": lambda: [pick(NUMBERS[:-1]) for _ in range(3)],
            "sum": lambda: [self.collection(lambda: pick(NUMBERS))],
            "product": lambda: [self.collection(lambda: pick(NUMBERS[:-1]))],
            "union": lambda: [make_set(self.several(lambda: value(1, "set")))],
            "intersection": lambda: [make_set(self.several(lambda: make_set(self.several(value))))],
            "object.get": lambda: document(lambda root: [self.path_into(root), "default"]),
            "object.subset": subset,
            "object.union_n": lambda: [self.several(lambda: value(3, "object"), 4)],
            "json.filter": pointers,
            "json.remove": pointers,
            "json.patch": patches,
            "graph": lambda: [{to_key(node): nodes() for node in [*"abcd", 1]}, nodes()],
            "json.unmarshal": json_text,
            "json.is_valid": json_text,
            "json.marshal_with_options": lambda: [
                value(3),
                dict(self.several(lambda: pick(options))),
            ],
            "yaml.marshal": yaml_value,
            "yaml": lambda: [self.yaml()],
        }
