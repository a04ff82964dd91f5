package regate.image_policy

verified := {"verifierUrl": "https://verifier.example/review?token=secret"}

yes := {"status_code": 200, "body": {"status": {"allowed": true, "auditAnnotations": {"scan": "clean"}}}}

no := {"status_code": 200, "body": {"status": {"allowed": false, "reason": "unsigned"}}}

down := {"status_code": 0, "error": {"message": `Post "https://verifier.example/review?token=secret": refused`}}

at_webhook(policy) := {"failurePolicy": policy, "enforcementPoint": "validation.gatekeeper.sh"}

outcome(review, constraint, answer) := found if {
	given := {"review": review, "parameters": verified, "constraint": constraint}
	found := outputs with input as given with data.regate.image_policy.response as answer
}

outputs := {
	"violations": [each.msg | some each in violation],
	"failures": [each.msg | some each in failure],
	"warnings": count(warning),
	"patch": [step | some step in patch],
	"annotations": audit_annotations,
}

verdict_on(answer) := [count(found.violations), count(found.failures)] if {
	found := outcome(creation(running("app:1")), at_webhook("Fail"), answer)
}

test_yes if verdict_on(yes) == [0, 0]

test_no_is_never_a_failure if {
	verdict_on(no) == [1, 0]
	verdict_on(object.union(no, {"status_code": 403})) == [1, 0]
	verdict_on({"status_code": 200, "body": {"kind": "ImageReview"}}) == [1, 0]
	verdict_on({"status_code": 200, "body": {"status": {"allowed": "true"}}}) == [1, 0]
}

test_anything_else_is_a_failure if {
	verdict_on(down) == [0, 1]
	verdict_on(object.union(yes, {"status_code": 500})) == [0, 1]
	verdict_on({"status_code": 200, "body": null}) == [0, 1]
}

test_failure_hides_the_url if {
	found := outcome(creation(running("app:1")), at_webhook("Fail"), down)
	found.failures == [`the image verifier did not answer for app:1 (Post "verifierUrl": refused): try again when it is back`]
}

test_audit_annotations_are_passed_on if {
	found := outcome(creation(running("app:1")), at_webhook("Fail"), yes)
	found.annotations == {"scan": "clean"}
}

test_what_the_verifier_is_sent if {
	annotations := {"ticket.image-policy.k8s.io/id": "7", "image-policy.k8s.io/bare": "", "team": "a", mark: "true"}
	annotated := object.union(running("app:1"), {"metadata": {"annotations": annotations}})
	sent := image_review with input as {"review": creation(annotated)}
	sent.spec == {
		"namespace": "shop",
		"containers": [{"image": "app:1"}],
		"annotations": {"ticket.image-policy.k8s.io/id": "7"},
	}
}

test_verifier_is_not_asked_about_a_denied_pod if {
	consulted with input as {"review": creation(running("app:1")), "parameters": verified}
	not consulted with input as {"review": creation(running("APP")), "parameters": verified}
}
