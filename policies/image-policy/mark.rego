# A pod that is admitted without the verifier says so, for as long as it exists.
package regate.image_policy

mark := "alpha.image-policy.k8s.io/failed-open"

mark_path := "/metadata/annotations/alpha.image-policy.k8s.io~1failed-open"

marked if pod.metadata.annotations[mark] == "true"

was_marked if old_pod.metadata.annotations[mark] == "true"

ignores_failures if input.constraint.failurePolicy == "Ignore"

fails_open if {
	unanswered
	ignores_failures
}

patch := add_mark if {
	fails_open
	subresource == ""
} else := [{"op": "remove", "path": mark_path}] if {
	mark in object.keys(pod.metadata.annotations)
	not was_marked
	not runs_after_verifiers
}

add_mark := [{"op": "add", "path": mark_path, "value": "true"}] if {
	is_object(pod.metadata.annotations)
} else := [{"op": "add", "path": "/metadata/annotations", "value": {mark: "true"}}]

# Constraints that ignore failures patch last. One with no verifier would undo another's true mark.
runs_after_verifiers if {
	ignores_failures
	not input.parameters.verifierUrl
}

# The API server drops an annotation that is added through `pods/ephemeralcontainers`.
keeps_mark if was_marked

keeps_mark if {
	marked
	subresource == ""
}

# An ImageReview has no way to change a pod, and nothing is admitted offline or in an audit.
needs_mark if {
	input.constraint.enforcementPoint == "validation.gatekeeper.sh"
	not input.review.requestKind.kind == "ImageReview"
}

unmarked_advice := "try again, and if this lasts have /v1/mutate registered as a mutating webhook for pods" if {
	subresource == ""
} else := "try again when it is back, or use `kubectl debug --copy-to`"
