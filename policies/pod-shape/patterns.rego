# METADATA
# description: A pattern covers a whole value, and its named groups pick out parts of it.
package regate.pod_shape.patterns

whole(pattern) := concat("", ["^(?:", pattern, ")$"])

# Each named group's name and text. Undefined if the value does not match.
captured(pattern, value) := {[name, texts[position + 1]] | some position, name in names; name != ""} if {
	[texts] := regex.find_all_string_submatch_n(whole(pattern), value, 1)
	names := group_names(pattern)
	count(texts) == count(names) + 1
}

# Rego gives groups by position only. One without a name has the empty one.
group_names(pattern) := [name |
	some [token, name] in tokens(pattern)
	opens_group(token, name)
]

opens_group("(", _) := true

opens_group(_, name) if name != ""

# Parentheses, and what hides one: quoted text, an escape, or a class. Each comes with a group's name.
tokens(pattern) := regex.find_all_string_submatch_n(
	`(?s)\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]])*\]|\((?:\?P?<(\w+)>|\?)?|\)[*+{]?`,
	pattern, -1,
)

# The named groups that can match several times, of which only the last is captured.
repeated(pattern) := {name |
	found := tokens(pattern)
	some start, [_, name] in found
	name != ""
	some end in numbers.range(start, count(found) - 1)
	found[end][0] in {")*", ")+", "){"}
	encloses(found, start, end)
}

# The parenthesis at `end` closes the group at `start`, or one around it.
encloses(found, start, end) if {
	every earlier in numbers.range(start, end - 1) {
		depth(found, earlier) > depth(found, end)
	}
}

depth(found, position) := count(opened) - count(closed) if {
	read := array.slice(found, 0, position + 1)
	opened := [token | some [token, _] in read; startswith(token, "(")]
	closed := [token | some [token, _] in read; startswith(token, ")")]
}

# `*` stands for any text, and `?` for one character.
glob_matches(wildcard, value) := regex.match(whole(expression), value) if {
	expression := replace(replace(replace(wildcard, ".", `\.`), "?", "."), "*", ".*")
}
