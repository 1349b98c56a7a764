package console

import (
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/labstack/echo/v4"

	"engage/engagement"
	"engage/scope"
)

// Limits on a form.
const (
	signInForm = 16 << 10
	smallForm  = 1 << 20
	// scopeForm holds the editor's text, and a file that is to replace it.
	scopeForm = 2*scope.MaxBytes + smallForm
	// streamedForm leaves a form's files to its handler, and their limits to the server.
	streamedForm = -1
)

// A request is one call of a browser.
type request struct {
	echo.Context
	*console
	ctx context.Context
	// session is the cookie's secret. It and actor are empty for a stranger.
	session string
	actor   engagement.Actor
	// status is that of the engagement that the page belongs to, if any, and
	// cursor is how long its log was just before.
	status *engagement.Status
	cursor int64
	// problem is the first field that could not be read.
	problem error
	// files are those of a streamed form.
	files fileStream
}

type (
	handler func(*request) error
	// A view is what a page's template is given.
	view map[string]any
	// An action does what a form asks for.
	action func(*request) (outcome, error)
)

// An outcome is what an action tells its user.
type outcome struct {
	// To is the page to show next; without it, the one that had the form.
	To    string   `json:"to,omitempty"`
	Title string   `json:"title,omitempty"`
	Lines []string `json:"lines,omitempty"`
	// Warning is set if a line needs attention.
	Warning bool `json:"warning,omitempty"`
	// Lasts is set if the outcome is true only while an engagement keeps a state.
	Lasts *standing `json:"lasts,omitempty"`
	// Secret is shown once. It never comes with To, so no browser has to store it.
	Secret string `json:"secret,omitempty"`
	// Fields come with a refusal, and are what the form is to hold for its next try.
	Fields map[string]any `json:"fields,omitempty"`
}

type standing struct {
	Engagement string           `json:"engagement"`
	State      engagement.State `json:"state"`
}

func (c *console) requestOf(ec echo.Context) *request {
	const key = "request"
	r, ok := ec.Get(key).(*request)
	if !ok {
		r = &request{Context: ec, console: c, ctx: ec.Request().Context()}
		ec.Set(key, r)
	}
	return r
}

// open serves anybody.
func (c *console) open(h handler) echo.HandlerFunc {
	return func(ec echo.Context) error { return h(c.requestOf(ec)) }
}

// signedIn serves the holder of a session. A form is read only for one, and
// only up to limit.
func (c *console) signedIn(h handler, limit int64) echo.HandlerFunc {
	return c.open(func(r *request) error {
		if err := r.authenticate(); err != nil {
			return err
		}
		if r.Request().Method != http.MethodGet {
			if err := r.readForm(limit); err != nil {
				return err
			}
			if err := r.checkCSRF(); err != nil {
				return err
			}
		}
		return h(r)
	})
}

func (r *request) readForm(limit int64) error {
	if limit == streamedForm {
		return r.streamForm()
	}
	req, control := r.Request(), http.NewResponseController(r.Response())
	_ = control.SetReadDeadline(time.Now().Add(time.Minute)) // not every connection has deadlines
	defer control.SetReadDeadline(time.Time{})               //nolint:errcheck // as above
	req.Body = http.MaxBytesReader(r.Response(), req.Body, limit)
	err := req.ParseForm()
	if err == nil {
		err = req.ParseMultipartForm(limit) // all in memory: no client's file is left on disk
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return engagement.Refuse(engagement.CodeTooLarge, "this form holds more than %s", size(limit))
	} else if err != nil && !errors.Is(err, http.ErrNotMultipart) {
		return brokenForm()
	}
	return nil
}

// scripted reports whether the console's script made the request, and will
// show an outcome itself.
func (r *request) scripted() bool { return r.Request().Header.Get("Engage-Script") != "" }

// name returns the name of the engagement in the path, or "".
func (r *request) name() string { return r.Param("name") }

func (r *request) id() string { return r.Param("id") }

// pathOf returns the path of an engagement's overview.
func pathOf(name string) string { return "/engagements/" + url.PathEscape(name) }

// need refuses a page that would only offer what the actor may not do.
func (r *request) need(role engagement.Role) error {
	if !r.role().Covers(role) {
		return engagement.Refuse(engagement.CodeForbidden, "this takes the role %s", role)
	}
	return nil
}

// role returns the actor's role in the page's engagement, or else on the server.
func (r *request) role() engagement.Role {
	if r.status != nil {
		return r.actor.RoleIn(r.status.ID)
	}
	return r.actor.Role
}

// page renders a template with what load returns.
func page(template string, load func(*request) (view, error)) handler {
	return func(r *request) error {
		if err := r.enter(r.name()); err != nil {
			return err
		}
		v, err := load(r)
		if err != nil {
			return err
		}
		return r.render(http.StatusOK, template, v)
	}
}

// act answers a form.
func act(a action) handler {
	return func(r *request) error {
		out, err := a(r)
		if err != nil {
			return err
		}
		return r.tell(out)
	}
}

// tell sends an outcome. Without the script, that is a page of its own.
func (r *request) tell(out outcome) error {
	if r.scripted() {
		return r.JSON(http.StatusOK, out)
	}
	if out.To == "" {
		out.To = "/"
		if from, err := url.Parse(r.Request().Referer()); err == nil {
			out.To = localPath(from.RequestURI())
		}
	}
	if out.Title == "" {
		return r.Redirect(http.StatusSeeOther, out.To)
	}
	return r.render(http.StatusOK, "outcome", view{"Outcome": out})
}

// localPath returns a path on this server, and "/" for anything that a browser
// could take for another host.
func localPath(path string) string {
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") || strings.ContainsFunc(path, func(c rune) bool { return c <= ' ' || c == '\\' }) {
		return "/"
	}
	return path
}

// download sends a file to be saved. Its bytes may be a target's, so no
// browser is to show them as a page of this site.
func download(open func(*request) (name string, body io.Reader, err error)) handler {
	return func(r *request) error {
		name, body, err := open(r)
		if err != nil {
			return err
		}
		if closer, ok := body.(io.Closer); ok {
			defer closer.Close()
		}
		h := r.Response().Header()
		h.Set("Content-Security-Policy", "default-src 'none'; sandbox")
		h.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": fileName(name)}))
		if err := r.Stream(http.StatusOK, echo.MIMEOctetStream, body); err != nil {
			if r.ctx.Err() == nil {
				r.log.Error("a download broke off", "route", r.Path(), "error", err)
			}
			panic(http.ErrAbortHandler) // or half a file would look like a whole one
		}
		return nil
	}
}

// fileName makes a guest's choice of name safe to save under.
func fileName(name string) string {
	name = strings.TrimLeft(strings.Map(func(c rune) rune {
		if unicode.In(c, unicode.Letter, unicode.Mark, unicode.Digit) || c == '.' || c == '-' {
			return c
		}
		return '_'
	}, name), ".-")
	if name == "" {
		return "file"
	}
	return strings.ToValidUTF8(name[max(0, len(name)-200):], "")
}
