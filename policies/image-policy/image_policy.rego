# Which images a pod may use, and what happens when their registry or their verifier is down.
package regate.image_policy

violation contains {"msg": msg} if some msg in (complaint | signature_complaint)

violation contains {"msg": msg} if {
	refused
	msg := sprintf("the image verifier refused %s (%s): use images that it accepts", [new_images, refusal_reason])
}

violation contains {"msg": msg} if {
	fails_open
	needs_mark
	not keeps_mark
	some who, _ in absentees
	msg := sprintf("%s did not answer, and the pod is not marked %s: %s", [who, mark, unmarked_advice])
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

failure contains {"msg": msg} if {
	some image, reason in unchecked
	msg := sprintf("the registry did not answer for %s (%s): try again when it is back", [image.use.image, reason])
}

# Who did not answer, and for which images.
absentees["the image verifier"] := new_images if unanswered

absentees["the registry"] := concat(", ", {image.use.image | some image, _ in unchecked}) if count(unchecked) > 0

warning contains {"msg": sprintf("%s did not answer: admitted without checking %s", [who, names])} if {
	admitted_unverified
	some who, names in absentees
}

patch := changes if {
	changes := array.concat(pins, mark_changes)
	count(changes) > 0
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
