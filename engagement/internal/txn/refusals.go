package txn

import (
	"cmp"
	"errors"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/scope"
)

// ForCaller turns the store's complaint about a caller's value into a refusal.
func ForCaller(err error) error {
	if errors.Is(err, pg.ErrBadValue) {
		return engagement.Refuse(engagement.CodeInvalid, "%v", err)
	}
	return err
}

// Later returns a refusal that says when to try again.
func Later(r *engagement.Refusal, wait time.Duration) *engagement.Refusal {
	r.RetryAfterSeconds = int(wait/time.Second) + 1
	return r
}

// Invalid refuses a request that could never be right.
func Invalid(format string, args ...any) error {
	return engagement.Refuse(engagement.CodeInvalid, format, args...)
}

// Usable refuses a VM that takes no more commands.
func Usable(v *store.VM) error {
	switch {
	case !v.Kept:
		return engagement.Refuse(engagement.CodeConflict, "%s belongs to a single run; create a VM that stays", v.ID)
	case v.State.Final() || v.Ending != "":
		return engagement.Refuse(engagement.CodeConflict, "%s has ended: %s", v.ID, cmp.Or(v.StateReason, v.Ending))
	}
	return nil
}

// Running refuses a VM whose guest cannot be reached now.
func Running(v *store.VM) error {
	if err := Usable(v); err != nil || v.State == engagement.VMRunning {
		return err
	}
	return Later(engagement.Refuse(engagement.CodeBusy, "%s has not started yet", v.ID), time.Second)
}

// NotOpen is the refusal of work by an engagement that is not open.
func NotOpen(e *store.Engagement) error {
	why := ""
	if e.StateReason != "" {
		why = " (" + e.StateReason + ")"
	}
	if e.State.Final() {
		return engagement.Refuse(engagement.CodeClosed, "%s is %s, which is final", e.Name, e.State)
	}
	code := engagement.CodePaused
	if e.State == engagement.Stopped {
		code = engagement.CodeStopped
	}
	return Later(engagement.Refuse(code, "%s is %s%s; an operator can resume it", e.Name, e.State, why), 59*time.Second)
}

// ParseScope reads a caller's scope file.
func ParseScope(source string) (*scope.Scope, error) {
	sc, err := scope.Parse([]byte(source))
	return sc, ScopeRefusal(err)
}

// ScopeRefusal turns a scope's problems into a refusal that keeps their lines.
func ScopeRefusal(err error) error {
	if problems, ok := errors.AsType[scope.Problems](err); ok {
		return &engagement.Refusal{Code: engagement.CodeScopeRefused, Detail: "the scope is refused:\n" + problems.Error(), Problems: problems}
	}
	return err
}
