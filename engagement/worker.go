package engagement

import "time"

// A Worker runs VMs.
type Worker struct {
	Name string `json:"name"`
	Offer
	Online   bool       `json:"online"`
	Draining bool       `json:"draining" doc:"It finishes what it has, and takes no new VM."`
	LastSeen *time.Time `json:"last_seen,omitempty"`
	VMs      int        `json:"vms" doc:"How many it holds or has been offered."`
}

// An Offer is what a worker says that it can do.
type Offer struct {
	Host      string   `json:"host"`
	PID       int      `json:"pid"`
	Capacity  int      `json:"capacity" doc:"VMs at once."`
	MemoryMiB int      `json:"memory_mib" doc:"The memory that its VMs may have between them."`
	Platform  Platform `json:"platform"`
	Toolkits  []string `json:"toolkits"`
	Uplinks   []Uplink `json:"uplinks"`
	// Unfit says why the worker takes no work: a local stop, or a full spool.
	Unfit string `json:"unfit,omitempty" doc:"Why it takes no work just now."`
}

// An Uplink is one of a worker's ways out.
type Uplink struct {
	Name string `json:"name"`
	// Route says by which interface and address it sends, in words.
	Route string `json:"route"`
}

// An Enrolment is what a worker needs in order to join. It is shown once.
type Enrolment struct {
	Name     string `json:"name"`
	Password string `json:"password"`
	NATS     string `json:"nats" doc:"The URL at which the worker reaches NATS."`
}
