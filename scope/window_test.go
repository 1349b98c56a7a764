package scope

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"
)

var monday = time.Date(2027, 1, 11, 9, 0, 0, 0, time.UTC)

// changes lists, in UTC, when the window opens and closes from the given time on.
func changes(w Window, from time.Time) (out []string) {
	for t := from; ; {
		open, next := w.At(t, from)
		if next.IsZero() {
			return out
		}
		out, t = append(out, fmt.Sprint(map[bool]string{true: "shut ", false: "open "}[open], next.UTC().Format("01-02 15:04"))), next
	}
}

func TestWindow(t *testing.T) {
	for window, want := range map[string][]string{
		"{}":                               {"shut 01-18 09:00"},
		"{start: 2027-02-01}":              {"open 02-01 00:00", "shut 02-08 00:00"},
		"{end: 2027-01-10}":                nil,
		"{end: 2027-01-11T12:00:00+02:00}": {"shut 01-11 10:00"},
		"{timezone: UTC, end: 2027-01-17, hours: Mon-Sun 00:00-24:00}":                {"shut 01-18 00:00"},
		"{timezone: UTC, end: 2027-01-17, hours: [Fri 22:00-06:00, Sat 05:00-07:00]}": {"open 01-15 22:00", "shut 01-16 07:00"},
		"{timezone: Europe/Berlin, start: 2027-01-15, end: 2027-01-18, hours: Mon-Fri 08:00-18:00, blackouts: [{start: 2027-01-15 12:00, end: 2027-01-15 14:00}]}": {
			"open 01-15 07:00", "shut 01-15 11:00", "open 01-15 13:00", "shut 01-15 17:00", "open 01-18 07:00", "shut 01-18 17:00",
		},
		// Clocks go forward at 01:00 UTC on 28 March, and back on 31 October.
		"{timezone: Europe/Berlin, start: 2027-03-27, end: 2027-03-28, hours: 02:30-08:00}": {
			"open 03-27 01:30", "shut 03-27 07:00", "open 03-28 01:00", "shut 03-28 06:00",
		},
		"{timezone: Europe/Berlin, start: 2027-10-31, end: 2027-10-31, hours: 01:00-02:30}": {
			"open 10-30 23:00", "shut 10-31 00:30", "open 10-31 01:00", "shut 10-31 01:30",
		},
		// In Havana, 14 March has no midnight.
		"{timezone: America/Havana, start: 2027-03-14, end: 2027-03-14}": {"open 03-14 05:00", "shut 03-15 04:00"},
	} {
		w := parse(t, "targets: [192.0.2.1]\nwindow: "+window).Window
		same(t, window, changes(w, monday), want)

		var sent Window
		if data, err := json.Marshal(w); err != nil || json.Unmarshal(data, &sent) != nil {
			t.Fatalf("%s does not pass through JSON: %v", window, err)
		}
		same(t, window+" through JSON", changes(sent, monday), want)
	}
}

// Each quarter hour of a year is held to the wall clock, in zones whose changes are awkward.
func TestHoursFollowTheWallClock(t *testing.T) {
	for _, name := range []string{"America/New_York", "Australia/Lord_Howe", "America/Santiago", "Asia/Kathmandu"} {
		w := parse(t, "targets: [192.0.2.1]\nwindow: {start: 2040-01-01, end: 2041-12-31, hours: 'Sat 23:30-02:15', timezone: "+name+"}").Window
		from := time.Date(2040, 2, 1, 0, 0, 0, 0, time.UTC)
		was, due := w.At(from, from)
		for now := from; now.Before(from.AddDate(1, 0, 0)); now = now.Add(15 * time.Minute) {
			clock := now.In(w.zone).Format("Mon 15:04")
			want := clock >= "Sat 23:30" && clock <= "Sat 23:59" || clock >= "Sun 00:00" && clock < "Sun 02:15"
			open, next := w.At(now, from)
			if open != want || (open != was) != now.Equal(due) {
				t.Fatalf("%s at %s: open=%t, want %t; the change was due at %s", name, now.In(w.zone), open, want, due)
			}
			was, due = open, next
		}
	}
}

func TestNarrowedWindow(t *testing.T) {
	wide := parse(t, "targets: [192.0.2.1]\nwindow: {timezone: UTC, end: 2027-01-12, hours: 08:00-18:00}")
	narrow := parse(t, "targets: [192.0.2.1]\nwindow: {timezone: UTC, start: 2027-01-12, end: 2027-03-01, hours: 16:00-20:00}")
	same(t, "changes", changes(wide.Narrow(narrow).Window, monday), []string{"open 01-12 16:00", "shut 01-12 18:00"})
}

func TestWindowToleratesClockSkewAtItsStart(t *testing.T) {
	open, _ := parse(t, "targets: [192.0.2.1]").Window.At(monday, monday.Add(time.Second))
	same(t, "open", open, true)
}
