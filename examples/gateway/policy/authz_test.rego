package envoy.authz_test

import data.envoy.authz

ada := {"sub": "ada", "tenant": "acme", "roles": ["editor"], "exp": 4102444800}

# The answer to a request whose token io.jwt.decode_verify gives this result for.
answer(method, path, authorization, verified) := result if {
	request := {
		"attributes": {"request": {"http": {
			"method": method,
			"headers": {"authorization": authorization},
		}}},
		"parsed_path": split(trim_left(path, "/"), "/"),
	}
	result := authz.allow with input as request
		with data.keys.public as "a key"
		with io.jwt.decode_verify as verified
}

as_user(claims, method, path) := answer(method, path, "Bearer token", [true, {}, claims])

test_the_backend_is_told_who_calls if {
	as_user(ada, "POST", "/tenants/acme/orders") == {
		"allowed": true,
		"headers": {"x-user": "ada", "x-tenant": "acme"},
	}
}

test_a_route_covers_what_is_beneath_it if {
	as_user(ada, "PUT", "/tenants/acme/orders/7").allowed
}

test_any_one_role_is_enough if {
	admin := object.union(ada, {"roles": ["viewer", "admin"]})
	as_user(admin, "DELETE", "/tenants/acme/members/bob").allowed
}

test_a_method_outside_the_role_is_forbidden if {
	as_user(ada, "DELETE", "/tenants/acme/orders/7").http_status == 403
}

test_a_resource_outside_the_role_is_forbidden if {
	as_user(ada, "GET", "/tenants/acme/members").http_status == 403
}

test_another_tenant_is_forbidden if {
	as_user(ada, "GET", "/tenants/globex/orders").http_status == 403
}

test_an_unknown_route_is_forbidden if {
	as_user(ada, "GET", "/internal/acme/orders").http_status == 403
}

test_a_token_with_no_tenant_is_forbidden if {
	as_user(object.remove(ada, ["tenant"]), "GET", "/tenants/acme/orders").http_status == 403
}

test_a_token_that_never_expires_is_refused if {
	as_user(object.remove(ada, ["exp"]), "GET", "/tenants/acme/orders").http_status == 401
}

test_a_token_that_fails_verification_is_refused if {
	answer("GET", "/tenants/acme/orders", "Bearer token", [false, {}, ada]).http_status == 401
}

test_another_scheme_is_refused if {
	answer("GET", "/tenants/acme/orders", "Basic token", [true, {}, ada]).http_status == 401
}

test_health_is_public_and_carries_no_identity if {
	answer("GET", "/health", "", [false, {}, {}]) == {
		"allowed": true,
		"request_headers_to_remove": ["x-user", "x-tenant"],
	}
}

test_health_is_read_only if {
	answer("POST", "/health", "", [false, {}, {}]).http_status == 401
}
