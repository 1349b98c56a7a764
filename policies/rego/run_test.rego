package engage.run_test

import data.engage.run

request := {
	"actor": {"role": "agent"},
	"scope": {"limits": {"run_timeout_seconds": 60, "vm_ttl_seconds": 600}},
	"run": {"kind": "run", "timeout_seconds": 60, "count": 1, "vm_seconds": 1},
	"budget": {"runs": 5, "vms": 2, "vm_seconds": 100},
	"used": {"runs": 4, "vms": 1, "vm_seconds": 99},
}

denials(change) := found if {
	found := run.deny with input as object.union(request, change)
}

test_the_last_of_a_budget_may_be_used if count(denials({})) == 0

test_each_budget_runs_out if {
	every key, all in request.budget {
		[denial.code | some denial in denials({"used": {key: all}})] == ["budget"]
		count(denials({"used": {key: all}, "budget": {key: 0}})) == 0
	}
}

test_a_fork_counts_all_its_vms if count(denials({"run": {"kind": "fork", "count": 2}})) == 1

test_vm_time_is_counted_before_it_is_used if {
	count(denials({"run": {"vm_seconds": 1.5}})) == 1
	count(denials({"run": {"kind": "exec", "vm_seconds": 0}, "used": {"vm_seconds": 101}})) == 0
}

test_an_exec_needs_no_new_vm if count(denials({"run": {"kind": "exec"}, "used": {"vms": 2}})) == 0

test_times_are_bounded_by_the_scope if {
	count(denials({"run": {"timeout_seconds": 61}})) == 1
	count(denials({"run": {"kind": "vm", "timeout_seconds": 600}})) == 0
	count(denials({"run": {"kind": "vm", "timeout_seconds": 601}})) == 1
}

test_the_unknown_is_refused if {
	count(denials({"run": {"kind": "other"}})) == 1
	count(denials({"actor": {"role": ""}})) == 1
}

test_only_a_person_extends_a_life_past_the_limit if {
	longer := {"kind": "extend", "timeout_seconds": 601}
	count(denials({"run": longer})) == 1
	count(denials({"run": longer, "actor": {"role": "operator"}})) == 0
}

test_a_spent_budget_leaves_only_input_to_its_last_run if {
	{kind | some kind in run.kinds; count(denials({"run": {"kind": kind}, "used": {"runs": 5}})) == 0} == {"input"}
}
