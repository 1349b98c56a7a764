package console

import (
	"cmp"

	"engage/engagement"
)

func auditPage(r *request) (view, error) {
	v := view{}
	return r.filtered(v, func() (err error) {
		v["Events"], err = r.server.Events(r.ctx, r.actor, r.name(), engagement.EventFilter{Paging: r.newest(), Text: r.text("text")}, 0)
		return err
	})
}

func workersPage(r *request) (view, error) {
	workers, err := r.server.Workers(r.ctx, r.actor)
	return view{"Workers": workers}, err
}

func drainWorker(r *request) (outcome, error) {
	return outcome{}, r.server.DrainWorker(r.ctx, r.actor, r.text("worker"), r.flag("draining"))
}

// realms lists the engagements in which a role can be given.
func (r *request) realms() (engagement.Page[engagement.Engagement], error) {
	return r.server.Engagements(r.ctx, r.actor, engagement.Paging{Limit: 1000, Newest: true})
}

// wholeServer stands in a form for no engagement. It has to be chosen, so that
// an overlooked field never shows one client's data to another.
const wholeServer = "*"

func (r *request) realm() string {
	if r.text("engagement") == wholeServer {
		return ""
	} else if !r.flag("engagement") {
		r.problem = cmp.Or[error](r.problem, engagement.Refuse(engagement.CodeInvalid, "choose where the role holds"))
	}
	return r.text("engagement")
}

func (r *request) roleChange() engagement.RoleChange {
	return engagement.RoleChange{Role: engagement.Role(r.text("role")), Engagement: r.realm()}
}

func usersPage(r *request) (view, error) {
	v := view{"OIDC": r.provider != nil}
	var err error
	if v["Users"], err = r.server.Users(r.ctx, r.actor, r.search(r.paging())); err != nil {
		return nil, err
	}
	v["Realms"], err = r.realms()
	return v, err
}

func rolesPage(r *request) (view, error) {
	members, err := r.server.Members(r.ctx, r.actor, r.name(), r.search(r.paging()))
	return view{"Members": members}, err
}

func createUser(r *request) (outcome, error) {
	req := engagement.UserRequest{Name: r.text("user"), SignIn: engagement.SignIn(r.text("sign_in")), Password: r.FormValue("password"), RoleChange: r.roleChange()}
	if r.problem != nil {
		return outcome{}, r.problem
	}
	user, err := r.server.CreateUser(r.ctx, r.actor, req)
	return outcome{Title: user.Name + " can sign in"}, err
}

func setRole(r *request) (outcome, error) {
	change := r.roleChange()
	if r.problem != nil {
		return outcome{}, r.problem
	}
	result, err := r.server.SetRole(r.ctx, r.actor, r.text("user"), change)
	return outcome{Title: result.Summary, Warning: !result.Changed || result.Role != change.Role}, err
}

func changeUser(r *request) (outcome, error) {
	var change engagement.UserChange
	switch {
	case r.flag("disabled"):
		change.Disabled = new(r.text("disabled") == "true")
	case r.flag("remove_second_factor"):
		change.RemoveSecondFactor = true
	default:
		change.Password = new(r.FormValue("password"))
	}
	user, err := r.server.ChangeUser(r.ctx, r.actor, r.text("user"), change)
	return outcome{Title: "The account " + user.Name + " is changed, and its sessions have ended"}, err
}

func tokensPage(r *request) (view, error) {
	v := view{}
	var err error
	if v["Tokens"], err = r.server.Tokens(r.ctx, r.actor, r.name(), r.search(r.newest())); err != nil {
		return nil, err
	}
	v["Realms"], err = r.realms()
	return v, err
}

func createToken(r *request) (outcome, error) {
	req := engagement.TokenRequest{Name: r.text("holder"), Role: engagement.Role(r.text("role")), Engagement: r.realm(), TTLSeconds: r.seconds("ttl")}
	if r.problem != nil {
		return outcome{}, r.problem
	}
	token, err := r.server.CreateToken(r.ctx, r.actor, req)
	return outcome{Title: "The token for " + token.Name + " is shown only now", Secret: token.Secret}, err
}

func revokeToken(r *request) (outcome, error) {
	return outcome{Title: r.id() + " is revoked"}, r.server.RevokeToken(r.ctx, r.actor, r.id())
}
