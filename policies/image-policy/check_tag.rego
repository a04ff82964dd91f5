# A tag such as `latest` says nothing about what will run.
package regate.image_policy

complaint contains sprintf("%s has the denied tag %q: name another tag", [image.title, image.tag]) if {
	some image in images
	image.tag in input.parameters.deniedTags
}
