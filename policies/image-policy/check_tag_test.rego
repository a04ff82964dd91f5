package regate.image_policy

test_implied_tag if denies(no_latest, "localhost:5000/web")

test_tags_match_exactly if allows(no_latest, "latest:not-latest")

test_digest_alone_has_no_tag if allows(no_latest, pinned("nginx"))

test_digest_does_not_excuse_a_denied_tag if denies(no_latest, pinned("nginx:latest"))
