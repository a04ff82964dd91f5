# A tag can be moved to other content after review; a digest cannot.
package regate.image_policy

complaint contains sprintf("pin %s to a digest: add @sha256:<digest>", [image.title]) if {
	input.parameters.requireDigest
	some image in images
	image.digest == ""
}
