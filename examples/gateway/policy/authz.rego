# METADATA
# description: >-
#   Admits a request whose bearer token is valid, is for the tenant in the path, and has a role
#   that may use the route. The backend learns who is calling from x-user and x-tenant.
package envoy.authz

request := input.attributes.request.http

default allow := {
	"allowed": false,
	"http_status": 401,
	"headers": {"www-authenticate": "Bearer"},
	"body": "a valid bearer token is required\n",
}

# The backend trusts these two headers, so a client's own must never reach it.
allow := {"allowed": true, "request_headers_to_remove": ["x-user", "x-tenant"]} if {
	is_public
} else := {"allowed": true, "headers": {"x-user": claims.sub, "x-tenant": claims.tenant}} if {
	is_own_tenant
	is_permitted
} else := {"allowed": false, "http_status": 403, "body": "this token may not do that\n"} if {
	claims
}

is_public if {
	request.method == "GET"
	input.parsed_path == ["health"]
}

is_own_tenant if {
	input.parsed_path[0] == "tenants"
	input.parsed_path[1] == claims.tenant
}

# A route is /tenants/TENANT/RESOURCE, or anything beneath it.
is_permitted if {
	resource := input.parsed_path[2]
	some role in claims.roles
	request.method in data.roles[role][resource]
}

# Claims come only from the call that checks the signature, issuer, audience and expiry.
claims := payload if {
	[scheme, token] := split(request.headers.authorization, " ")
	lower(scheme) == "bearer"
	[valid, _, payload] := io.jwt.decode_verify(token, {
		"cert": data.keys.public,
		"alg": "RS256",
		"iss": data.issuer,
		"aud": data.audience,
	})
	valid == true

	# The built-in accepts a token that never expires.
	is_number(payload.exp)
	is_string(payload.sub)
}
