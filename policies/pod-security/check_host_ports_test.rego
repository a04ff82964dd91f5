package regate.pod_security

test_host_port if breaks("baseline", "latest", sample({}, {"ports": [{"hostPort": 80}]}))

test_no_host_port if meets("baseline", "latest", sample({}, {"ports": [{"hostPort": 0}, {"containerPort": 80}]}))
