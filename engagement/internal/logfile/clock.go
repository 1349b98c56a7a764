package logfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var errNoZone = errors.New("the time has no zone")

// ParseZone reads a zone's name or offset. Letters such as IST are refused, since they name several. None is nil.
func ParseZone(text string) (*time.Location, error) {
	if text == "" {
		return nil, nil
	}
	if zone := offsetZone(text); zone != nil {
		return zone, nil
	}
	zone, err := time.LoadLocation(text)
	if err != nil || !strings.Contains(text, "/") {
		return nil, invalid("%.64q is not a time zone such as UTC, Europe/Berlin or +01:00", text)
	}
	return zone, nil
}

// offsetZone reads UTC or an offset from it, and returns nil for any other text.
func offsetZone(text string) *time.Location {
	offset := strings.TrimPrefix(strings.TrimPrefix(strings.ToUpper(text), "UTC"), "GMT")
	if text != "" && (offset == "" || offset == "Z") {
		return time.UTC
	}
	for _, layout := range []string{"-07:00", "-0700", "-07"} {
		if t, err := time.Parse(layout, offset); err == nil {
			_, seconds := t.Zone()
			return time.FixedZone("", seconds)
		}
	}
	return nil
}

// A clock reads the times of one log.
type clock struct {
	zone *time.Location
	now  time.Time
	// dayFirst is the order in dates such as 01/02/2027.
	dayFirst bool
}

var (
	// timeParts has the date, the hour, minute and second, AM or PM, and what follows.
	timeParts   = regexp.MustCompile(`^(.+?\d|\d\d? \w{3})(?:[T:]|[ ,@]+)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?[ \x{a0}\x{202f}]*([AaPp][Mm]\b)? *(.*)$`)
	numericDate = regexp.MustCompile(`^(\d\d?)([/.-])(\d\d?)[/.-](\d{4}|\d\d)\b`)
	clockStart  = regexp.MustCompile(`^\d\d?:\d\d`)
)

func startsWithClock(text string) bool { return clockStart.MatchString(text) }

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // none is zero
	return n
}

// learnOrder finds out from any one date whether days or months come first in all.
func (c *clock) learnOrder(lines []line) error {
	var unsure *line
	for i := range lines {
		switch m := numericDate.FindStringSubmatch(lines[i].time()); {
		case m == nil:
		case m[2] == "." || number(m[1]) > 12:
			c.dayFirst = true
			return nil
		case number(m[3]) > 12:
			return nil
		case unsure == nil && number(m[1]) != number(m[3]):
			unsure = &lines[i]
		}
	}
	if unsure != nil {
		return invalid("line %d: in %.60q either the day or the month could come first, and no other line tells; export the dates as in 2027-01-31", unsure.number, unsure.time())
	}
	return nil
}

// read reads a time, whose zone the log may give apart from it. Fractions of a second are dropped.
func (c *clock) read(text, zoneApart string) (at time.Time, coarse bool, err error) {
	if text == "" {
		return at, false, errors.New("it has no date and time")
	}
	if at, ok := usualTime(text); ok {
		return at.UTC().Truncate(time.Second), false, inRange(at)
	}
	m := timeParts.FindStringSubmatch(strings.Trim(text, "[]"))
	notTime := func() error {
		return fmt.Errorf("%.60q is not a date with a time, such as 2027-01-31 14:07:31", text)
	}
	if m == nil {
		return at, false, notTime()
	}
	date, hour, rest := m[1], number(m[2]), m[6]
	if len(rest) == 4 && number(rest) > 1970 { // as in Tue Jan 12 14:07:31 2027
		date, rest = date+" "+rest, ""
	}
	if m[5] != "" {
		if hour %= 12; strings.EqualFold(m[5], "PM") {
			hour += 12
		}
	}
	day, ok := c.day(date)
	if !ok || hour > 23 || number(m[3]) > 59 || number(m[4]) > 60 {
		return at, false, notTime()
	}
	zone := cmp.Or(offsetZone(cmp.Or(rest, zoneApart)), c.zone)
	if zone == nil {
		return at, false, errNoZone
	}
	at = time.Date(day.Year(), day.Month(), day.Day(), hour, number(m[3]), number(m[4]), 0, zone)
	for _, other := range []time.Time{at.Add(-time.Hour), at.Add(time.Hour)} {
		if other.Hour() == at.Hour() {
			return at, false, fmt.Errorf("%.60q came twice in %s, as the clocks went back; give the offset from UTC as the zone", text, zone)
		}
	}
	return at.UTC(), m[4] == "", inRange(at)
}

func inRange(t time.Time) error {
	if t.Year() < 1970 || t.Year() > 2200 {
		return fmt.Errorf("its time is in the year %d", t.Year())
	}
	return nil
}

// usualTime reads the forms that leave nothing open: a web server's, RFC 3339, and Unix time in any unit.
func usualTime(text string) (time.Time, bool) {
	for _, layout := range []string{"02/Jan/2006:15:04:05 -0700", time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	whole, _, _ := strings.Cut(text, ".")
	if _, err := strconv.ParseUint(whole, 10, 64); err == nil && len(whole) >= 10 && len(whole)%3 == 1 {
		return time.Unix(int64(number(whole[:10])), 0), true
	}
	return time.Time{}, false
}

func (c *clock) day(date string) (time.Time, bool) {
	if m := numericDate.FindStringSubmatch(date); m != nil && m[0] == date {
		month, day, year := m[1], m[3], m[4]
		if c.dayFirst {
			month, day = day, month
		}
		if len(year) == 2 {
			year = "20" + year
		}
		date = year + "-" + month + "-" + day
	}
	date = strings.Join(strings.FieldsFunc(date, func(r rune) bool { return strings.ContainsRune(" ,/-.", r) }), " ")
	for _, layout := range []string{"2006 1 2", "2 Jan 2006", "Jan 2 2006", "Mon Jan 2 2006", "Mon 2 Jan 2006", "January 2 2006", "2 January 2006", "2 Jan 06"} {
		if t, err := time.Parse(layout, date); err == nil {
			return t, true
		}
	}
	// Syslog leaves out the year. In some zone it may be tomorrow already.
	latest := c.now.AddDate(0, 0, 1)
	for year := latest.Year(); year > latest.Year()-5; year-- {
		if t, err := time.Parse("Jan 2 2006", date+" "+strconv.Itoa(year)); err == nil && !t.After(latest) {
			return t, true
		}
	}
	return time.Time{}, false
}
