// Package typed reads times, lengths of time and places as people type or paste
// them, so that the command line, the API and the console take the same.
package typed

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Time reads a time as people and their logs give it. It takes no zone
// by its letters but UTC, since those are ambiguous, and no date like 01/02.
// Without a zone it is in that of now, and a date alone is its start.
func Time(text string, now time.Time) (time.Time, error) {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 1e9 && seconds < 1e10 {
		return time.UnixMilli(int64(seconds * 1000)), nil
	}
	if text == "now" {
		return now, nil
	}
	if midnight, ok := Day(text, now); ok {
		return midnight, nil
	}
	return clockTime(text, now)
}

// Day returns the start of a day, if the text is a date and at most a zone.
func Day(text string, now time.Time) (midnight time.Time, ok bool) {
	date, zone, _ := strings.Cut(text, " ")
	midnight, err := clockTime(date+"T00:00 "+zone, now)
	return midnight, err == nil
}

func clockTime(text string, now time.Time) (time.Time, error) {
	spelled := strings.NewReplacer(" UTC", "Z", "UTC", "Z", " GMT", "Z", " Z", "Z", " +", "+", " -", "-").Replace(strings.ToUpper(strings.Trim(text, "[] ")))
	for _, date := range []string{"2006-01-02T", "2006-01-02 ", "02/Jan/2006:", ""} {
		for _, clock := range []string{"15:04:05", "15:04"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
				t, err := time.ParseInLocation(date+clock+zone, spelled, now.Location())
				if err != nil {
					continue
				}
				if date == "" {
					year, month, day := now.In(t.Location()).Date()
					if t = time.Date(year, month, day, t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), t.Location()); t.After(now.Add(5 * time.Minute)) {
						t = t.AddDate(0, 0, -1)
					}
				}
				return t, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.80q is not a time such as 14:07, 2027-01-12 14:07:31 or 2027-01-12T14:07:31+01:00", text)
}

var daysForm = regexp.MustCompile(`^(\d{1,4}(?:\.\d+)?)d(\d.*)?$`)

// Duration reads Go's form, with days and spaces too: 90s, 1h 30m or 7d.
func Duration(text string) (time.Duration, error) {
	plain := strings.ReplaceAll(text, " ", "")
	if m := daysForm.FindStringSubmatch(plain); m != nil {
		days, _ := strconv.ParseFloat(m[1], 64) // the form admits only a number
		plain = strconv.FormatFloat(24*days, 'f', -1, 64) + "h" + m[2]
	}
	d, err := time.ParseDuration(plain)
	if err != nil {
		return 0, fmt.Errorf("%.80q is not a duration such as 90s, 30m, 8h or 7d", text)
	}
	return d, nil
}

// Place takes the port off HOST:PORT, and the host and port out of a URL. It returns any other text as it is.
// The port that is given beside it, if any, has to agree.
func Place(text string, port int) (string, int, error) {
	if u, err := url.Parse(text); err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" {
		text = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
	}
	host, digits, _ := net.SplitHostPort(text)
	own, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return text, port, nil //nolint:nilerr // it has no port
	}
	if port = cmp.Or(port, int(own)); port != int(own) {
		return "", 0, fmt.Errorf("%s and %d are two ports; give one", text, port)
	}
	return host, port, nil
}
