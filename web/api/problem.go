package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"

	"engage/engagement"
	"engage/web/internal/status"
)

// A problem is a refusal in the form of RFC 9457.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	engagement.Refusal
}

const problemType = "application/problem+json"

// newProblem gives a refusal this status, or for zero its usual one.
func newProblem(r *engagement.Refusal, code int) *problem {
	code = cmp.Or(code, status.Of(r.Code))
	return &problem{Type: "urn:engage:problem:" + string(r.Code), Title: http.StatusText(code), Status: code, Refusal: *r}
}

func (p *problem) GetStatus() int            { return p.Status }
func (p *problem) ContentType(string) string { return problemType }

func (p *problem) GetHeaders() http.Header {
	h := http.Header{}
	if p.RetryAfterSeconds > 0 {
		h.Set("Retry-After", strconv.Itoa(p.RetryAfterSeconds))
	}
	if p.Status == http.StatusUnauthorized {
		h.Set("WWW-Authenticate", "Bearer")
	}
	return h
}

// problem tells the caller a refusal. Of any other error the caller learns
// only that there was one, since its text may describe the server's insides.
func (r *router) problem(ctx context.Context, operation string, err error) *problem {
	// The context's cause is a refusal if the caller's token has been revoked.
	if refusal, ok := errors.AsType[*engagement.Refusal](errors.Join(context.Cause(ctx), err)); ok {
		return newProblem(refusal, 0)
	}
	if ctx.Err() != nil || r.server.Ready(ctx) != nil {
		return newProblem(&engagement.Refusal{Code: engagement.CodeUnavailable, Detail: "the server is shutting down, or cannot reach Postgres or NATS", RetryAfterSeconds: 2}, 0)
	}
	r.log.Error("a request failed", "operation", operation, "error", err)
	return newProblem(engagement.Refuse(engagement.CodeInternal, "the server failed; its log says why"), 0)
}

// statusProblem is for what the router or the checking of a request refuses.
func statusProblem(status int, detail string) *problem {
	code := engagement.CodeInvalid
	switch {
	case status == http.StatusNotFound:
		code = engagement.CodeNotFound
	case status == http.StatusRequestEntityTooLarge:
		code = engagement.CodeTooLarge
	case status >= 500:
		code = engagement.CodeInternal
	}
	return newProblem(engagement.Refuse(code, "%s", detail), status)
}

func init() {
	// This variable is how huma lets a program have errors of its own shape.
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		var details []string
		for _, cause := range causes[:min(len(causes), 10)] {
			// The offending value is left out: it may be large, or a secret.
			if d, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				details = append(details, d.Location+": "+d.Message)
			} else if cause != nil {
				details = append(details, cause.Error())
			}
		}
		return statusProblem(status, cmp.Or(strings.Join(details, "; "), message))
	}
}

// logPanic puts a panic in the server's log, and not in echo's own.
func (r *router) logPanic(c echo.Context, err error, stack []byte) error {
	r.log.Error("a request panicked", "route", c.Path(), "error", err, "stack", string(stack))
	return err
}

// writeError answers for a request that reached no operation.
func (r *router) writeError(err error, c echo.Context) {
	if c.Response().Committed {
		return
	}
	var p *problem
	if httpErr, ok := errors.AsType[*echo.HTTPError](err); ok {
		p = statusProblem(httpErr.Code, "there is no such route; see "+documentPath)
	} else {
		p = r.problem(c.Request().Context(), c.Path(), err)
	}
	for name, values := range p.GetHeaders() {
		c.Response().Header()[name] = values
	}
	body, _ := json.Marshal(p) // it holds only text and numbers
	_ = c.Blob(p.Status, problemType, body)
}
