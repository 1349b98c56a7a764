package engagement

import "time"

// A SignIn is the way in which a user proves who they are.
type SignIn string

// A user has exactly one way to sign in.
const (
	ByPassword SignIn = "password"
	ByOIDC     SignIn = "oidc" // at the server's OpenID Connect provider
)

// A User is a person's account in the console. It is disabled and never
// deleted, so that a name in the audit log keeps its meaning.
type User struct {
	ID           string `json:"id"`
	Name         string `json:"name"`
	SignIn       SignIn `json:"sign_in" enum:"password,oidc"`
	SecondFactor bool   `json:"second_factor,omitempty" doc:"Signing in takes a code from an authenticator too."`
	// Role holds on the server as a whole, and on every engagement.
	Role      Role            `json:"role,omitempty" enum:"viewer,agent,operator,admin"`
	Roles     map[string]Role `json:"roles,omitempty" doc:"Further roles, by the engagement's name."`
	Disabled  bool            `json:"disabled"`
	LockedOut bool            `json:"locked_out,omitempty" doc:"In a listing: too many sign-ins have failed, from one address or in all. Enabling the account lifts it."`
	Created   time.Time       `json:"created"`
	CreatedBy string          `json:"created_by"`
	SignedIn  *time.Time      `json:"signed_in,omitempty" doc:"When the user last signed in."`
}

// A Member is an account that can see an engagement. It says nothing of any other.
type Member struct {
	Name       string `json:"name"`
	Role       Role   `json:"role,omitempty" enum:"viewer,agent,operator,admin" doc:"The role that was given in this engagement."`
	ServerRole Role   `json:"server_role,omitempty" enum:"viewer,agent,operator,admin" doc:"The role on the whole server, which holds here too."`
	Disabled   bool   `json:"disabled"`
}

// A UserRequest asks for an account.
type UserRequest struct {
	Name     string `json:"name" minLength:"1" maxLength:"254" doc:"For OpenID Connect, the e-mail address that the provider has verified."`
	SignIn   SignIn `json:"sign_in,omitempty" enum:"password,oidc" doc:"password by default."`
	Password string `json:"password,omitempty" maxLength:"256" doc:"At least 12 characters."`
	RoleChange
}

// A RoleChange gives a user a role, or takes one away.
type RoleChange struct {
	Role       Role   `json:"role,omitempty" enum:"viewer,agent,operator,admin" doc:"Without one, the user has no role there."`
	Engagement string `json:"engagement,omitempty" maxLength:"200" doc:"Without one, the role holds on the whole server."`
}

// A RoleResult is what came of a RoleChange, where it holds.
type RoleResult struct {
	Role    Role   `json:"role,omitempty" enum:"viewer,agent,operator,admin" doc:"In an engagement, a higher role on the whole server wins."`
	Changed bool   `json:"changed" doc:"The user may now do more or less there than before."`
	Summary string `json:"summary"`
}

// A UserChange changes an account, and ends its sessions. What is absent stays as it is.
type UserChange struct {
	Password           *string `json:"password,omitempty" maxLength:"256" doc:"At least 12 characters."`
	Disabled           *bool   `json:"disabled,omitempty"`
	RemoveSecondFactor bool    `json:"remove_second_factor,omitempty" doc:"For a user who has lost their authenticator. The password alone then signs in."`
}

// A LinkRequest asks for a link that signs a browser in to the console.
type LinkRequest struct {
	Engagement string `json:"engagement,omitempty" maxLength:"200" doc:"The engagement that the link leads to."`
}

// A Link signs one browser in, once, as the token that asked for it.
type Link struct {
	Path    string    `json:"path" doc:"What follows the server's URL. It holds a secret."`
	Expires time.Time `json:"expires"`
}

// LinkPath is where the console takes a link's secret, in the parameter code.
const LinkPath = "/signin/link"
