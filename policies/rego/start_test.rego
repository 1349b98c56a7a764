package engage.start_test

import data.engage.start

request := {
	"actor": {"role": "operator"},
	"start": {"amend": false, "window_over": false},
	"scope": {"targets": [], "networks": [], "uplink": "", "lines": {"window": 3}},
}

private := [{"line": 7, "host": "10.0.5.1", "inside": [{"class": "private"}]}]

refusals(change) := n if {
	n := count(start.deny) with input as object.union(request, change)
}

test_operator_may_start if refusals({}) == 0

test_agent_may_not if refusals({"actor": {"role": "agent"}}) == 1

test_private_needs_an_uplink if {
	refusals({"scope": {"targets": private}}) == 1
	refusals({"scope": {"networks": private}}) == 1
	refusals({"scope": {"targets": private, "uplink": "host"}}) == 0
}

test_only_an_amendment_may_end_the_window if {
	refusals({"start": {"window_over": true}}) == 1
	refusals({"start": {"window_over": true, "amend": true}}) == 0
}
