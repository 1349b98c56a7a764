// Package times has what package time lacks for comparing moments.
package times

import "time"

// A Period includes both of its ends.
type Period struct{ Since, Until time.Time }

// Earlier returns the earlier of two times.
func Earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
