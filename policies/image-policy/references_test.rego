package regate.image_policy

sum := "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

pinned(name) := concat("@", [name, sum])

reads_as(image, repository, tag) if {
	reference := parsed(image)
	[reference.repository, reference.tag] == [repository, tag]
}

test_short_name if reads_as("nginx", "docker.io/library/nginx", "latest")

test_docker_hub_organisation if reads_as("acme/web:1.2", "docker.io/acme/web", "1.2")

test_docker_hub_alias if reads_as("index.docker.io/nginx", "docker.io/library/nginx", "latest")

test_port_is_not_a_tag if reads_as("localhost:5000/web", "localhost:5000/web", "latest")

test_host_alone_is_a_name if reads_as("example.com:5000", "docker.io/library/example.com", "5000")

test_capital_letter_makes_a_host if reads_as("Acme/web", "Acme/web", "latest")

test_ipv6_host if reads_as("[::1]:5000/web:1", "[::1]:5000/web", "1")

test_digest_implies_no_tag if reads_as(pinned("nginx"), "docker.io/library/nginx", "")

test_unreadable_references if {
	unreadable := ["", "NGINX", "nginx:", "nginx\n", "a.io/b/../c", "a.io//b", "https://a.io/b", "nginx@sha256:abc", sum]
	every image in unreadable {
		denies({}, image)
	}
}
