# Whoever can push to a repository decides what its images run.
package regate.image_policy

complaint contains msg if {
	allowed := input.parameters.allowedRepositories
	some image in images
	not in_allowed_repository(image)
	msg := sprintf("%s comes from %s: use one from %s", [image.title, image.repository, concat(", ", allowed)])
}

# The slashes make it a match on whole segments: `example.com/team` does not allow `example.com/team-b`.
in_allowed_repository(image) if {
	some prefix in allowed_prefixes
	startswith(concat("", [image.repository, "/"]), concat("", [prefix, "/"]))
}

allowed_prefixes := {prefix_of(split(trim_suffix(entry, "/"), "/")) | some entry in input.parameters.allowedRepositories}

# Unlike an image, an entry may be a registry alone, and `docker.io/bitnami` is an organisation.
prefix_of(segments) := concat("/", array.concat(["docker.io"], array.slice(segments, 1, count(segments)))) if {
	segments[0] in docker_hub
} else := concat("/", segments) if {
	is_host(segments[0])
} else := on_docker_hub(segments)
