# METADATA
# description: Reading and rewriting objects whose fields may be missing or null.
package regate.pod_shape.values

list(holder, key) := holder[key] if {
	is_array(holder[key])
} else := []

map(holder, key) := holder[key] if {
	is_object(holder[key])
} else := {}

# The API server does not tell an empty string from none.
text(holder, key) := holder[key] if {
	is_string(holder[key])
} else := ""

unset(holder, key) if object.get(holder, key, null) == null

# `object.union` alone would merge the old value of a field into the new one.
replace(holder, changes) := object.union(object.remove(holder, changes), changes)
