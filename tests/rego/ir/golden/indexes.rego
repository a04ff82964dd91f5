package indexes

owners contains ingress.name if {
	some ingress in data.ingresses
	ingress.host == input.host
}

by_team[team] := names if {
	team := data.users[_].team
	names := {user.name | some user in data.users; user.team == team}
}

# Twenty definitions are the fewest that get an index.
page := 0 if input.path == "/0"
page := 1 if input.path == "/1"
page := 2 if input.path == "/2"
page := 3 if input.path == "/3"
page := 4 if input.path == "/4"
page := 5 if input.path == "/5"
page := 6 if input.path == "/6"
page := 7 if input.path == "/7"
page := 8 if input.path == "/8"
page := 9 if input.path == "/9"
page := 10 if input.path == "/10"
page := 11 if input.path == "/11"
page := 12 if input.path == "/12"
page := 13 if input.path == "/13"
page := 14 if input.path == "/14"
page := 15 if input.path == "/15"
page := 16 if input.path == "/16"
page := 17 if input.path == "/17"
page := 18 if input.path == "/18"
page := 19 if input.path == "/19"
