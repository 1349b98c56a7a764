package engagement

import (
	"encoding/json"
	"time"
)

// An Event is an entry of an append-only log. Each engagement has a log, and
// the server has one for what belongs to no engagement.
type Event struct {
	Number  int64           `json:"number" doc:"Counts from 1, without gaps."`
	At      time.Time       `json:"at"`
	Kind    string          `json:"kind" doc:"Such as run.ended. More kinds may appear."`
	Actor   string          `json:"actor"`
	Subject string          `json:"subject,omitempty" doc:"The ID of what it is about."`
	Data    json.RawMessage `json:"data,omitempty"`
}

// An EventFilter narrows a listing of events.
type EventFilter struct {
	Paging
	Traffic bool `query:"traffic" doc:"Also the entries for batches of flows."`
}
