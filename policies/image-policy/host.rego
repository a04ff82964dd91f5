# What Rego cannot do. During a review, Regate puts its own functions in the place of these.
# Anywhere else, as under `opa test`, they find nothing and verify nothing.
package regate.host

# An answer for each `[repository, path]`. It logs in by itself, so no secret passes through Rego.
fetch(places, _) := [object.get({}, place, {"status": 0, "error": "this is no review"}) | some place in places]

# Takes a PEM key, an algorithm as JWS names it, a text, and a signature in base64.
verifies(_, _, _, _) := false

# Whether a fact was remembered, and its seconds have not passed.
recall(_) := false

remember(_, _) := true
