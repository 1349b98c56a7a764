package engage.scope_test

import data.engage.scope

entry := {
	"line": 7, "host": "h", "kind": "range", "reason": "", "wide": false, "metadata": false,
	"inside": [], "straddles": [], "large": false, "public_suffix": false,
}

empty := {"targets": [], "networks": [], "zones": [], "tool_sources": [], "uplink": ""}

block(class) := [{"class": class, "prefix": "p", "name": "n"}]

denials(list, change, uplink) := found if {
	found := scope.deny with input.scope as object.union(empty, {list: [object.union(entry, change)], "uplink": uplink})
}

refusals(change) := count(denials("targets", change, ""))

test_public_is_admitted if refusals({}) == 0

test_refusal_has_line_cause_and_fix if {
	some denial in denials("targets", {"large": true}, "")
	denial.line == 7
	contains(denial.cause, "/16")
	contains(denial.fix, "wide: true")
}

test_never_and_wrapped_are_refused_whole_or_in_part if {
	every class in {"never", "wrapped"} {
		refusals({"inside": block(class)}) == 1
		refusals({"straddles": block(class)}) == 1
	}
}

test_private_must_be_inside if {
	refusals({"inside": block("private")}) == 0
	refusals({"straddles": block("private")}) == 1
}

test_own_and_metadata_are_cut_out_of_ranges if {
	every class in {"own", "metadata"} {
		refusals({"straddles": block(class)}) == 0
		refusals({"inside": block(class)}) == 1
	}
}

test_large_needs_flag_and_reason if {
	refusals({"large": true, "reason": "r"}) == 1
	refusals({"large": true, "wide": true}) == 1
	refusals({"large": true, "wide": true, "reason": "r"}) == 0
}

test_metadata_needs_flag_reason_and_uplink if {
	asked := {"inside": block("metadata"), "metadata": true, "reason": "r"}
	count(denials("targets", asked, "vpn")) == 0
	count(denials("targets", asked, "host")) == 1
	count(denials("targets", asked, "")) == 1
	count(denials("targets", object.union(asked, {"reason": ""}), "vpn")) == 1
	count(denials("targets", object.union(asked, {"inside": []}), "vpn")) == 1
}

test_public_suffix_is_refused_only_where_it_covers_names if {
	refusals({"kind": "name", "public_suffix": true}) == 0
	refusals({"kind": "wildcard", "public_suffix": true}) == 1
	count(denials("zones", {"kind": "name", "public_suffix": true}, "")) == 1
}

test_networks_must_be_private if {
	count(denials("networks", {"inside": block("private")}, "")) == 0
	count(denials("networks", {}, "")) == 1
}
