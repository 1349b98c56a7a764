package engagement

import (
	"fmt"
	"time"
)

// An ApprovalKind says what an approval is for.
type ApprovalKind string

// The last two are asked for only on a server that demands a second person.
const (
	ForTarget    ApprovalKind = "target" // one that has approval: true
	ForListener  ApprovalKind = "listener"
	ForCommand   ApprovalKind = "command" // one that the policies let run only then
	ForStart     ApprovalKind = "start"
	ForAmendment ApprovalKind = "amendment"
)

// An ApprovalState is where an approval stands.
type ApprovalState string

// Only ApprovalGranted permits anything. The states after it are final.
const (
	ApprovalPending    ApprovalState = "pending"
	ApprovalGranted    ApprovalState = "granted"
	ApprovalDenied     ApprovalState = "denied"
	ApprovalUnanswered ApprovalState = "unanswered" // nobody answered in time, which means no
	ApprovalExpired    ApprovalState = "expired"    // granted, and its time is over
	ApprovalRevoked    ApprovalState = "revoked"    // ended early
	ApprovalUsed       ApprovalState = "used"       // the start or the amendment was made
)

// Final reports whether the approval can never permit anything again.
func (s ApprovalState) Final() bool { return s != ApprovalPending && s != ApprovalGranted }

// A Listener is a port of a VM to which hosts in scope may connect. They reach
// it at the same port of the address from which the VM's worker sends.
type Listener struct {
	VM       string `json:"vm" maxLength:"64"`
	Protocol string `json:"protocol" enum:"tcp,udp"`
	Port     int    `json:"port" minimum:"1" maximum:"65535"`
}

func (l Listener) String() string { return fmt.Sprintf("%d/%s of %s", l.Port, l.Protocol, l.VM) }

// An ApprovalRequest asks a person for one target or one listener.
type ApprovalRequest struct {
	Target     string    `json:"target,omitempty" maxLength:"300" doc:"The host of a target that has approval: true, as the scope has it, or a destination such as 10.0.9.4:22/tcp that such a target holds."`
	Listener   *Listener `json:"listener,omitempty"`
	TTLSeconds float64   `json:"ttl_seconds,omitempty" minimum:"0" maximum:"604800" doc:"For how long, counted from the grant: at least 10 seconds, and an hour by default."`
	Reason     string    `json:"reason" minLength:"1" maxLength:"2000" doc:"Why, for the person who decides."`
}

// An Answer is a person's word on an approval.
type Answer struct {
	TTLSeconds float64 `json:"ttl_seconds,omitempty" minimum:"0" maximum:"604800" doc:"For how long it is granted; by default, as was asked."`
	Note       string  `json:"note,omitempty" maxLength:"2000" doc:"For the one who asked, and the audit log."`
}

// An Approval is a request that only a person can grant, and what became of it.
type Approval struct {
	ID         string       `json:"id"`
	Engagement string       `json:"engagement" doc:"The engagement's name."`
	Kind       ApprovalKind `json:"kind" enum:"target,listener,command,start,amendment"`
	// Summary is written by the server, so an approver can rely on it. Reason
	// is the word of the one who asks.
	Summary  string    `json:"summary" doc:"What a grant permits, in the server's words."`
	Target   string    `json:"target,omitempty"`
	Listener *Listener `json:"listener,omitempty"`
	// Scope and Routes are filled when one approval is asked for, and not in listings.
	Scope       string    `json:"scope,omitempty" doc:"The scope file of a start or an amendment."`
	Routes      []Route   `json:"routes,omitempty" doc:"Hosts reach a granted listener at these routes' sources. Absent in listings."`
	Reason      string    `json:"reason,omitempty"`
	TTLSeconds  float64   `json:"ttl_seconds" doc:"The time asked for, or once granted, the time given."`
	Requested   time.Time `json:"requested"`
	RequestedBy string    `json:"requested_by"`

	State     ApprovalState `json:"state" enum:"pending,granted,denied,unanswered,expired,revoked,used"`
	Expires   time.Time     `json:"expires" doc:"While pending, when silence becomes a no; once granted, when the grant ends."`
	Decided   *time.Time    `json:"decided,omitempty"`
	DecidedBy string        `json:"decided_by,omitempty"`
	EndedBy   string        `json:"ended_by,omitempty" doc:"Who revoked it."`
	Own       bool          `json:"own,omitempty" doc:"No second person granted it: the two credentials may be in one hand."`
	Note      string        `json:"note,omitempty" doc:"What the person who answered said, or why it ended."`
}

// An ApprovalFilter narrows a listing of approvals.
type ApprovalFilter struct {
	Paging
	All  bool   `query:"all" doc:"Also those that are neither pending nor in force."`
	Text string `query:"text" maxLength:"200" doc:"A part of the ID, engagement, summary, reason or state, or of who asked or answered, in any case."`
}
