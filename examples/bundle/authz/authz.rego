# METADATA
# description: A user may do what one of their roles grants, and may read their own profile.
package authz

default allow := false

allow if count(granted_by) > 0

allow if {
	input.action == "read"
	input.resource == concat("/", ["profiles", input.user])
}

# The user's roles that permit this request.
granted_by contains role if {
	some role in data.roles.members[input.user]
	some grant in data.roles.grants[role]
	input.action in grant.actions
	glob.match(grant.resource, ["/"], input.resource)
}
