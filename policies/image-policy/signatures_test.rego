package regate.image_policy

signed_by_us := {"allowedRepositories": ["example.com"], "signatures": {"publicKeys": ["ours"]}}

status(code) := {"status": code, "server": "registry", "secret_faults": []}

served(content) := object.union(status(200), {"body": json.marshal(content)})

# A registry holds the answers in `fake_contents`, by path.
fake_fetch(places, _) := [object.get(fake_contents, path, status(404)) | some [_, path] in places]

fake_verifies(key, _, text, signature) := signature == concat(" signs ", [key, text])

fake_contents := {}

without_signatures := {"": status(200), "manifests/1": object.union(status(200), {"digest": sum})}

sum_tag := sprintf("manifests/%s", [replace(sum, ":", "-")])

in_format_two(key, digest) := object.union(without_signatures, {
	concat("", [sum_tag, ".sig"]): served({"layers": [layer]}),
	"blobs/payload": payload,
}) if {
	payload := served({"critical": {
		"type": "cosign container image signature",
		"image": {"docker-manifest-digest": digest},
	}})
	layer := {
		"mediaType": "application/vnd.dev.cosign.simplesigning.v1+json",
		"digest": "payload",
		"annotations": {"dev.cosignproject.cosign/signature": concat(" signs ", [key, payload.body])},
	}
}

in_format_three(key, digest, predicate) := object.union(without_signatures, {
	sum_tag: served({"manifests": [{"digest": "referrer"}]}),
	"manifests/referrer": served({"layers": [{"mediaType": bundle_type, "digest": "bundle"}]}),
	"blobs/bundle": served({"dsseEnvelope": envelope}),
}) if {
	statement := json.marshal({"predicateType": predicate, "subject": [{"digest": {"sha256": trim_prefix(digest, "sha256:")}}]})
	envelope := {
		"payloadType": "application/vnd.in-toto+json",
		"payload": base64.encode(statement),
		"signatures": [{"sig": concat(" signs ", [key, signed_text("application/vnd.in-toto+json", statement)])}],
	}
}

judged_at(point, contents) := found if {
	given := {
		"review": creation(running("example.com/web:1")),
		"parameters": signed_by_us,
		"constraint": {"failurePolicy": "Fail", "enforcementPoint": point},
	}
	found := outputs with input as given
		with data.regate.image_policy.fake_contents as contents
		with data.regate.host.fetch as fake_fetch
		with data.regate.host.verifies as fake_verifies
}

tally(contents) := [count(found.violations), count(found.failures)] if {
	found := judged_at("gator.gatekeeper.sh", contents)
}

test_both_formats if {
	tally(in_format_two("ours", sum)) == [0, 0]
	tally(in_format_three("ours", sum, signature_predicate)) == [0, 0]
}

test_missing_signature if tally(without_signatures) == [1, 0]

test_another_key if {
	tally(in_format_two("theirs", sum)) == [1, 0]
	tally(in_format_three("theirs", sum, signature_predicate)) == [1, 0]
}

test_another_digest if {
	tally(in_format_two("ours", "sha256:00")) == [1, 0]
	tally(in_format_three("ours", "sha256:00", signature_predicate)) == [1, 0]
}

test_attestation_is_no_signature if tally(in_format_three("ours", sum, "https://slsa.dev/provenance/v1")) == [1, 0]

test_dsse_counts_bytes if signed_text("a", "é") == "DSSEv1 1 a 2 é"

test_outage if {
	tally({"": status(502)}) == [0, 1]
	tally({"": {"status": 0, "error": "refused", "unreachable": true}}) == [0, 1]
	tally({"": status(200), "manifests/1": status(503)}) == [0, 1]
}

test_trouble_with_one_image_is_no_outage if {
	every answer in [status(401), status(403), status(404), status(429), status(500), {"status": 0, "error": "slow", "unreachable": true}] {
		tally({"": status(200), "manifests/1": answer}) == [1, 0]
	}
}

test_only_the_webhook_pins if {
	judged_at("gator.gatekeeper.sh", in_format_two("ours", sum)).patch == []
	found := judged_at("validation.gatekeeper.sh", in_format_two("ours", sum))
	found.patch == [{"op": "replace", "path": "/spec/containers/0/image", "value": pinned("example.com/web:1")}]
	count(found.violations) == 1
}

test_outside_a_review_nothing_is_verified if denies(signed_by_us, "example.com/web:1")

test_signatures_need_allowed_repositories if denies(object.remove(signed_by_us, ["allowedRepositories"]), "example.com/web:1")
