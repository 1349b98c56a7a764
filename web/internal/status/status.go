// Package status gives each refusal its HTTP status, for the API and the console alike.
package status

import (
	"cmp"
	"net/http"

	"engage/engagement"
)

var statuses = map[engagement.Code]int{
	engagement.CodeInvalid:         http.StatusBadRequest,
	engagement.CodeUnauthenticated: http.StatusUnauthorized,
	engagement.CodeForbidden:       http.StatusForbidden,
	engagement.CodeFileDenied:      http.StatusForbidden,
	engagement.CodePolicy:          http.StatusForbidden,
	engagement.CodeNeedsApproval:   http.StatusForbidden,
	engagement.CodeNotFound:        http.StatusNotFound,
	engagement.CodeTooLarge:        http.StatusRequestEntityTooLarge,
	engagement.CodeScopeRefused:    http.StatusUnprocessableEntity,
	engagement.CodeBusy:            http.StatusTooManyRequests,
	engagement.CodeRateLimited:     http.StatusTooManyRequests,
	engagement.CodeBudget:          http.StatusTooManyRequests,
	engagement.CodeInternal:        http.StatusInternalServerError,
	engagement.CodeUnavailable:     http.StatusServiceUnavailable,
}

// Of returns a code's status. One that has none of its own conflicts with the
// state of things.
func Of(code engagement.Code) int { return cmp.Or(statuses[code], http.StatusConflict) }
