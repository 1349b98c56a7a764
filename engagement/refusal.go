package engagement

import (
	"errors"
	"fmt"

	"engage/scope"
)

// A Code names a kind of refusal. Programs may rely on it.
type Code string

// The codes of refusals.
const (
	CodeInvalid         Code = "invalid"
	CodeUnauthenticated Code = "unauthenticated"
	CodeForbidden       Code = "forbidden"
	CodeNotFound        Code = "not_found"
	CodeFileDenied      Code = "file_denied"
	CodeNotAFile        Code = "not_a_file"
	CodeExists          Code = "exists"
	CodeConflict        Code = "conflict"
	CodeTooLarge        Code = "too_large"
	CodeBusy            Code = "busy"
	CodeRateLimited     Code = "rate_limited"
	CodeScopeRefused    Code = "scope_refused"
	CodePolicy          Code = "policy"
	CodeBudget          Code = "budget"
	CodePaused          Code = "paused"
	CodeStopped         Code = "stopped"
	CodeClosed          Code = "closed"
	CodeOutsideWindow   Code = "outside_window"
	CodeNeedsApproval   Code = "needs_approval"
	CodeNoWorker        Code = "no_worker"
	CodeUnavailable     Code = "unavailable"
	CodeInternal        Code = "internal"
)

// A Refusal is an error that is meant for the caller. Any other error of the
// server is logged, and the caller is told only that it happened.
type Refusal struct {
	Code   Code   `json:"code"`
	Detail string `json:"detail"`
	// RetryAfterSeconds is zero if waiting will not help.
	RetryAfterSeconds int             `json:"retry_after_seconds,omitempty" doc:"When to try again. Absent if waiting will not help."`
	Problems          []scope.Problem `json:"problems,omitempty" doc:"What is wrong with a scope, by line."`
	Field             string          `json:"field,omitempty" doc:"The field of the request by which the caller can mend it, if there is one."`
	Approval          string          `json:"approval,omitempty" doc:"The ID of the approval that is awaited."`
}

func (r *Refusal) Error() string { return r.Detail }

// Refuse returns a refusal that waiting will not mend.
func Refuse(code Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// About names the request's field that can mend the refusal. Its words name no flag, since models
// and browsers read them too: each client says what it calls the field.
func (r *Refusal) About(field string) *Refusal {
	r.Field = field
	return r
}

// CodeOf returns the code of the refusal in err's chain, or "" if there is none.
func CodeOf(err error) Code {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r.Code
	}
	return ""
}
