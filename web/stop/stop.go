// Package stop serves the page behind a stop link, on which the client's own staff
// see what is being sent to them, ask whether traffic was the test's, and pause it.
//
// The link is the only credential, so the page sets no cookie, loads nothing, and
// gives its address to nobody. Following the link changes nothing: mail filters
// and chat previews do that too.
package stop

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"html/template"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/server"
	"engage/engagement/stoplink"
	"engage/internal/prose"
	"engage/internal/safe"
	"engage/web/internal/status"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string

	pages = template.Must(template.New("page").Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(style) },
		"script": func() template.JS { return template.JS(script) },
		"date":   func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04 UTC") },
		"moment": func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") },
		"clock":  func(t time.Time) string { return t.UTC().Format(time.TimeOnly) },
		"number": prose.Number,
		"text":   safe.Line,
		"minus":  func(a, b int) int { return a - b },
	}).Parse(markup))

	policy = "default-src 'none'; style-src " + digest(style) + "; script-src " + digest(script) +
		"; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

const (
	maxForm = 16 << 10
	// within is how far a question looks to either side: the client's clocks are not ours.
	within = 2 * time.Minute
)

// A page is what the templates are given.
type page struct {
	// Link is the page's own path.
	Link string
	stoplink.View
	// At and Place are the question as it was typed, with its Answer or its Problem.
	At, Place, Problem string
	Answer             *stoplink.Answer
	// Failure says why a pause did not work.
	Failure string
}

type handler struct {
	server *server.Server
	log    *slog.Logger
}

// New returns the handler of every path below [stoplink.Path].
func New(s *server.Server, log *slog.Logger) http.Handler {
	h, mux := handler{s, log}, http.NewServeMux()
	link := stoplink.Path + "{secret}"
	mux.HandleFunc("GET "+link, func(w http.ResponseWriter, r *http.Request) { h.show(w, r, http.StatusOK, "page", page{}) })
	mux.HandleFunc("GET "+link+"/now", func(w http.ResponseWriter, r *http.Request) { h.show(w, r, http.StatusOK, "live", page{}) })
	mux.HandleFunc("POST "+link, h.act)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { h.show(w, r, http.StatusNotFound, "page", page{}) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer", "Cache-Control": "no-store",
			"X-Content-Type-Options": "nosniff", "X-Robots-Tag": "noindex",
		} {
			w.Header().Set(name, value)
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		mux.ServeHTTP(w, r)
	})
}

// act takes both forms, so that the address bar always holds the link itself.
func (h handler) act(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		h.show(w, r, http.StatusBadRequest, "page", page{Failure: "The form could not be read. Try again, with a shorter text."})
		return
	}
	if r.PostForm.Has("pause") {
		h.pause(w, r)
		return
	}
	p := page{At: strings.TrimSpace(r.PostForm.Get("at")), Place: strings.TrimSpace(r.PostForm.Get("place"))}
	now, at := time.Now().UTC(), p.At
	if at == "" || strings.EqualFold(at, "now") {
		at = now.Format(time.RFC3339)
	}
	question, err := engagement.ParseWho(at, p.Place, 0, within.Seconds(), now)
	var answer stoplink.Answer
	if err == nil {
		answer, err = h.server.ClientWho(r.Context(), r.PathValue("secret"), question)
	}
	code := http.StatusOK
	if err != nil {
		code, p.Problem = h.explain(err)
	} else {
		p.Answer = &answer
	}
	h.show(w, r, code, "page", p)
}

func (h handler) pause(w http.ResponseWriter, r *http.Request) {
	if err := h.server.ClientPause(r.Context(), r.PathValue("secret"), r.PostForm.Get("message")); err != nil {
		code, why := h.explain(err)
		h.show(w, r, code, "page", page{Failure: why})
		return
	}
	http.Redirect(w, r, r.URL.EscapedPath(), http.StatusSeeOther)
}

func (h handler) show(w http.ResponseWriter, r *http.Request, code int, name string, p page) {
	var err error
	p.Link = stoplink.Path + r.PathValue("secret")
	if p.View, err = h.server.ClientView(r.Context(), r.PathValue("secret")); err != nil {
		code, p.Problem = h.explain(err)
		name = "refusal"
	}
	var body bytes.Buffer
	if err := pages.ExecuteTemplate(&body, name, p); err != nil {
		code, why := h.explain(err)
		http.Error(w, why, code)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	_, _ = body.WriteTo(w) // the reader has gone
}

// explain returns a status and a sentence for the client. It logs no path, which is the secret.
func (h handler) explain(err error) (int, string) {
	if refusal, ok := errors.AsType[*engagement.Refusal](err); ok && status.Of(refusal.Code) < http.StatusInternalServerError {
		return status.Of(refusal.Code), strings.ToUpper(refusal.Detail[:1]) + refusal.Detail[1:] + "."
	}
	h.log.Error("a stop link's page failed", "error", err)
	return http.StatusServiceUnavailable, "The testers' server cannot do this just now. Try again, or call the testers."
}
