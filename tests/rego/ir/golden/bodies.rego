package bodies

deny contains message if {
	some container in input.spec.containers
	container.privileged
	not exempt(container.image)
	message := sprintf("%v is privileged", [container.name])
}

exempt(image) if startswith(image, "registry.example/")

default level := "low"

level := "high" if {
	count(deny) > 1
} else := "medium" if {
	count(deny) == 1
}

named if {
	every container in input.spec.containers {
		regex.match("^[a-z]+$", container.name)
	}
}

for_nobody := verdict if {
	verdict := level with input.spec.containers as []
}
