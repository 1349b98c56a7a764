package console

import (
	"net/http"
	"strconv"

	"engage/engagement/server"
)

func (r *request) showSignIn(status int, problem, next string) error {
	return r.render(status, "signin", view{"Problem": problem, "Next": localPath(next), "User": r.Request().PostFormValue("user"), "OIDC": r.provider != nil, "Loopback": problem == "" && r.maySharePorts()})
}

func signInPage(r *request) error { return r.showSignIn(http.StatusOK, "", r.QueryParam("next")) }

// arrive ends each way of signing in.
func (r *request) arrive(s server.Session, next string, err error) error {
	if err != nil {
		refusal, status := r.refusalOf(r, err)
		if refusal.RetryAfterSeconds > 0 {
			r.Response().Header().Set("Retry-After", strconv.Itoa(refusal.RetryAfterSeconds))
		}
		return r.showSignIn(status, refusal.Detail, next)
	}
	r.adopt(s)
	return r.Redirect(http.StatusSeeOther, localPath(next))
}

func signIn(r *request) error {
	if err := r.readForm(signInForm); err != nil {
		return err
	}
	form := r.Request().PostForm
	s, err := r.server.SignInByPassword(r.ctx, form.Get("user"), server.Proof{Password: form.Get("password"), Code: form.Get("code")}, r.from())
	return r.arrive(s, form.Get("next"), err)
}

// signInByLink redirects at once, which takes the code out of the address bar.
func signInByLink(r *request) error {
	if r.maySharePorts() && !r.QueryParams().Has("here") {
		return r.render(http.StatusOK, "signin_link", view{})
	}
	s, err := r.server.SignInByLink(r.ctx, r.QueryParam("code"), r.from())
	next := "/"
	if s.LeadsTo != "" {
		next = pathOf(s.LeadsTo)
	}
	return r.arrive(s, next, err)
}

func signOut(r *request) (outcome, error) {
	if err := r.server.SignOut(r.ctx, r.actor, r.session); err != nil {
		return outcome{}, err
	}
	r.forget(sessionCookie)
	return outcome{To: "/signin"}, nil
}
