package regate.image_policy

test_digest_is_optional if allows({"requireDigest": false}, "nginx:1")

test_required_digest if {
	allows({"requireDigest": true}, pinned("nginx:1"))
	denies({"requireDigest": true}, "nginx:1")
}
