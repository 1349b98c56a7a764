// Package console serves engage's pages.
//
// Every page is rendered here, from embedded templates, and has a URL. One
// script keeps the open page up to date and submits its forms in place. Nothing
// is loaded from anywhere else.
//
// The console decides only what to offer. What an actor may do is for package
// server to say, as it does for the API.
package console

import (
	"cmp"
	"errors"
	"fmt"
	"html/template"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"engage/engagement"
	"engage/engagement/server"
	"engage/web/internal/status"
)

// Config describes a console. The zero value serves passwords and sign-in links.
type Config struct {
	// URL is where browsers reach the server, such as https://engage.example.com.
	// OpenID Connect needs it.
	URL string
	// Proxies are believed when they name a client in X-Forwarded-For.
	Proxies []netip.Prefix
	OIDC    OIDC
	Log     *slog.Logger
}

type console struct {
	server *server.Server
	log    *slog.Logger
	// https is set if browsers use TLS, whether or not this process sees it.
	https bool
	// addressed is set if the configuration says where browsers reach the server.
	addressed bool
	provider  *provider // nil without OpenID Connect
	templates map[string]*template.Template
	assets    assets
	// importing lets one import run at a time, since a large workbook takes hundreds of MiB.
	importing chan struct{}
}

// contentPolicy lets a page load its own files and nothing else. Should a
// target's bytes ever reach a page as markup, they can neither run nor call out.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// New returns the handler of every path that is not the API's.
func New(s *server.Server, config Config) (_ http.Handler, err error) {
	c := &console{server: s, log: cmp.Or(config.Log, slog.Default()), importing: make(chan struct{}, 1)}
	if config.URL = strings.TrimSuffix(config.URL, "/"); config.URL != "" {
		u, err := url.Parse(config.URL)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || config.URL != u.Scheme+"://"+u.Host {
			return nil, fmt.Errorf("%q is not a server's URL without a path, such as https://engage.example.com", config.URL)
		}
		c.https, c.addressed = u.Scheme == "https", true
	}
	if c.provider, err = newProvider(config.OIDC, config.URL, c.log); err != nil {
		return nil, err
	}
	if c.assets, err = loadAssets(); err != nil {
		return nil, err
	}
	if c.templates, err = parseTemplates(c.assets); err != nil {
		return nil, err
	}
	origins := http.NewCrossOriginProtection()
	if config.URL != "" {
		if err := origins.AddTrustedOrigin(config.URL); err != nil {
			return nil, err
		}
	}

	e := echo.New()
	e.IPExtractor, e.HTTPErrorHandler = clientAddress(config.Proxies), c.writeError
	e.Use(middleware.RecoverWithConfig(middleware.RecoverConfig{DisableStackAll: true, LogErrorFunc: c.logPanic}), c.protect(origins))
	c.route(e)
	return e, nil
}

func clientAddress(proxies []netip.Prefix) echo.IPExtractor {
	trust := []echo.TrustOption{echo.TrustLoopback(false), echo.TrustLinkLocal(false), echo.TrustPrivateNet(false)}
	for _, p := range proxies {
		trust = append(trust, echo.TrustIPRange(&net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}))
	}
	return echo.ExtractIPFromXFFHeader(trust...)
}

// protect sets the headers of every answer, and refuses a form from another site.
func (c *console) protect(origins *http.CrossOriginProtection) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(ec echo.Context) error {
			h := ec.Response().Header()
			h.Set("Content-Security-Policy", contentPolicy)
			h.Set("X-Content-Type-Options", "nosniff")
			h.Set("Referrer-Policy", "same-origin") // a path names the client
			h.Set("Cross-Origin-Opener-Policy", "same-origin")
			h.Set("Cross-Origin-Resource-Policy", "same-origin")
			h.Set("Cache-Control", "no-store")
			if c.https || overTLS(ec.Request()) {
				h.Set("Strict-Transport-Security", "max-age=31536000")
			}
			if origins.Check(ec.Request()) != nil {
				return engagement.Refuse(engagement.CodeForbidden, "this form came from another site, and nothing was done")
			}
			return next(ec)
		}
	}
}

// refusalOf returns what the caller is told of an error, and with which status.
// Of one that is no refusal they learn only that it happened.
func (c *console) refusalOf(r *request, err error) (*engagement.Refusal, int) {
	refusal, told := errors.AsType[*engagement.Refusal](err)
	_, unrouted := errors.AsType[*echo.HTTPError](err)
	switch {
	case told:
	case unrouted:
		refusal = engagement.Refuse(engagement.CodeNotFound, "there is no such page")
	case r.ctx.Err() != nil || c.server.Ready(r.ctx) != nil:
		refusal = engagement.Refuse(engagement.CodeUnavailable, "the server is shutting down, or cannot reach Postgres or NATS")
	default:
		c.log.Error("a page failed", "route", r.Path(), "error", err)
		refusal = engagement.Refuse(engagement.CodeInternal, "the server failed; its log says why")
	}
	return refusal, status.Of(refusal.Code)
}

// logPanic puts a panic in the server's log, and not in echo's own.
func (c *console) logPanic(ec echo.Context, err error, stack []byte) error {
	c.log.Error("a page panicked", "route", ec.Path(), "error", err, "stack", string(stack))
	return err
}

func (c *console) writeError(err error, ec echo.Context) {
	if ec.Response().Committed {
		return
	}
	r := c.requestOf(ec)
	refusal, status := c.refusalOf(r, err)
	switch {
	case r.scripted():
		err = r.JSON(status, outcome{Title: sentence(refusal.Detail)})
	case refusal.Code == engagement.CodeUnauthenticated:
		to := "/signin"
		if u := r.Request().URL; r.Request().Method == http.MethodGet && u.Path != "/" {
			to += "?" + url.Values{"next": {u.RequestURI()}}.Encode()
		}
		err = r.Redirect(http.StatusSeeOther, to)
	default:
		if r.actor.ID == "" {
			_ = r.authenticate() // a stranger gets the page without its frame
		}
		err = r.render(status, "error", view{"Status": status, "Heading": http.StatusText(status), "Refusal": refusal})
	}
	if err != nil && !ec.Response().Committed {
		_ = r.String(status, refusal.Detail) // the caller may have gone
	}
}
