# Reads an image reference as a container runtime does.
package regate.image_policy

host_pattern := `(?:[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?(?:\.[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?)*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?`

segment_pattern := `[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*`

tag_pattern := `[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}`

digest_pattern := `sha256:[a-f0-9]{64}|sha384:[a-f0-9]{96}|sha512:[a-f0-9]{128}`

reference_pattern := sprintf(
	`^(?:%s/)?%s(?:/%s)*(?::%s)?(?:@(?:%s))?$`,
	[host_pattern, segment_pattern, segment_pattern, tag_pattern, digest_pattern],
)

# Undefined for anything else, such as `NGINX`, or an image ID, which names no repository.
parsed(image) := {"repository": repository, "tag": implied_tag(tag, digest), "digest": digest} if {
	is_string(image)
	not regex.match(`^(sha256:)?[a-f0-9]{64}$`, image)
	regex.match(reference_pattern, image)
	digest := trim_prefix(first_match(`@.*`, image), "@")
	tagged := first_match(`^[^@]*`, image)
	tag := trim_prefix(first_match(`:[^:/]*$`, tagged), ":")
	repository := full_name(trim_suffix(tagged, concat("", [":", tag])))
}

# Or else "". CEL cannot capture a group, and this pack can be exported as CEL.
first_match(pattern, text) := concat("", regex.find_n(pattern, text, 1))

implied_tag(tag, digest) := "latest" if {
	tag == ""
	digest == ""
} else := tag

full_name(name) := name if {
	contains(name, "/")
	host := first_match(`^[^/]*`, name)
	is_host(host)
	not host in docker_hub
} else := on_docker_hub(split(trim_prefix(name, first_match(`^(index\.)?docker\.io/`, name)), "/"))

docker_hub := {"docker.io", "index.docker.io"}

on_docker_hub(path) := concat("/", ["docker.io", "library", path[0]]) if {
	count(path) == 1
} else := concat("/", array.concat(["docker.io"], path))

is_host(segment) if regex.match(`^localhost$|[.:A-Z]`, segment)

# Each new image that can be read, with the words by which a message names it.
images contains object.union(reference, {"use": use, "title": sprintf("image %q of %s", [use.image, use.by])}) if {
	some use in new_uses
	reference := parsed(use.image)
}

complaint contains msg if {
	some use in new_uses
	not parsed(use.image)
	msg := sprintf("write the image of %s as [registry/]repository[:tag][@sha256:digest], not %q", [use.by, use.image])
}
