package engagement

import "time"

// A CleanupRequest notes a change made on a target, so that it is not left behind.
type CleanupRequest struct {
	Target string `json:"target" minLength:"1" maxLength:"300" doc:"Where the change was made."`
	Change string `json:"change" minLength:"1" maxLength:"2000" doc:"What was changed, such as an account made or a file left."`
	Undo   string `json:"undo,omitempty" maxLength:"2000" doc:"How to undo it."`
	Run    string `json:"run,omitempty" maxLength:"64" doc:"The run that made it."`
}

// A Cleanup is a change made on a target, and whether it has been undone.
type Cleanup struct {
	ID string `json:"id"`
	CleanupRequest
	Actor   string     `json:"actor"`
	Created time.Time  `json:"created"`
	Done    *time.Time `json:"done,omitempty"`
	DoneBy  string     `json:"done_by,omitempty"`
	Note    string     `json:"note,omitempty" doc:"What was said when it was marked done."`
}

// A CleanupFilter narrows a listing of clean-ups.
type CleanupFilter struct {
	Paging
	Pending bool `query:"pending" doc:"Only those not yet done."`
}
