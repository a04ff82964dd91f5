# Each new image is signed by a trusted key, or its registry is down, or it is denied.
package regate.image_policy

import data.regate.host

max_images := 32

complaint contains "the constraint must list allowedRepositories to check signatures" if {
	signing
	count(new_uses) > 0
	not input.parameters.allowedRepositories
}

complaint contains sprintf("use at most %d different images, so that their signatures can be checked", [max_images]) if {
	signing
	count({manifest_of(image) | some image in images}) > max_images
}

# With no complaint, each is in an allowed repository. The verifier is asked first, so that slow
# images cannot make it seem to be down.
images_to_verify contains image if {
	signing
	count(complaint) == 0
	not refused
	some image in images
}

# What one tenant's login could read is nothing that another may rely on.
fact(subject) := [subject, signing.publicKeys, reader]

reader := [object.get(input.review, "namespace", ""), object.get(pod, ["metadata", "namespace"], ""), pull_secrets] if {
	count(pull_secrets) > 0
} else := []

uncached_images contains image if {
	some image in images_to_verify
	not is_cached(image)
}

is_cached(image) if {
	image.digest != ""
	is_remembered([image.repository, image.digest])
}

cache_seconds := object.get(signing, "cacheSeconds", 300)

is_remembered(subject) if {
	cache_seconds > 0
	host.recall(fact(subject))
}

subjects := {subject_of(image) | some image in images_to_verify}

unproven_subjects contains subject if {
	some image in uncached_images
	subject := subject_of(image)
	not is_remembered(subject)
}

proven_subjects contains subject if some subject in (subjects - unproven_subjects)

proven_subjects contains subject if {
	some subject in unproven_subjects
	has_signature(subject)
	host.remember(fact(subject), cache_seconds)
}

signed_images contains image if {
	some image in images_to_verify
	subject_of(image) in proven_subjects
}

# Those that could not be checked, each with the reason.
unchecked[image] := outage_of(image) if some image in (images_to_verify - signed_images)

outage_of(image) := reason if {
	reason := registry_outages[registry_of(image.repository)]
} else := trouble(answer) if {
	answer := heads[manifest_of(image)]
	is_unavailable(answer)
} else := trouble(answer) if {
	answer := listings[signature_tag(subject_of(image))]
	is_unavailable(answer)
}

signature_complaint contains sprintf("%s %s", [image.title, fault_of(image)]) if {
	some image in (images_to_verify - signed_images)
	not unchecked[image]
}

fault_of(image) := sprintf("could not be read (%s)", [trouble(answer)]) if {
	answer := heads[manifest_of(image)]
	answer.status != 200
} else := sprintf("has no signature that could be read (%s)", [concat("; ", troubles)]) if {
	troubles := search_troubles(subject_of(image))
	count(troubles) > 0
} else := sprintf("has no signature of %s by a trusted key: %s", [digest, signing_advice]) if {
	[_, digest] := subject_of(image)
} else := "could not be verified"

# Every Ed25519 key starts alike in PEM.
signing_advice := "sign it with cosign and an ECDSA or RSA key. With an Ed25519 key, cosign 3 uses Ed25519ph, which Regate cannot verify" if {
	some key in signing.publicKeys
	regex.match(`KEY-----\s*MCowBQYDK2VwAyEA`, key)
} else := "sign it with cosign"
