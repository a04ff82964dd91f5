package regate.pod_shape.patterns_test

import data.regate.pod_shape.patterns
import data.regate.pod_shape.prefixes

test_only_a_real_group_shifts_the_positions[pattern] if {
	some pattern, value in {
		`(a)(?P<t>x)`: "ax",
		`(?:a)(?i:b)(?s)(?<t>x)`: "aBx",
		`\((?P<t>x)\)`: "(x)",
		`\\(a)(?P<t>x)`: `\ax`,
		`[(](?P<t>x)`: "(x",
		`[](][^](](?P<t>x)`: "]ax",
		`[[:alpha:](][\](](?P<t>x)`: "((x",
		`\Q(?P<u>\E(?P<t>x)`: "(?P<u>x",
		`((?P<t>x)|y)(z)?`: "x",
	}
	patterns.captured(pattern, value) == {["t", "x"]}
}

test_a_name_can_come_twice if {
	patterns.captured(`(?P<t>.)-(?P<t>.)`, "a-b") == {["t", "a"], ["t", "b"]}
}

test_a_group_that_takes_no_part_is_empty if {
	patterns.captured(`(?P<t>a)|b`, "b") == {["t", ""]}
}

test_repeated[pattern] if {
	some pattern, names in {
		`(?P<t>a+)`: set(), `(?P<t>a)?`: set(), `(?P<t>(a)+)(b)*`: set(), `(?P<t>a)\)+`: set(),
		`(?P<t>a)+`: {"t"}, `(?P<t>a){2}`: {"t"}, `(?:(?P<t>a),(b))*(?P<u>c)`: {"t"},
	}
	patterns.repeated(pattern) == names
}

test_a_glob_covers_the_whole_text[name] if {
	some name, [wildcard, value, wanted] in {
		"a star": ["a/*", "a/b.c", true],
		"one character": ["a?", "ab", true],
		"two characters": ["a?", "abc", false],
		"a dot": ["a.io/*", "axio/b", false],
		"a prefix": ["a-*", "ba-c", false],
	}
	patterns.glob_matches(wildcard, value) == wanted
}

test_the_literal_start_of_a_pattern[pattern] if {
	some pattern, start in {`a\.io/b:.*`: "a.io/b:", `ab?`: "a", `a\.*`: "a", `ab+`: "ab", `a(b|c)`: "a", `a|b`: "", `\d`: "", `(?i)a`: ""}
	prefixes.of_pattern(pattern) == start
}
