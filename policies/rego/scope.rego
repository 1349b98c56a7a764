# The address table: what a scope may name, and what it must say first.
#
# These rules see only a sample of entries that are alike. Of an entry they may
# judge only what the type likeness in input.go holds.
package engage.scope

ranges := array.concat(input.scope.targets, input.scope.networks)

problem(entry, cause, fix) := {"line": entry.line, "cause": cause, "fix": fix}

blocks(entry) := array.concat(entry.inside, entry.straddles)

relation(entry, block) := "is in" if block in entry.inside

else := "reaches into"

is_metadata(entry) if {
	some block in entry.inside
	block.class == "metadata"
}

explained(entry) if entry.reason != ""

deny contains problem(entry, cause, "leave that block out") if {
	some entry in ranges
	some block in blocks(entry)
	block.class == "never"
	cause := sprintf("%s %s %s (%s), which is never in scope", [entry.host, relation(entry, block), block.prefix, block.name])
}

deny contains problem(entry, cause, "list the IPv4 addresses themselves") if {
	some entry in ranges
	some block in blocks(entry)
	block.class == "wrapped"
	every other in entry.inside {
		other.class != "never"
	}
	cause := sprintf(
		"%s %s %s (%s), which wraps IPv4 addresses that the rules would not see",
		[entry.host, relation(entry, block), block.prefix, block.name],
	)
}

deny contains problem(entry, cause, "remove it") if {
	some entry in ranges
	some block in entry.inside
	block.class == "own"
	cause := sprintf("%s is in %s, the link between a guest and its worker", [entry.host, block.prefix])
}

# A private address is another machine in every network, so it is never implied.
deny contains problem(entry, cause, "list the public and the private part apart, if both are meant") if {
	some entry in ranges
	some block in entry.straddles
	block.class == "private"
	cause := sprintf("%s straddles the private block %s (%s)", [entry.host, block.prefix, block.name])
}

deny contains problem(entry, cause, "remove it: a name may resolve to any public address already") if {
	some entry in input.scope.networks
	every block in blocks(entry) {
		block.class != "private"
	}
	cause := sprintf("%s in dns.networks is not private", [entry.host])
}

# One dropped digit turns a /24 into a /2.
deny contains problem(entry, cause, "check its size; if it is meant, add wide: true and a reason") if {
	some entry in ranges
	entry.large
	not entry.wide
	cause := sprintf("%s has more addresses than a /16 (in IPv6, a /48)", [entry.host])
}

deny contains problem(entry, sprintf("%s is wide and has no reason", [entry.host]), "add a reason") if {
	some entry in ranges
	entry.large
	entry.wide
	not explained(entry)
}

deny contains problem(entry, cause, "if the client's is meant, add metadata: true and a reason, and name the client's uplink") if {
	some entry in input.scope.targets
	is_metadata(entry)
	not entry.metadata
	cause := sprintf("%s is a cloud metadata service, which hands out credentials", [entry.host])
}

deny contains problem(entry, cause, "give the one metadata address an entry of its own") if {
	some entry in input.scope.targets
	entry.metadata
	not is_metadata(entry)
	cause := sprintf("%s has metadata: true, but is not a single cloud metadata address", [entry.host])
}

deny contains problem(entry, sprintf("the metadata service %s has no reason", [entry.host]), "add a reason") if {
	some entry in input.scope.targets
	is_metadata(entry)
	entry.metadata
	not explained(entry)
}

deny contains problem(entry, cause, "name an uplink into the client's network") if {
	some entry in input.scope.targets
	is_metadata(entry)
	entry.metadata
	input.scope.uplink in {"", "host"}
	cause := sprintf("by the host uplink, %s is the worker's own metadata service", [entry.host])
}

deny contains problem(entry, cause, "name the domain that the client owns") if {
	some entry in array.concat(input.scope.targets, input.scope.tool_sources)
	entry.kind == "wildcard"
	entry.public_suffix
	cause := sprintf("%s is a wildcard over a public suffix, whose names belong to unrelated owners", [entry.host])
}

# Queries under a zone are forwarded, and anyone could register a name there to read them.
deny contains problem(entry, cause, "name the domain that the client owns") if {
	some entry in input.scope.zones
	entry.public_suffix
	cause := sprintf("the zone %s is a public suffix, whose names belong to unrelated owners", [entry.host])
}
