# Finds the signatures of `[repository, digest]` pairs where cosign 2 and 3 put them.
package regate.image_policy

import data.regate.host

# Of each format. Whoever can push can attach any number, so only the last ones are read.
max_signatures := 16

last_few(items) := array.slice(items, count(items) - max_signatures, count(items))

document(answer) := json.unmarshal(answer.body) if answer.status == 200

signature_tag([repository, digest]) := [repository, sprintf("manifests/%s.sig", [replace(digest, ":", "-")])]

referrers_tag([repository, digest]) := [repository, sprintf("manifests/%s", [replace(digest, ":", "-")])]

referrers_api([repository, digest]) := [repository, sprintf("referrers/%s?artifactType=%s", [digest, urlquery.encode(bundle_type)])]

listings := fetch_all(
	{place |
		some subject in unproven_subjects
		some place in [signature_tag(subject), referrers_api(subject), referrers_tag(subject)]
	},
	{},
)

place_of([repository, _], folder, descriptor) := [repository, concat("/", [folder, descriptor.digest])]

blobs := fetch_all({place | some subject in unproven_subjects; some place in blobs_of(subject)}, {"maxBytes": 65536})

blobs_of(subject) := {place_of(subject, "blobs", layer) |
	some layer in array.concat(payload_layers(subject), bundle_layers(subject))
}

is_trusted(text, signature) if {
	some key in signing.publicKeys
	some algorithm in ["ES256", "RS256", "EdDSA", "ES384", "ES512"]
	host.verifies(key, algorithm, text, signature)
}

# cosign 2: each layer under the tag is a payload, with its signature in an annotation.
payload_layers(subject) := last_few([layer |
	some layer in document(listings[signature_tag(subject)]).layers
	layer.mediaType == "application/vnd.dev.cosign.simplesigning.v1+json"
])

has_signature(subject) if {
	some layer in payload_layers(subject)
	payload := blobs[place_of(subject, "blobs", layer)]
	is_trusted(payload.body, layer.annotations["dev.cosignproject.cosign/signature"])
	claim := document(payload).critical
	claim.type == "cosign container image signature"
	claim.image["docker-manifest-digest"] == subject[1]
}

# cosign 3: a manifest that refers to the image holds a Sigstore bundle, with a signed statement.
bundle_type := "application/vnd.dev.sigstore.bundle.v0.3+json"

signature_predicate := "https://sigstore.dev/cosign/sign/v1"

referrers_of(subject) := last_few([place_of(subject, "manifests", entry) |
	some place in [referrers_tag(subject), referrers_api(subject)]
	some entry in document(listings[place]).manifests

	# Under the tag, cosign lists a bundle with the type of its empty config.
	object.get(entry, "artifactType", bundle_type) in {bundle_type, "application/vnd.oci.empty.v1+json"}
	may_be_signature(entry)
])

# An annotation is not signed. It only saves reading an attestation, which can be large.
may_be_signature(holder) if {
	object.get(holder, ["annotations", "dev.sigstore.bundle.predicateType"], signature_predicate) == signature_predicate
}

referrers := fetch_all(
	{place | some subject in unproven_subjects; some place in referrers_of(subject)},
	{"maxBytes": 16384},
)

bundle_layers(subject) := [layer |
	some place in referrers_of(subject)
	manifest := document(referrers[place])
	may_be_signature(manifest)
	layer := manifest.layers[0]
	layer.mediaType == bundle_type
]

has_signature(subject) if {
	some layer in bundle_layers(subject)
	envelope := document(blobs[place_of(subject, "blobs", layer)]).dsseEnvelope
	envelope.payloadType == "application/vnd.in-toto+json"
	payload := base64.decode(envelope.payload)
	is_trusted(signed_text(envelope.payloadType, payload), envelope.signatures[0].sig)
	statement := json.unmarshal(payload)
	statement.predicateType == signature_predicate
	[algorithm, value] := split(subject[1], ":")
	some named in statement.subject
	named.digest[algorithm] == value
}

# What DSSE signs. Its lengths are in bytes, and `count` gives characters.
signed_text(type, payload) := sprintf("DSSEv1 %d %s %d %s", [count(type), type, count(hex.encode(payload)) / 2, payload])

# Why a signature may have been missed. Registries that lack the referrers API refuse it in many ways.
search_troubles(subject) := {trouble(answer) |
	some answer in array.concat(
		[listings[signature_tag(subject)], listings[referrers_tag(subject)]],
		array.concat(
			[referrers[place] | some place in referrers_of(subject)],
			[blobs[place] | some place in blobs_of(subject)],
		),
	)
	not answer.status in {200, 404}
}
