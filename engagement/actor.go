package engagement

import (
	"slices"
	"time"
)

// A Role is what an actor may do. Each role may do all that those before it may.
type Role string

// The roles, from least to most.
const (
	Viewer   Role = "viewer"   // reads
	Agent    Role = "agent"    // runs within the scope and its budget; pauses and stops
	Operator Role = "operator" // starts, amends, resumes, approves and closes
	Admin    Role = "admin"    // manages tokens and workers; purges
)

var roles = []Role{Viewer, Agent, Operator, Admin}

// Covers reports whether r may do all that need may. An unknown role covers
// nothing, and nothing covers it.
func (r Role) Covers(need Role) bool {
	least := slices.Index(roles, need)
	return least >= 0 && slices.Index(roles, r) >= least
}

// An Actor is an authenticated caller.
type Actor struct {
	// ID is that of the token or the account.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Person is the ID of the credential that this one descends from. Each that
	// the server's owner issues is a person; any other counts as its issuer, so
	// that nobody can make a second person of their own. It is empty for the owner.
	Person string `json:"person,omitempty" doc:"Equal for credentials that count as one person."`
	// Role holds on the server as a whole, and on every engagement.
	Role Role `json:"role,omitempty"`
	// Roles holds further roles, by the engagement's ID.
	Roles  map[string]Role `json:"roles,omitempty"`
	Budget Budget          `json:"budget"`
}

// RoleIn returns the actor's role in the engagement with this ID, if it has one.
func (a Actor) RoleIn(engagementID string) Role {
	if role, ok := a.Roles[engagementID]; ok && !a.Role.Covers(role) {
		return role
	}
	return a.Role
}

// A Budget bounds what one token may use. Zero means no bound.
type Budget struct {
	Runs      int `json:"runs,omitempty" minimum:"0" maximum:"1000000000" doc:"Runs in all."`
	VMs       int `json:"vms,omitempty" minimum:"0" maximum:"1000000000" doc:"VMs at once."`
	VMSeconds int `json:"vm_seconds,omitempty" minimum:"0" maximum:"1000000000" doc:"The time that its VMs may live, in all."`
}

// A Usage is a token's budget, and what counts against it.
type Usage struct {
	Budget Budget `json:"budget"`
	Used   struct {
		Runs      int `json:"runs"`
		VMs       int `json:"vms" doc:"Those that have not ended."`
		VMSeconds int `json:"vm_seconds" doc:"A VM that has not ended counts with its whole time to live."`
	} `json:"used"`
}

// A TokenRequest asks for a bearer token.
type TokenRequest struct {
	Name       string  `json:"name,omitempty" maxLength:"64" doc:"Who will hold it, for the record."`
	Role       Role    `json:"role" enum:"viewer,agent,operator,admin"`
	Engagement string  `json:"engagement,omitempty" maxLength:"200" doc:"Without one, the role holds on the whole server."`
	TTLSeconds float64 `json:"ttl_seconds,omitempty" minimum:"0" maximum:"31622400" doc:"30 days by default."`
	Budget     Budget  `json:"budget,omitzero" required:"false" doc:"An agent's token has one by default."`
}

// A Token is a credential. Only its hash is stored.
type Token struct {
	ID         string     `json:"id"`
	Name       string     `json:"name"`
	Role       Role       `json:"role" enum:"viewer,agent,operator,admin"`
	Engagement string     `json:"engagement,omitempty"`
	Budget     Budget     `json:"budget"`
	Created    time.Time  `json:"created"`
	CreatedBy  string     `json:"created_by"`
	Expires    time.Time  `json:"expires"`
	Revoked    *time.Time `json:"revoked,omitempty"`
	// Secret is returned once, when the token is made.
	Secret string `json:"secret,omitempty"`
}
