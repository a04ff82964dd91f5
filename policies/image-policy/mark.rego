# A pod that is admitted unchecked says so, for as long as it exists.
package regate.image_policy

mark := "alpha.image-policy.k8s.io/failed-open"

mark_path := "/metadata/annotations/alpha.image-policy.k8s.io~1failed-open"

marked if pod.metadata.annotations[mark] == "true"

was_marked if old_pod.metadata.annotations[mark] == "true"

ignores_failures if input.constraint.failurePolicy == "Ignore"

fails_open if {
	ignores_failures
	count(absentees) > 0
}

mark_changes := add_mark if {
	fails_open
	subresource == ""
} else := [{"op": "remove", "path": mark_path}] if {
	mark in object.keys(pod.metadata.annotations)
	not was_marked
	not marked_in_this_review
} else := []

set_mark := {"op": "add", "path": mark_path, "value": "true"}

add_mark := [set_mark] if {
	is_object(pod.metadata.annotations)
} else := [{"op": "add", "path": "/metadata/annotations", "value": {}}, set_mark]

# Another constraint has failed open. The pod cannot tell: its author may have written the same.
marked_in_this_review if set_mark in input.mutation.earlierPatches

guarded_pod_annotations := {mark}

# /v1/mutate sees neither of these. A Binding's annotations are copied to its pod.
marks_by_side_door if {
	subresource == "status"
	not was_marked
	pod.metadata.annotations[mark] != object.get(old_pod, ["metadata", "annotations", mark], null)
}

marks_by_side_door if {
	input.review.kind.kind == "Binding"
	object.get(input.review.kind, "group", "") == ""
	input.review.object.metadata.annotations[mark]
}

# The API server drops an annotation that is added through `pods/ephemeralcontainers`.
keeps_mark if was_marked

keeps_mark if {
	marked
	subresource == ""
}

# An ImageReview has no way to change a pod.
needs_mark if {
	admits_pod
	not input.review.requestKind.kind == "ImageReview"
}

unmarked_advice := "try again, and if this lasts have /v1/mutate registered as a mutating webhook for pods" if {
	subresource == ""
} else := "try again when it is back, or use `kubectl debug --copy-to`"
