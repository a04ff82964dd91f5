package authz

default allow := false

allow if data.roles.members[input.user] == "editor"

# A call of each kind that a log records: one that gives a value, a set, and nothing.
facts := {
	"editor": allow,
	"team": http.send({"method": "GET", "url": input.directory}).body.team,
	"now": time.now_ns(),
	"dice": rand.intn("dice", 1000000000),
	"addresses": net.lookup_ip_addr("127.0.0.1") | {"::1"},
	"failed": [reply | reply := http.send({"method": "GET", "url": "nothing:"})],
}

login if input.password == "test-password"

level := 1 if input.low

level := 2 if input.high

echo := input
