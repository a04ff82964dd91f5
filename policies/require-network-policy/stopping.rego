# METADATA
# description: A workload that has lost its NetworkPolicy can still be scaled down or suspended.
package regate.require_network_policy.stopping

old := input.review.oldObject if input.review.operation == "UPDATE"

new := input.review.object

# The fields by which each kind says how much may run.
throttles := {
	"CronJob": ["suspend"],
	"Deployment": ["replicas"],
	"Job": ["parallelism", "suspend"],
	"ReplicaSet": ["replicas"],
	"ReplicationController": ["replicas"],
	"StatefulSet": ["replicas"],
}

winds_down(kind) if {
	fields := throttles[kind]
	object.remove(new.spec, fields) == object.remove(old.spec, fields)
	every field in fields {
		level(new.spec, field) <= level(old.spec, field)
	}
	some lowered in fields
	level(new.spec, lowered) < level(old.spec, lowered)
}

# A Deployment's controller annotates its ReplicaSets first, and scales none if that is denied.
winds_down("ReplicaSet") if {
	new.spec == old.spec
	object.get(new.metadata, "annotations", {}) != object.get(old.metadata, "annotations", {})
}

level(spec, "suspend") := 0 if {
	spec.suspend == true
} else := 1

level(spec, field) := amount if {
	field != "suspend"
	amount := object.get(spec, field, 1)
	is_number(amount)
}
