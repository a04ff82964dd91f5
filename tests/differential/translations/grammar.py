"""The forms of admission policies, in the notation of `differential.grammar`.

Most translate. A few do not, since a refusal that gets lost is a fault too.
"""

TERMS = {
    "num": """
        (<num> + <num>) ; (<num> - <num>) ; (<num> * <num>) ; (<num> % <num>) ; (<loose> % 2)
        count(<collection>) ; count(<collection>) ; count(<set>) ; count(<str>) ; count(<loose>)
        abs(<num>) ; indexof(<str>, <str>) ; <nums>[<index>] ; <record>.id ; (<loose> - 1)
        object.get(<record>, "id", <=num>)
    """,
    "str": """
        lower(<str>) ; upper(<loose>) ; concat(<str>, <strs>) ; concat("", [<str>, <loose>])
        concat(",", <set>) ; concat(",", object.keys(<object>)) ; replace(<str>, <str>, <str>)
        trim_prefix(<str>, <str>) ; trim_suffix(<loose>, <str>) ; trim_space(<str>)
        trim(<str>, <=str>) ; trim_left(<str>, <=str>) ; trim_right(<str>, <=str>)
        substring(<str>, <index>, <index>) ; substring(<str>, <num>, <num>) ; type_name(<any>)
        <strs>[<index>] ; <record>.kind ; object.get(<object>, <str>, "") ; input.review.name
        sprintf("%s=%v", [<str>, <any>]) ; sprintf("%d %q", [<num>, <str>])
        sprintf("%v", [<strs>]) ; $"{<str>}:{<any>}" ; $"<{<path>}>" ; input.review.operation
    """,
    "bool": """
        (<loose> == <any>) ; (<any> != <loose>) ; (<num> < <num>) ; (<loose> <= <any>)
        (<loose> > <loose>) ; (<str> >= <str>) ; (<set> == <set>) ; (<array> == <array>)
        (<any> in <collection>) ; (<any> in <loose>) ; (<any>, <any> in <collection>)
        startswith(<str>, <str>) ; endswith(<loose>, <str>) ; contains(<str>, <str>)
        is_number(<any>) ; is_set(<any>) ; is_object(<any>) ; is_null(<any>) ; is_array(<any>)
        regex.match(<pattern>, <str>) ; glob.match(<glob>, <str>) ; (lower(<str>) == <=str>)
        strings.any_prefix_match(<str>, <strs>) ; strings.any_suffix_match(<loose>, <set>)
        (<amount> <order> <limit>) ; (<amount> <order> <limit>) ; (<limit> <order> <amount>)
    """,
    "any": """
        <object>[<loose>] ; <array>[<index>] ; input.vals[<loose>] ; <set>[<loose>] ; <record>.tag
        <loose>.a ; <loose>.a.b ; <loose>[<index>] ; <loose>[<loose>] ; input.obj[<str>]
        object.get(<object>, <any>, <any>) ; object.get(input, ["rec", <str>], <any>)
        object.get(input, ["vals", <index>], <any>) ; object.get(<loose>, "a", <any>)
        data.db.obj[<str>] ; data.db.vals[<loose>] ; input.review.oldObject
    """,
    "nums": "[<num>, <num>] ; [<num>, <num>, <num>] ; array.slice(<nums>, <index>, <index>)",
    "strs": """
        [<str>, <str>] ; split(<str>, "/") ; split(<str>, <str>) ; <record>.tags
        array.concat(<strs>, <strs>) ; sort(object.keys(<object>)) ; input.review.userInfo.groups
        regex.find_n(<pattern>, <str>, <index>) ; object.get(<record>, "tags", [])
    """,
    "array": """
        [<any>, <any>] ; [<loose>, <str>, <num>] ; sort(<set>) ; array.concat(<array>, <array>)
        array.slice(<array>, <num>, <num>) ; array.concat(<strs>, <loose>)
    """,
    "set": """
        same({<loose>, <any>}) ; same({<str>, <str>, <str>}) ; same({<str>, <num>})
        (<set> | <set>) ; (<set> & <set>) ; (<set> - <set>) ; object.keys(<object>)
    """,
    "object": """
        {"a": <any>, "b": <loose>} ; {<str>: <any>} ; {<loose>: <any>} ; same(<record>)
        object.get(input, "obj", {}) ; object.union({"a": <num>}, {"b": <str>})
    """,
    "record": """
        {"id": <num>, "kind": <str>, "tag": <loose>, "tags": <strs>}
        <records>[<index>] ; data.db.users[<str>]
    """,
    "records": "[<record>, <record>] ; array.concat(<records>, <records>)",
    "table": '{"a": <record>, "b": <record>}',
}

