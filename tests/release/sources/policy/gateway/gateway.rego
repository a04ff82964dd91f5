package envoy.authz

default allow := {"allowed": false, "http_status": 403}

allow := {"allowed": true, "headers": {"x-user": claims.sub}} if {
	[_, token] := split(input.attributes.request.http.headers.authorization, " ")
	[valid, _, claims] := io.jwt.decode_verify(token, {"secret": "only-a-test-secret"})
	valid
	data.roles.members[claims.sub] == "editor"
}
