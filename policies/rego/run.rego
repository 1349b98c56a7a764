# What must hold for whatever touches a VM.
package engage.run

commands := {"run", "plan", "exec"}

makes_vms := {"run", "plan", "vm", "fork"}

kinds := (commands | makes_vms) | {"snapshot", "extend", "dial", "copy_in", "copy_out", "input"}

new_vms := input.run.count if input.run.kind in makes_vms

else := 0

# Input goes to a run that has been counted already.
runs_needed := 0 if input.run.kind == "input"

else := 1

deny contains sprintf("%q is not a kind of work", [input.run.kind]) if not input.run.kind in kinds

deny contains sprintf("the role %q may not run anything", [input.actor.role]) if {
	not input.actor.role in {"agent", "operator", "admin"}
}

deny contains {
	"cause": sprintf("the timeout is longer than the scope's run_timeout of %v s", [input.scope.limits.run_timeout_seconds]),
	"fix": "ask for less, or have the scope amended",
} if {
	input.run.kind in commands
	not input.run.shell
	input.run.timeout_seconds > input.scope.limits.run_timeout_seconds
}

deny contains {
	"cause": sprintf("the lifetime is longer than the scope's vm_ttl of %v s", [input.scope.limits.vm_ttl_seconds]),
	"fix": "ask for less, or have the scope amended",
} if {
	input.run.kind in {"vm", "fork"}
	input.run.timeout_seconds > input.scope.limits.vm_ttl_seconds
}

deny contains {
	"cause": sprintf("an agent's VM lives for the scope's vm_ttl of %v s in all", [input.scope.limits.vm_ttl_seconds]),
	"fix": "ask for less, or ask an operator to extend it",
} if {
	input.run.kind == "extend"
	input.actor.role == "agent"
	input.run.timeout_seconds > input.scope.limits.vm_ttl_seconds
}

deny contains {
	"code": "budget",
	"cause": sprintf("the budget of %d runs is spent", [input.budget.runs]),
	"fix": "ask an operator for a new token",
} if {
	input.budget.runs > 0
	input.used.runs + runs_needed > input.budget.runs
}

deny contains {
	"code": "budget",
	"cause": sprintf("the budget is %d VMs at once, %d are alive, and this needs %d more", [input.budget.vms, input.used.vms, new_vms]),
	"fix": "remove a VM, or wait for a run to end",
} if {
	new_vms > 0
	input.budget.vms > 0
	input.used.vms + new_vms > input.budget.vms
}

deny contains {
	"code": "budget",
	"cause": sprintf("%d s are left of the budget of %d s of VM time, and this could take %d s", [max([left, 0]), input.budget.vm_seconds, ceil(input.run.vm_seconds)]),
	"fix": "ask for a shorter timeout or lifetime, remove a VM, or ask an operator for a new token",
} if {
	input.budget.vm_seconds > 0
	left := input.budget.vm_seconds - input.used.vm_seconds
	input.run.vm_seconds > max([left, 0])
}

impacts := {"ordinary": 0, "intrusive": 1, "destructive": 2}

deny contains {
	"code": "approval",
	"cause": sprintf("the command is %s, and an agent needs a person's approval for that", [input.run.impact]),
} if {
	input.actor.role == "agent"
	impacts[input.run.impact] > impacts[input.scope.agent_impact]
}

deny contains {
	"code": "approval",
	"cause": sprintf("an agent needs a person's approval for what is %s on a critical target", [input.run.impact]),
} if {
	input.actor.role == "agent"
	input.run.impact != "ordinary"
	count(input.run.critical) > 0
}
