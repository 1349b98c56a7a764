// Package wire holds the messages between the server and its workers.
//
// Messages are JSON, and every subject starts with the protocol's version:
//
//	engage.v1.jobs.WORKER          a Job, through JetStream
//	engage.v1.w.WORKER.up.METHOD   the worker asks a server
//	engage.v1.w.WORKER.down.METHOD a server asks the worker
//	engage.v1.w.WORKER.inbox.*     a server's answers to the worker
//
// NATS only delivers. A job names its work by ID and confers nothing: the
// worker must win a Claim, which Postgres commits once. All else is driven by
// state and not by edges. Each second the worker says what it holds (Beat) and
// is told what should be (Orders), so a lost message costs a second.
package wire

import (
	"time"

	"engage/engagement"
)

const (
	// Level rises when a worker of the release before would enforce less than a
	// revision says. Such a worker can hand over its evidence, and sends nothing.
	// Those of 0.1.0 state none.
	Level = 1
	// Authority is the longest that a worker may send on one grant, and so how
	// soon a stop holds on a worker that does not hear of it.
	Authority = 5 * time.Second
	// BeatPatience is how long a beat is worth answering. Its grants have run out
	// by then, but its other orders still hold.
	BeatPatience = 10 * time.Second
	// BeatInterval is how often a worker reports.
	BeatInterval = time.Second
	// PartSize is the most raw data that one message carries. It leaves room
	// for base64 within the 1 MB that NATS allows.
	PartSize = 256 << 10
	// WholeShare is the share of a worker that has an engagement to itself.
	WholeShare = 1000
)

// A Method is the name of a request, bound to the types that it carries.
type Method[Request, Reply any] string

// None is the reply that says only that a request succeeded.
type None struct{}

// What a worker asks of a server.
const (
	ClaimJob      Method[Claim, Assignment]        = "claim"
	Heartbeat     Method[Beat, Orders]             = "beat"
	StoreEvidence Method[Evidence, Receipt]        = "evidence"
	FetchRevision Method[RevisionRef, RevisionDoc] = "revision"
	FetchPart     Method[PartRef, []byte]          = "part"
)

// A Job tells a worker that there is something to claim: a VM to start, with
// its run if it has just one, or a run in a VM that the worker holds.
type Job struct {
	VM  string `json:"vm"`
	Run string `json:"run,omitempty"`
}

// A Claim asks for a job. Only the first succeeds, but the same Nonce gets
// the same answer again, so that a lost reply does not lose the job.
type Claim struct {
	Job
	Nonce string `json:"nonce"`
	// Tick orders the claim against the worker's beats: a beat with an
	// earlier tick cannot be expected to list the job.
	Tick  int64 `json:"tick"`
	Level int   `json:"level"`
}

// An Assignment is a job that has been won.
type Assignment struct {
	VM    *VMOrder  `json:"vm,omitempty"`
	Run   *RunOrder `json:"run,omitempty"`
	Grant Grant     `json:"grant"`
}

// A VMOrder describes a VM to start.
type VMOrder struct {
	ID         string `json:"id"`
	Engagement string `json:"engagement"`
	engagement.Machine
	// Planned says that the plan ordered it, so that the services which it finds are watched.
	Planned bool          `json:"planned,omitempty"`
	Kept    bool          `json:"kept"`
	TTL     time.Duration `json:"ttl"`
	Secrets []string      `json:"secrets,omitempty"` // their keys
	// Continued holds a run for each command that was running in the snapshot.
	Continued []RunOrder `json:"continued,omitempty"`
}

// A RunOrder describes a command to run. Its timeout is always set.
type RunOrder struct {
	ID string `json:"id"`
	engagement.Command
	// Long holds the whole Command as JSON, in place of its Argv and Env, if a message might not.
	Long  *Blob     `json:"long,omitempty"`
	Files []FileRef `json:"files,omitempty"`
	// Continues is the ID of the run that first started the command, if this
	// run only follows it on in a branch.
	Continues string `json:"continues,omitempty"`
	// CheckHealth has every watched service probed before the command starts.
	CheckHealth bool `json:"check_health,omitempty"`
}

