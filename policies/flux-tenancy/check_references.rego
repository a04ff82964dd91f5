# Flux follows a reference with its own rights, so one into another namespace reads or triggers what is there.
package regate.flux_tenancy

# The fields are looked for in every Flux kind, so a new kind or version that has one is covered.
references contains ["sourceRef", spec.sourceRef]

references contains ["chart.spec.sourceRef", spec.chart.spec.sourceRef]

references contains ["chartRef", spec.chartRef]

references contains ["imageRepositoryRef", spec.imageRepositoryRef]

references contains [field, reference] if {
	some field in ["sources", "artifacts", "dependsOn", "eventSources", "resources"]
	some reference in spec[field]
}

source_fields := {"sourceRef", "chart.spec.sourceRef", "chartRef", "imageRepositoryRef", "sources"}

violation contains {"msg": msg} if {
	judged
	some [field, reference] in references
	foreign(reference.namespace)
	not shared(field, reference)
	msg := sprintf(
		"spec.%s refers to %s/%s: refer to an object in this namespace%s",
		[field, reference.namespace, object.get(reference, "name", ""), sharing_hint(field)],
	)
}

# A source is shared to be read. An ImageUpdateAutomation would push to it, with its owner's key.
shareable(field) if {
	field in source_fields
	kind != "ImageUpdateAutomation"
}

shared(field, reference) if {
	shareable(field)
	some source in input.parameters.sharedSources
	source.namespace == reference.namespace
	source.name == reference.name
	source.kind == referenced_kind(field, reference)
}

referenced_kind(field, reference) := "ImageRepository" if {
	field == "imageRepositoryRef"
} else := reference.kind

sharing_hint(field) := ", or have it added to sharedSources" if {
	shareable(field)
} else := ""
