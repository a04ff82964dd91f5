# The images that a request brings into the cluster.
package regate.image_policy

operation := object.get(input.review, "operation", "")

subresource := object.get(input.review, "subResource", "")

pod := input.review.object if {
	input.review.kind.kind == "Pod"
	object.get(input.review.kind, "group", "") == ""
	not operation in {"DELETE", "CONNECT"}
}

old_pod := input.review.oldObject if operation == "UPDATE"

# An image that a pod already has is not judged again, so a ban never keeps a pod from terminating.
new_uses := [{"by": owner(use[0], {"name": use[1]}), "image": use[2]} |
	some use in uses(pod)
	not use in old_uses
]

old_uses := {use | some use in uses(old_pod)}

container_kinds := [
	["containers", "container"],
	["initContainers", "init container"],
	["ephemeralContainers", "ephemeral container"],
]

# For each image: the kind of thing that uses it, that thing's name, and the image.
uses(of) := array.concat(
	[[noun, object.get(container, "name", ""), object.get(container, "image", "")] |
		some [field, noun] in container_kinds
		some container in of.spec[field]
	],
	[["volume", object.get(volume, "name", ""), object.get(volume.image, "reference", "")] |
		some volume in of.spec.volumes
		is_object(volume.image)
	],
)

owner(noun, holder) := sprintf("%s %q", [noun, object.get(holder, "name", "")])