// A FileRef is a file for the guest, whose contents are fetched apart.
type FileRef struct {
	Path       string `json:"path"`
	Executable bool   `json:"executable,omitempty"`
	Blob
}

// A Blob is stored data, in parts of PartSize.
type Blob struct {
	ID     string `json:"id"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// A PartRef names one part of a blob.
type PartRef struct {
	Engagement string `json:"engagement"`
	Blob       string `json:"blob"`
	Part       int    `json:"part"`
}

// A Grant is a worker's authority over one engagement's traffic.
type Grant struct {
	Engagement string `json:"engagement"`
	// Serial orders the grants of one engagement to one worker.
	Serial int64 `json:"serial"`
	// Epoch counts the engagement's changes, so that each can be confirmed.
	Epoch    int64            `json:"epoch"`
	State    engagement.State `json:"state"`
	Revision int              `json:"revision"`
	// WindowOpen is by the server's clock, so the worker's need not be right.
	WindowOpen bool `json:"window_open"`
	// For is how long the worker may send, counted from when it asked.
	For time.Duration `json:"for"`
	// Share is the worker's part of the engagement's caps, out of WholeShare.
	Share int `json:"share"`
	// BytesSent is what the engagement has sent, as far as is stored.
	BytesSent int64 `json:"bytes_sent"`
	// ToolBytes and ServiceBytes are what it has exchanged with tool sources and with services, likewise.
	ToolBytes    int64 `json:"tool_bytes,omitempty"`
	ServiceBytes int64 `json:"service_bytes,omitempty"`
	// Secrets counts the changes to its secrets. At each, the worker asks for them again.
	Secrets int64 `json:"secrets,omitempty"`
	// Watched is the serial of the latest WatchList.
	Watched int64 `json:"watched,omitempty"`
}

// A Beat is all that a worker holds.
type Beat struct {
	Level     int              `json:"level"`
	Tick      int64            `json:"tick"`
	Offer     engagement.Offer `json:"offer"`
	VMs       []Holding        `json:"vms"`
	Applied   []Applied        `json:"applied"`
	Snapshots []string         `json:"snapshots"`
	// Orphans are the engagements of which it keeps evidence that no server would take.
	Orphans []string `json:"orphans,omitempty"`
	// Leaving says that the worker is shutting down and takes no more jobs.
	Leaving bool `json:"leaving,omitempty"`
}

// A Holding is a VM that a worker has claimed or is claiming, and whose
// evidence is not all confirmed.
type Holding struct {
	VM string `json:"vm"`
	// Runs are those whose end is not yet in the spool.
	Runs []string `json:"runs,omitempty"`
	// Spooled is the number of the last batch in the spool.
	Spooled int64 `json:"spooled"`
}

// Applied names the latest grant that all of an engagement's VMs on the
// worker obey.
type Applied struct {
	Engagement string `json:"engagement"`
	Serial     int64  `json:"serial"`
	Epoch      int64  `json:"epoch"`
	// Idle says that none of them has a command, or has lately sent a packet.
	Idle bool `json:"idle,omitempty"`
}

// Orders answer a beat.
type Orders struct {
	// Now is the server's clock. No authority depends on it.
	Now    time.Time `json:"now,omitzero"`
	Grants []Grant   `json:"grants"`
	// EndVMs and EndRuns give the reason to end each, by ID.
	EndVMs           map[string]string `json:"end_vms,omitempty"`
	EndRuns          map[string]string `json:"end_runs,omitempty"`
	DestroySnapshots []string          `json:"destroy_snapshots,omitempty"`
	// StoreSnapshots are those of the beat's Snapshots that need a copy.
	StoreSnapshots []string `json:"store_snapshots,omitempty"`
	// Purged are those of the beat's Orphans whose evidence is to be erased.
	Purged []string `json:"purged,omitempty"`
	// Images holds the digest of each published toolkit, by name. It is nil if the server could not tell.
	Images map[string]string `json:"images"`
}
