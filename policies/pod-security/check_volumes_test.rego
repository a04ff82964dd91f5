package regate.pod_security

mounting(source) := with_spec({"volumes": [object.union({"name": "data"}, source)]})

test_host_path if breaks("baseline", "latest", mounting({"hostPath": {"path": "/"}}))

test_unknown_volume_type_is_restricted if {
	meets("baseline", "latest", mounting({"quantumDisk": {}}))
	breaks("restricted", "latest", mounting({"quantumDisk": {}}))
}

test_image_volume if meets("restricted", "v1.0", mounting({"image": {"reference": "data:1"}}))

test_volume_without_a_source_is_an_empty_dir if meets("restricted", "latest", mounting({"hostPath": null}))
