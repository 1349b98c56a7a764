package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/server"
)

const sessionCookie = "session"

// cookie returns one of the console's cookies, without a value. Over TLS its
// prefix keeps other hosts of the domain from setting it. Otherwise its name
// has the port, by which browsers do not keep two local servers' cookies apart.
func (r *request) cookie(purpose string) *http.Cookie {
	c := &http.Cookie{Name: "engage_" + purpose, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: r.secure()}
	if c.Secure {
		c.Name = "__Host-" + c.Name
	} else if _, port, err := net.SplitHostPort(r.Request().Host); err == nil {
		c.Name += "_" + port
	}
	return c
}

// secure reports whether the browser uses TLS, which a proxy may have ended.
// Any sender's headers are believed, since they can only restrict its own cookie.
func (r *request) secure() bool {
	if r.https || overTLS(r.Request()) {
		return true
	}
	// On loopback, loopback.js has moved the browser to a name below localhost.
	return !r.addressed && r.sendsFetchMetadata() && !strings.HasSuffix(r.host(), ".localhost")
}

// overTLS reports whether a request came over TLS, or a proxy says that it did.
func overTLS(req *http.Request) bool {
	return req.TLS != nil || strings.HasPrefix(req.Header.Get("X-Forwarded-Proto"), "https") || strings.Contains(req.Header.Get("Forwarded"), "proto=https")
}

// sendsFetchMetadata reports whether the request has the headers that a browser
// sends over TLS and to loopback, and nowhere else.
func (r *request) sendsFetchMetadata() bool { return r.Request().Header.Get("Sec-Fetch-Dest") != "" }

// maySharePorts reports whether a browser seems to be at a host whose cookies
// every program of its machine can get.
func (r *request) maySharePorts() bool {
	return !r.addressed && !overTLS(r.Request()) && r.sendsFetchMetadata() && (r.host() == "localhost" || net.ParseIP(r.host()).IsLoopback())
}

func (r *request) host() string { return (&url.URL{Host: r.Request().Host}).Hostname() }

func (r *request) remember(purpose, value string, life time.Duration) {
	c := r.cookie(purpose)
	c.Value, c.MaxAge = value, int(life.Seconds())
	r.SetCookie(c)
}

func (r *request) forget(purpose string) { r.remember(purpose, "", -time.Second) }

func (r *request) recall(purpose string) string {
	c, err := r.Cookie(r.cookie(purpose).Name)
	if err != nil {
		return ""
	}
	return c.Value
}

func (r *request) authenticate() (err error) {
	secret := r.recall(sessionCookie)
	if r.actor, err = r.server.AuthenticateSession(r.ctx, secret); err == nil {
		r.session = secret
	}
	return err
}

// adopt gives the browser a session.
func (r *request) adopt(s server.Session) {
	r.session = s.Secret
	r.remember(sessionCookie, s.Secret, time.Until(s.Expires))
}

// csrfToken is in every form. Only a page of this session can know it, which
// protects browsers that do not say where a form came from.
func (r *request) csrfToken() string {
	mac := hmac.New(sha256.New, []byte(r.session))
	mac.Write([]byte("engage console form"))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (r *request) checkCSRF() error {
	if !hmac.Equal([]byte(r.Request().PostFormValue("csrf")), []byte(r.csrfToken())) {
		return engagement.Refuse(engagement.CodeForbidden, "this form belongs to another session, and nothing was done; reload the page")
	}
	return nil
}

// from returns the client's address, for the limit on failed sign-ins and the audit log.
func (r *request) from() netip.Addr {
	addr, _ := netip.ParseAddr(r.RealIP()) // all that have none count as one
	return addr.WithZone("")
}
