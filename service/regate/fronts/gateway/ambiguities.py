"""The kinds of URL that a policy and a backend could read differently."""

DOT_SEGMENTS = "dot-segments"
EMPTY_SEGMENTS = "empty-segments"
ENCODED_SLASHES = "encoded-slashes"
SEMICOLONS = "semicolons"
BAD_ESCAPES = "bad-escapes"

AMBIGUITIES = (DOT_SEGMENTS, EMPTY_SEGMENTS, ENCODED_SLASHES, SEMICOLONS, BAD_ESCAPES)
