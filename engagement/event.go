package engagement

import (
	"encoding/json"
	"time"
)

// An Event is an entry of an append-only log. Each engagement has a log, and
// the server has one for what belongs to no engagement.
type Event struct {
	Number  int64           `json:"number" doc:"Counts from 1. Only a purge leaves gaps."`
	At      time.Time       `json:"at"`
	Kind    string          `json:"kind" doc:"Such as run.ended. More kinds may appear."`
	Actor   string          `json:"actor"`
	ActorID string          `json:"actor_id,omitempty" doc:"The token or the account that acted. Names need not be unique."`
	Subject string          `json:"subject,omitempty" doc:"The ID of what it is about."`
	Data    json.RawMessage `json:"data,omitempty"`
}

// An EventFilter narrows a listing of events.
type EventFilter struct {
	Paging
	Traffic bool   `query:"traffic" doc:"Also the entries for batches of flows."`
	Text    string `query:"text" maxLength:"200" doc:"Only entries whose actor, kind, subject or data hold this, in any case."`
}

// A Checkpoint is the server's signed word on what a log held at one moment.
// Whoever keeps it can tell later whether any of that was changed.
type Checkpoint struct {
	Entries int64     `json:"entries"`
	At      time.Time `json:"at"`
	Note    string    `json:"note" doc:"The signed text, which is what to keep."`
}

// An EvidenceKey is the public half of the key that signs checkpoints.
type EvidenceKey struct {
	Key         string `json:"key"`
	Fingerprint string `json:"fingerprint"`
}

// A Purge is all that is kept of an engagement whose data was erased, besides
// its name and its log's salted hashes.
type Purge struct {
	At      time.Time        `json:"at"`
	Actor   string           `json:"actor"`
	Reason  string           `json:"reason,omitempty"`
	Erased  map[string]int64 `json:"erased" doc:"How many rows of each table."`
	Verdict Verdict          `json:"verdict" doc:"As it stood, without its gaps and breaches."`
	// Unreached workers erase what they hold when they next report.
	Unreached []string `json:"unreached,omitempty" doc:"Workers that may still hold data, and erase it when they next report."`
}
