# A tag can be moved once it has been checked. So /v1/mutate adds the digest, and /v1/admit
# verifies that digest and takes no tag without one.
package regate.image_policy

# Nothing is admitted offline or in an audit, and a workload's pods are pinned when they come.
admits_pod if {
	input.constraint.enforcementPoint == "validation.gatekeeper.sh"
	not input.constraint.generated
}

pins := [{"op": "replace", "path": path, "value": value} |
	admits_pod
	some image in (signed_images | object.keys(unchecked))
	image.digest == ""
	[_, digest] := subject_of(image)
	some path in paths_of(image.use)

	# Even an implied tag is written, for the sake of another constraint that denies it.
	value := sprintf("%s:%s@%s", [trim_suffix(image.use.image, concat("", [":", image.tag])), image.tag, digest])
]

paths_of(use) := {sprintf("/spec/%s/%d/image", [field, index]) |
	some [field, noun] in container_kinds
	some index, container in pod.spec[field]
	use == {"by": owner(noun, container), "image": container.image}
} | {sprintf("/spec/volumes/%d/image/reference", [index]) |
	some index, volume in pod.spec.volumes
	use == {"by": owner("volume", volume), "image": volume.image.reference}
}

unpinned_images contains image if {
	some image in signed_images
	image.digest == ""
}

signature_complaint contains sprintf("%s is signed, but its tag can move: %s", [image.title, unpinned_advice]) if {
	admits_pod
	not input.constraint.enforcementActions == ["dryrun"]
	not missed_its_pin
	some image in unpinned_images
}

# The registry was down for /v1/mutate, and is back. The mark stays on the pod.
missed_its_pin if {
	ignores_failures
	needs_mark
	keeps_mark
}

unpinned_advice := "add @sha256:<digest>" if {
	input.review.requestKind.kind == "ImageReview"
} else := "try again, and if this lasts have /v1/mutate registered as a mutating webhook for pods"

warning contains {"msg": sprintf("%s is not pinned, so what runs may not be what its tag names now", [image.title])} if {
	input.constraint.enforcementPoint == "audit.gatekeeper.sh"
	some image in unpinned_images
}
