# What must hold before an engagement starts, or is amended.
package engage.start

private := [entry |
	some entry in array.concat(input.scope.targets, input.scope.networks)
	some block in entry.inside
	block.class == "private"
]

# A forgotten VPN must not turn the scan on the tester's own network.
deny contains {
	"line": private[0].line,
	"cause": sprintf("%s is private, and the scope does not say in which network", [private[0].host]),
	"fix": "add uplink: NAME for the client's VPN, or uplink: host for the worker's own routes",
} if {
	input.scope.uplink == ""
}

deny contains {
	"line": input.scope.lines.window,
	"cause": "the window is over, or never opens",
	"fix": "agree new dates with the client",
} if {
	input.start.window_over
	not input.start.amend
}

deny contains {
	"cause": sprintf("the role %q may not start or amend an engagement", [input.actor.role]),
	"fix": "ask an operator",
} if {
	not input.actor.role in {"operator", "admin"}
}
