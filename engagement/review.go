package engagement

import "engage/scope"

// A ReviewRequest asks what starting with a scope file, or amending to it, would mean.
type ReviewRequest struct {
	Scope       string `json:"scope" doc:"The scope file, in YAML."`
	Engagement  string `json:"engagement,omitempty" maxLength:"200" doc:"Review it as an amendment of this engagement."`
	Destination string `json:"destination,omitempty" maxLength:"300" doc:"Also decide this destination, such as 203.0.113.7:443/tcp."`
}

// A Review is what a person reads before signing a scope off. A refused scope
// has only problems.
type Review struct {
	Problems []scope.Problem `json:"problems,omitempty" doc:"Why the scope is refused, by line."`
	Summary  *scope.Summary  `json:"summary,omitempty"`
	SHA256   string          `json:"sha256,omitempty" doc:"The hash of the scope file, as the evidence holds it."`

	Runs             int              `json:"runs" doc:"How many runs the plan makes if every host answers, before those for the services that it finds."`
	EstimatedSeconds float64          `json:"estimated_seconds"`
	Untested         []scope.Untested `json:"untested,omitempty" doc:"What the plan cannot list, and so will not probe."`

	Against    int               `json:"against,omitempty" doc:"The revision with which it is compared."`
	Difference *scope.Difference `json:"difference,omitempty"`
	Decision   *scope.Decision   `json:"decision,omitempty" doc:"On the destination that was asked about."`
}
