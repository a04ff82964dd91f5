package regate.image_policy

running(image) := {"metadata": {"name": "web"}, "spec": {"containers": [{"name": "app", "image": image}]}}

creation(candidate) := {"kind": {"group": "", "kind": "Pod"}, "operation": "CREATE", "namespace": "shop", "object": candidate}

update(old, new) := object.union(creation(new), {"operation": "UPDATE", "oldObject": old})

messages(review, parameters) := {each.msg | some each in found} if {
	found := violation with input as {"review": review, "parameters": parameters}
}

allows(parameters, image) if count(messages(creation(running(image)), parameters)) == 0

denies(parameters, image) if count(messages(creation(running(image)), parameters)) == 1

no_latest := {"deniedTags": ["latest"]}

test_every_place_for_an_image if {
	one := [{"name": "a", "image": "nginx"}]
	volumes := [{"name": "a", "image": {"reference": "nginx"}}, {"name": "b", "emptyDir": {}}]
	spec := {"containers": one, "initContainers": one, "ephemeralContainers": one, "volumes": volumes}
	count(messages(creation({"spec": spec}), no_latest)) == 4
}

test_container_without_an_image if count(messages(creation({"spec": {"containers": [{}]}}), {})) == 1

test_update_that_keeps_its_images if count(messages(update(running("nginx"), running("nginx")), no_latest)) == 0

test_update_is_judged_by_its_new_images if {
	debugged := object.union(running("nginx"), {"spec": {"ephemeralContainers": [{"name": "debug", "image": "nginx"}]}})
	found := messages(update(running("nginx"), debugged), no_latest)
	found == {`image "nginx" of ephemeral container "debug" has the denied tag "latest": name another tag`}
}

test_deletion if count(messages(object.union(creation(running("nginx")), {"operation": "DELETE"}), no_latest)) == 0
