package regate.pod_security

test_host_namespace if fixes("baseline", "v1.0", with_spec({"hostIPC": true})) == {"remove spec.hostIPC"}

test_host_namespace_off if meets("baseline", "v1.0", with_spec({"hostPID": false, "hostNetwork": null}))
