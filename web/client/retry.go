package client

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"engage/engagement"
	"engage/internal/sleep"
)

// pauses are the waits between the tries of one call.
var pauses = []time.Duration{100 * time.Millisecond, 500 * time.Millisecond, time.Second, 2 * time.Second}

// retry calls try again for a few seconds while the fault may pass by itself.
// Refusals that wait on a person or a worker are the caller's to handle.
func retry[Out any](ctx context.Context, try func() (Out, error)) (Out, error) {
	out, err := try()
	for _, pause := range pauses {
		if !passing(err) {
			break
		}
		if refusal, ok := errors.AsType[*engagement.Refusal](err); ok {
			pause = max(pause, time.Duration(min(refusal.RetryAfterSeconds, 2))*time.Second)
		}
		if sleep.For(ctx, pause) != nil {
			return out, err
		}
		out, err = try()
	}
	return out, err
}

func passing(err error) bool {
	if refusal, ok := errors.AsType[*engagement.Refusal](err); ok {
		return refusal.RetryAfterSeconds > 0 && (refusal.Code == engagement.CodeRateLimited || refusal.Code == engagement.CodeUnavailable)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return false
	}
	_, broken := errors.AsType[*net.OpError](err)
	return broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
