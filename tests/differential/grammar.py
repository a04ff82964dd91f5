"""The forms of Rego that need no new variable. `<kind>` stands for any term of that kind.

`<loose>` is a value of any type that OPA's type checker cannot see through, and `<path>` is a
ref into the input or the data.
"""

TERMS = {
    "num": """
        (<num> + <num>) ; (<num> - <num>) ; (<num> * 2) ; (<num> / 2) ; (<num> % 2)
        count(<collection>) ; count(<collection>) ; count(<str>) ; count(<loose>) ; sum(<nums>)
        abs(<num>) ; round(<num>) ; floor(<num>) ; indexof(<str>, <str>) ; <nums>[0]
        <record>.id ; to_number(<bool>) ; (<num> / (2 * to_number(input.b)))
    """,
    "str": """
        lower(<str>) ; upper(<str>) ; concat("/", <strs>) ; concat("", [<str>, <str>])
        trim_prefix(<str>, <str>) ; replace(<str>, "a", <str>) ; substring(<str>, 0, 1)
        type_name(<any>) ; type_name(<any>) ; upper(<loose>) ; <strs>[0] ; <record>.kind
        sprintf("%s=%v", [<str>, <any>]) ; json.marshal(<any>)
        $"{<str>}:{<any>}" ; $"<{<any>}>" ; $`{<path>}{<num>}`
    """,
    "bool": """
        (<loose> == <any>) ; (<any> != <loose>) ; (<num> < <num>) ; (<loose> <= <any>)
        (<any> in <collection>) ; startswith(<str>, <str>) ; is_number(<any>) ; is_set(<any>)
        regex.match("^a", <str>) ; contains(<str>, <str>)
    """,
    "any": """
        <object>[<loose>] ; <array>[0] ; input.vals[<num>] ; <set>[<loose>] ; <record>.tag
        object.get(<object>, <any>, <any>) ; object.get(input, ["rec", <str>], <any>)
        max(<array>) ; min(<set>) ; data.db[<str>] ; data.db.obj[<str>] ; input.obj[<str>]
        data.lib[<str>] ; data.lib[<str>] ; data.lib
    """,
    "nums": "[<num>, <num>] ; [<num>, <num>, <num>] ; numbers.range(0, 2) ; sort(<nums>)",
    "strs": """
        [<str>, <str>] ; split(<str>, "/") ; sort(<strs>) ; <record>.tags
        array.concat(<strs>, <strs>)
    """,
    "array": """
        [<any>, <any>] ; [<any>, <any>, <any>] ; sort(<set>) ; sort(<array>)
        array.concat(<array>, <array>) ; array.slice(<array>, 1, 3) ; array.reverse(<array>)
    """,
    "set": """
        union({{<any>, <any>}}) ; union({{<any>, <any>, <any>}}) ; union({{<str>, <num>}})
        (<set> | <set>) ; (<set> & <set>) ; (<set> - <set>) ; object.keys(<object>)
        union({<set>, <set>})
    """,
    "object": """
        {<any>: <any>} ; {"a": <any>, "b": <any>} ; {[<str>, <num>]: <any>, true: <any>, 1: <any>}
        object.union(<object>, <object>) ; object.remove(<object>, <strs>)
        object.filter(<object>, <set>)
    """,
    "record": """
        {"id": <num>, "kind": <str>, "tag": <any>, "tags": <strs>}
        <records>[0] ; data.db.users[<str>]
    """,
    "records": "[<record>, <record>] ; array.concat(<records>, <records>)",
    "table": '{"a": <record>, "b": <record>}',
}

# Literals that JSON cannot write.
CONSTANTS = {
    "set": 'set() ; {1, true, "a"} ; {"a", "b"} ; {0, false, null} ; {[1], [true], 2} ; {1, 2, 3}',
    "object": '{1: "a", true: "b"} ; {[1]: 1, "a": 2, {1}: 3} ; {"a": {"b": 1}} ; {"a": 1, "b": 2}',
}

# Conditions that mostly hold, and conditions that mostly fail.
LIKELY = """
    <loose> != <any> ; <str> != <str> ; <num> <= <num> ; <num> >= 0 ; <loose> < <any>
    <loose> >= <any> ; <path> ; <loose> ; <bool> ; count(<collection>) > 0 ; <str> in <strs>
    <strs>[_] == <str> ; <array>[_] != <loose> ; is_string(<str>) ; <any> != <loose> ; <collection>
    <collection>[_] ; <loose> != true ; <loose> != 1
"""
UNLIKELY = """
    <loose> == <any> ; <any> = <loose> ; <str> == <str> ; <num> == <num> ; <set>[<loose>]
    <any> in <collection> ; (<any>, <any> in <collection>) ; startswith(<str>, <str>)
    endswith(<loose>, <str>) ; is_boolean(<any>) ; input.no ; input.no == <any> ; input.no != <any>
    count(input.no) == 0 ; <object>[<loose>] ; <loose>[<any>] ; [<loose>, <loose>] = input.vals
    startswith(input.no, <str>) ; <array>[input.no] ; <loose> == true ; <loose> == 1
    <array>[0] = <loose> ; <loose> in <collection> ; <str> in <strs> ; <num> > <num>
"""

# What a rule index looks for. `<=kind>` is a literal.
GUARDS = """
    input.s == <=str> ; input.s == <=str> ; <=str> == input.t ; input.s = <=str> ; input.b
    input.v == <=any> ; input.v == <=any> ; input.w = <=any> ; input.n == <=num>
    input.rec.kind == <=str> ; input.b == <=bool> ; input.v ; input.s in {<=str>, <=str>}
    input.v in [<=num>, <=bool>] ; <=str> in input.strs ; input.nums[_] == <=num>
    input.strs == [<=str>, <=str>] ; input.strs = [<=str>, _] ; data.db.s == <=str>
    startswith(input.s, <=str>) ; endswith(input.t, <=str>) ; glob.match("a/*", ["/"], input.s)
    glob.match("*", ["/"], input.t) ; glob.match("b/**", ["/"], input.s) ; not input.s == <=str>
"""

REPLACEMENTS = """
    input.n as <num> ; input.s as <str> ; input.s as <=str> ; input.v as <any> ; input.no as <any>
    input.rec.kind as <str> ; input.obj.a.b as <any> ; input.recs as <records>
    input as {"s": <str>, "n": <num>, "v": <any>, "strs": <strs>} ; input.vals as <array>
    data.db.s as <str> ; data.db.recs as <records> ; data.db.users.a as <record>
    data.db.obj.a as <any> ; data.db as {"v": <any>, "recs": <records>} ; data.lib.a as <any>
    count as 7 ; upper as lower ; lower as "low" ; startswith as endswith ; sum as count
"""


def forms(text):
    return [form for line in text.strip().splitlines() for form in line.strip().split(" ; ")]
