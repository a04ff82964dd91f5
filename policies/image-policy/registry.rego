# Resolves tags, and tells a registry that is down from an image that cannot be read.
package regate.image_policy

import data.regate.host

signing := input.parameters.signatures

registry_of(repository) := split(repository, "/")[0]

# The answers by `[repository, path]`. They are asked for together, so a step waits only once.
fetch_all(places, how) := {place: answers[index] | some index, place in ordered} if {
	ordered := sort(places)
	answers := host.fetch(ordered, object.union(access, how))
}

access := {
	"method": "GET",
	"maxBytes": 262144,
	"seconds": object.get(signing, "timeoutSeconds", 2),
	"caCert": object.get(signing, "caCert", ""),
	"otherHosts": array.concat(object.get(signing, "otherHosts", []), docker_hub_hosts),
	"pullSecrets": pull_secrets,
}

default docker_hub_hosts := []

docker_hub_hosts := ["auth.docker.io", "*.docker.com"] if {
	some prefix in allowed_prefixes
	registry_of(prefix) == "docker.io"
}

max_pull_secrets := 8

default pull_secrets := []

pull_secrets := array.slice(names, 0, max_pull_secrets) if {
	signing.usePullSecrets
	names := [each.name | some each in pod.spec.imagePullSecrets; is_string(each.name)]
}

# The first request holds nothing that the pod's author chose: no name, and no login.
pings := fetch_all({[registry_of(image.repository), ""] | some image in uncached_images}, {"pullSecrets": []})

registry_outages[registry] := trouble(answer) if {
	some [registry, _], answer in pings
	is_outage(answer)
}

is_outage(answer) if answer.unreachable

is_outage(answer) if answer.status > 500

# A token service may just dislike a request that names nobody and nothing.
is_outage(answer) if [answer.server, answer.status] == ["registry", 500]

# Later requests can be made slow or broken by what was pushed. So only this answer counts then.
is_unavailable(answer) if [answer.server, answer.status] == ["registry", 503]

manifest_of(image) := [image.repository, concat("/", ["manifests", image.digest])] if {
	image.digest != ""
} else := [image.repository, concat("/", ["manifests", image.tag])]

heads := fetch_all(
	{manifest_of(image) |
		some image in uncached_images
		not registry_outages[registry_of(image.repository)]
	},
	{"method": "HEAD"},
)

# `[repository, digest]`. For an image with several platforms, the digest is that of its index.
subject_of(image) := [image.repository, image.digest] if {
	not image in uncached_images
} else := [image.repository, answer.digest] if {
	answer := heads[manifest_of(image)]
	answer.status == 200
}

trouble(answer) := answer.error if {
	answer.status == 0
} else := sprintf("the %s answered %v: %s", [answer.server, answer.status, login_advice(answer)]) if {
	answer.status in {401, 403}
} else := sprintf("the %s answered %v", [answer.server, answer.status])

login_advice(answer) := concat(", and ", answer.secret_faults) if {
	count(answer.secret_faults) > 0
} else := "name a pull secret that can read it" if {
	signing.usePullSecrets
} else := "the constraint does not set usePullSecrets"
