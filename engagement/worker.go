package engagement

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

// A Worker runs VMs.
type Worker struct {
	Name string `json:"name"`
	Offer
	Online   bool       `json:"online"`
	Draining bool       `json:"draining" doc:"It finishes what it has, and takes no new VM."`
	Drained  bool       `json:"drained" doc:"It is draining, has no VM left, and all its snapshots are stored: it can go."`
	LastSeen *time.Time `json:"last_seen,omitempty"`
	VMs      int        `json:"vms" doc:"How many it holds or has been offered."`
	Unstored int        `json:"unstored_snapshots" doc:"How many of its snapshots have no copy in the store."`
}

// An Offer is what a worker says that it can do.
type Offer struct {
	Host          string   `json:"host"`
	PID           int      `json:"pid"`
	Capacity      int      `json:"capacity" doc:"VMs at once."`
	Pooled        int      `json:"pooled" doc:"VMs that have started and wait for a run, with no way out."`
	MemoryMiB     int      `json:"memory_mib" doc:"The memory that its VMs may have between them."`
	DiskMiB       int      `json:"disk_mib,omitempty" doc:"The scratch disk that its VMs may have between them."`
	Platform      Platform `json:"platform"`
	Toolkits      []string `json:"toolkits"`
	Uplinks       []string `json:"uplinks"`
	Compatibility string   `json:"compatibility,omitempty" doc:"Its VMM and CPU. It forks the snapshots that name the same."`
	// Unfit says why the worker takes no work: a local stop, or a full spool or disk.
	Unfit string `json:"unfit,omitempty" doc:"Why it takes no work just now."`
}

// An Enrolment is what a worker needs in order to join. It is shown once.
type Enrolment struct {
	Name     string `json:"name"`
	Password string `json:"password"`
	NATS     string `json:"nats" doc:"The URL at which the worker reaches NATS."`
}

const joinPrefix = "engage_join1_"

// Token returns the enrolment as one word, for `engage worker --join`.
func (e Enrolment) Token() string {
	data, _ := json.Marshal(e) // it holds only text
	return joinPrefix + base64.RawURLEncoding.EncodeToString(data)
}

// ParseEnrolment reads what Token returns.
func ParseEnrolment(token string) (e Enrolment, err error) {
	encoded, ok := strings.CutPrefix(strings.TrimSpace(token), joinPrefix)
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	if !ok || err != nil || json.Unmarshal(data, &e) != nil || e.Name == "" || e.NATS == "" {
		return e, errors.New("this is not a whole join token; get one with `engage worker add NAME`")
	}
	return e, nil
}
