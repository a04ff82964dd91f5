package regate.image_policy

plain := running("app:1")

marked_as(value) := object.union(plain, {"metadata": {"annotations": {mark: value}}})

ignoring(review, answer) := outcome(review, at_webhook("Ignore"), answer)

test_outage_marks_the_pod if {
	json.patch(plain, ignoring(creation(plain), down).patch) == marked_as("true")
	json.patch(marked_as("no"), ignoring(creation(marked_as("no")), down).patch) == marked_as("true")
}

test_outage_marks_nothing_when_failing_closed if outcome(creation(plain), at_webhook("Fail"), down).patch == []

test_only_a_marked_pod_fails_open if {
	count(ignoring(creation(plain), down).violations) == 1
	found := ignoring(creation(marked_as("true")), down)
	[found.violations, found.warnings, found.annotations] == [[], 1, {"failed-open": "true"}]
}

test_mark_does_not_waive_a_no if count(ignoring(creation(marked_as("true")), no).violations) == 1

test_image_review_fails_open_unmarked if {
	ignoring(object.union(creation(plain), {"requestKind": {"kind": "ImageReview"}}), down).violations == []
}

test_authors_mark_is_removed if {
	ignoring(creation(marked_as("true")), yes).patch == [{"op": "remove", "path": mark_path}]
	ignoring(update(plain, marked_as("true")), yes).patch == [{"op": "remove", "path": mark_path}]
}

test_true_mark_stays if {
	ignoring(update(marked_as("true"), marked_as("true")), yes).patch == []
	count(ignoring(update(marked_as("true"), plain), yes).violations) == 1
	count(ignoring(update(marked_as("true"), marked_as("false")), yes).violations) == 1
}

test_ephemeral_container_fails_open_only_in_a_pod_already_marked if {
	debugged := object.union(marked_as("true"), {"spec": {"ephemeralContainers": [{"image": "debug:1"}]}})
	through := {"subResource": "ephemeralcontainers"}
	count(ignoring(object.union(update(plain, debugged), through), down).violations) == 1
	ignoring(object.union(update(marked_as("true"), debugged), through), down).violations == []
}

test_outage_during_an_audit_blames_no_pod if {
	audit := {"failurePolicy": "Ignore", "enforcementPoint": "audit.gatekeeper.sh"}
	found := outcome(creation(plain), audit, down)
	[found.violations, found.warnings] == [[], 0]
}

test_mark_of_an_earlier_constraint_stays if {
	given := {"review": creation(marked_as("true")), "parameters": {}}
	patch with input as given
	not patch with input as object.union(given, {"mutation": {"earlierPatches": [set_mark]}})
}

test_status_update_leaves_the_mark_as_it_is if {
	every row in [
		[plain, marked_as("true"), 1], [marked_as("true"), plain, 1],
		[marked_as("true"), marked_as("true"), 0], [plain, plain, 0],
	] {
		count(messages(object.union(update(row[0], row[1]), {"subResource": "status"}), {})) == row[2]
	}
}

test_binding_carries_no_mark if {
	binding := {"kind": {"kind": "Binding"}}
	count(messages(object.union(creation({"metadata": {"annotations": {mark: ""}}}), binding), {})) == 1
	count(messages(object.union(creation({"metadata": {"annotations": {"a": "b"}}}), binding), {})) == 0
}
