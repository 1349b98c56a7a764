package engagement

import "engage/scope"

// A PlanState says where an engagement's latest plan stands.
type PlanState string

// Only an order takes a plan out of PlanInterrupted.
const (
	PlanNone        PlanState = "none"
	PlanRunning     PlanState = "running"
	PlanInterrupted PlanState = "interrupted"
	PlanDone        PlanState = "done"
)

// PlanProgress is how far the latest plan has come. A stage's runs are known
// once the stage before it has ended.
type PlanProgress struct {
	State    PlanState        `json:"state" enum:"none,running,interrupted,done"`
	Reason   string           `json:"reason,omitempty" doc:"Why it was interrupted."`
	Stages   []string         `json:"stages" doc:"The steps of each stage."`
	Runs     []PlannedRun     `json:"runs" doc:"Those of the stages so far, in order."`
	Untested []scope.Untested `json:"untested" doc:"What those stages left out."`
}

// A PlannedRun is a run's place in its plan.
type PlannedRun struct {
	ID               string   `json:"id"`
	Stage            int      `json:"stage" doc:"Counts from 1."`
	EstimatedSeconds float64  `json:"estimated_seconds" doc:"Zero if it cannot be foreseen."`
	State            RunState `json:"state,omitempty" enum:"queued,starting,running,finished,timed_out,cancelled,cut_short,failed,lost"`
}
