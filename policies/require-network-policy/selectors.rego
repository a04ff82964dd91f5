# METADATA
# description: Kubernetes' label selectors. An empty one selects every pod, and an unknown operator none.
package regate.require_network_policy.selectors

selects(selector, labels) if {
	every key, value in part(selector, "matchLabels") {
		labels[key] == value
	}
	every expression in part(selector, "matchExpressions") {
		holds(expression.operator, expression, labels)
	}
}

part(selector, name) := selector[name] if {
	selector[name] != null
} else := []

holds("In", expression, labels) if listed(expression, labels)

holds("NotIn", expression, labels) if not listed(expression, labels)

holds("Exists", expression, labels) if present(expression, labels)

holds("DoesNotExist", expression, labels) if not present(expression, labels)

listed(expression, labels) if labels[expression.key] in expression.values

present(expression, labels) if expression.key in object.keys(labels)
