package regate.image_policy

only(entry) := {"allowedRepositories": [entry]}

test_whole_segments if {
	allows(only("example.com/team"), "example.com/team/web:1")
	allows(only("example.com/team/"), "example.com/team:1")
	denies(only("example.com/team"), "example.com/team-b/web:1")
}

test_whole_registry if {
	allows(only("example.com"), "example.com/web")
	denies(only("example.com"), "example.com.evil.test/web")
	denies(only("example.com"), "example.com:5000/web")
	denies(only("example.com"), "example.com")
}

test_short_entry_is_an_official_image if {
	allows(only("nginx"), "docker.io/library/nginx:1")
	denies(only("nginx"), "nginx/unit")
}

test_docker_hub_entry_is_an_organisation if {
	allows(only("index.docker.io/acme"), "acme/web")
	denies(only("docker.io/acme"), "acme")
}

test_denial_shows_the_full_name if {
	found := messages(creation(running("nginx")), only("example.com"))
	found == {`image "nginx" of container "app" comes from docker.io/library/nginx: use one from example.com`}
}