# Holes that take one of these forms and nothing else.
CHOICES = {
    "index": "0 ; 0 ; 1 ; 1 ; 2 ; 3 ; -1 ; input.n ; <loose>",
    "order": "< ; <= ; > ; > ; >= ; == ; !=",
    "pattern": r"""
        "^a" ; "b$" ; "^[a-z]+$" ; "a*" ; "" ; "(" ; `\d+` ; `^\pL.$` ; "(?i)^k" ; `^\S*$` ; "^.*$"
    """,
    "glob": '"a/*", ["/"] ; "*", ["/"] ; "**b", [] ; "*b*", null ; "a?", ["/"]',
    "amount": """
        to_number(input.q) ; to_number(<loose>) ; (to_number(input.q) * 1024) ; (<num> * 3)
        (to_number(trim_suffix(input.r, "m")) / 1000) ; (1000 * to_number(<str>)) ; (<num> / 2)
        units.parse(input.q) ; units.parse(input.r) ; units.parse_bytes(input.r)
        units.parse_bytes(<loose>)
    """,
    "limit": """
        0 ; 1 ; 1.0 ; 2 ; 0.5 ; 0.2 ; -1 ; 100 ; 1e3 ; 1073741824 ; data.db.n
        0.1234567890123456789 ; units.parse_bytes("1Gi") ; 1152921504606846976
    """,
    "message": """
        "no" ; {"msg": "no"} ; {"msg": "no"} ; {"msg": sprintf("found %v", [<any>])}
        {"msg": sprintf("%q in %s", [<str>, <loose>]), "details": {"n": <num>}} ; {"msg": <str>}
        {"msg": <loose>} ; $"found {<any>}"
    """,
}

CONSTANTS = {
    "set": 'set() ; {1, true, "a"} ; {"a", "b"} ; {"a"} ; {0, false, null} ; {[1], 2} ; {1, 2, 3}',
    "object": '{"a": {"b": 1}} ; {"a": 1, "b": 2} ; {"a": "b", "ab": [1]} ; {1: "a", "b": {1}}',
    "num": "0 ; 0 ; 0 ; 1 ; 1 ; 1 ; 1 ; 2 ; 2 ; 2 ; 2 ; 3 ; 3 ; -1 ; -1 ; -2 ; 10 ; 1.0 ; 0.5",
}

LIKELY = """
    <loose> != <any> ; <str> != <str> ; <num> <= <num> ; <num> >= 0 ; <loose> < <any> ; <path>
    <loose> ; <bool> ; <bool> ; <bool> ; <any> ; <num> ; <str> ; count(<collection>) > 0
    <strs>[_] == <str> ; <array>[_] != <loose> ; <collection>[_] ; <amount> ; <str> in <strs>
"""
UNLIKELY = """
    <loose> == <any> ; <str> == <str> ; <num> == <num> ; <set>[<loose>] ; <bool> ; <bool> ; <bool>
    <any> in <collection> ; input.no ; input.no == <any> ; input.no != <any> ; <any> ; <num>
    count(<collection>) == 0 ; <object>[<loose>] ; <loose>[<any>] ; [<loose>, <loose>] = input.vals
    <amount> <order> <limit> ; <record>.tag.a ; <loose> == true ; <array>[<index>] ; <amount>
    crypto.md5(<str>) ; data.inventory.cluster[<str>]
"""

REPLACEMENTS = """
    input.n as <num> ; input.s as <str> ; input.v as <any> ; input.rec.kind as <str>
    input.obj.a as <any> ; input.recs as <records> ; data.db.s as <str> ; upper as lower
    input as {"s": <str>, "n": <num>, "v": <loose>, "strs": <strs>} ; startswith as endswith
"""
