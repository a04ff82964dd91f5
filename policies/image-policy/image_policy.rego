# Which images a pod may use, and what happens when their verifier is down.
package regate.image_policy

violation contains {"msg": msg} if some msg in complaint

violation contains {"msg": msg} if {
	refused
	msg := sprintf("the image verifier refused %s (%s): use images that it accepts", [new_images, refusal_reason])
}

violation contains {"msg": msg} if {
	fails_open
	needs_mark
	not keeps_mark
	msg := sprintf("the image verifier did not answer, and the pod is not marked %s: %s", [mark, unmarked_advice])
}

violation contains {"msg": sprintf(`keep the annotation %s: "true", or replace the pod`, [mark])} if {
	was_marked
	not marked
}

violation contains {"msg": sprintf("leave out the annotation %s: only Regate sets it", [mark])} if marks_by_side_door

failure contains {"msg": msg} if {
	unanswered
	msg := sprintf("the image verifier did not answer for %s (%s): try again when it is back", [new_images, outage])
}

warning contains {"msg": sprintf("the image verifier did not answer: admitted without checking %s", [new_images])} if {
	admitted_unverified
}

audit_annotations := {"failed-open": "true"} if {
	admitted_unverified
} else := {key: value |
	some key, value in response.body.status.auditAnnotations
	is_string(key)
	is_string(value)
}

admitted_unverified if {
	fails_open
	count(violation) == 0
	input.constraint.enforcementPoint != "audit.gatekeeper.sh"
}

new_images := concat(", ", {use.image | some use in new_uses})
