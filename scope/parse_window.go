package scope

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const (
	maxBlackouts = 1000
	maxHours     = 50
)

func (p *parser) window(n *yaml.Node) {
	w := &p.scope.Window
	f := p.fields(n, "window")
	if zone := f["timezone"]; zone != nil {
		p.timezone(zone)
	}
	w.Start, w.End = p.instant(f["start"], "start", false), p.instant(f["end"], "end", true)
	if !w.Start.IsZero() && !w.End.IsZero() && !w.End.After(w.Start) {
		p.refuse(f["end"], "the window ends before it starts", "check start and end")
	}
	if f["end"] == nil {
		p.notice(p.scope.Line("window"), "the window has no end, so it closes 7 days after it opens", "add window.end")
	}
	if hours := f["hours"]; hours != nil {
		p.needZone(hours)
		for _, item := range p.filledList(hours, "hours", maxHours) {
			p.hours(item)
		}
	}
	for _, item := range p.list(f["blackouts"], "blackouts", maxBlackouts) {
		b := p.fields(item, "blackout")
		if p.require(item, b, "a blackout", "start", "end") {
			period := Period{p.instant(b["start"], "start", false), p.instant(b["end"], "end", true)}
			if !period.Start.IsZero() && !period.End.IsZero() && !period.End.After(period.Start) {
				p.refuse(item, "a blackout in the window ends before it starts", "check start and end")
			}
			w.Blackouts = append(w.Blackouts, period)
		}
	}
	if p.readAsUTC {
		p.notice(p.scope.Line("window"), "the window has no timezone, so its days are those of UTC", "add window.timezone")
	}
}

func (p *parser) timezone(n *yaml.Node) {
	name := p.text(n, "timezone", 64)
	zone, err := time.LoadLocation(name)
	// EST is not New York in summer, and Local is another zone on each worker.
	if err != nil || !strings.Contains(name, "/") && name != "UTC" && name != "GMT" {
		p.refuse(n, quote(name)+" is not a timezone for a window", "write UTC, or a place such as Europe/Berlin or America/New_York")
		return
	}
	p.scope.Window.Timezone, p.scope.Window.zone = name, zone
}

// needZone refuses a time of day that could be anywhere's.
func (p *parser) needZone(n *yaml.Node) {
	if p.scope.Line("window.timezone") == 0 {
		p.refuse(n, "the window has a time of day but no timezone", "add window.timezone, such as Europe/Berlin or UTC")
	}
}

// instant reads a date or a time. As an end, a date means through that day.
func (p *parser) instant(n *yaml.Node, key string, isEnd bool) time.Time {
	if n == nil {
		return time.Time{}
	}
	written := p.text(n, key, 64)
	text := strings.Replace(dashes.Replace(written), "T", " ", 1)
	zone := p.scope.Window.zone
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime, "2006-01-02 15:04Z07:00", "2006-01-02 15:04:05Z07:00"} {
		t, err := time.Parse(layout, text)
		switch {
		case err != nil || t.Year() < 2000 || t.Year() > 2199:
			continue
		case strings.HasSuffix(layout, "Z07:00"):
			return t.In(zone)
		case layout == time.DateOnly:
			p.readAsUTC = p.scope.Line("window.timezone") == 0
			if isEnd {
				t = t.AddDate(0, 0, 1)
			}
			return startOfDay(t, zone)
		}
		p.needZone(n)
		switch found := readings(t, zone); len(found) {
		case 1:
			return found[0]
		case 0:
			p.refuse(n, "the window's "+quote(written)+" does not exist in "+zone.String()+": the clocks skip it", "choose a time before or after the change")
		default:
			p.refuse(n, "the window's "+quote(written)+" comes twice in "+zone.String(), "write "+found[0].Format(time.RFC3339)+" or "+found[1].Format(time.RFC3339))
		}
		return time.Time{}
	}
	p.refuse(n, "the window's "+quote(written)+" is not a date from 2000 to 2199", "write it as in 2027-01-11 or 2027-01-11 08:00")
	return time.Time{}
}

// readings returns, in order, the instants at which the zone's clocks show the
// same as wall does in UTC.
func readings(wall time.Time, zone *time.Location) []time.Time {
	var found []time.Time
	for _, near := range []time.Duration{-day, day} {
		_, offset := wall.Add(near).In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := t.Zone(); actual == offset && !slices.ContainsFunc(found, t.Equal) {
			found = append(found, t)
		}
	}
	return found
}

// startOfDay copes with zones whose clocks change at midnight.
func startOfDay(date time.Time, zone *time.Location) time.Time {
	if found := readings(date, zone); len(found) > 0 {
		return found[0]
	}
	_, change := date.Add(-day).In(zone).ZoneBounds()
	return change
}

var hoursForm = regexp.MustCompile(`^([A-Za-z,\s-]*?)\s*(\d\d?):([0-5]\d)\s*-\s*(\d\d?):([0-5]\d)$`)

func (p *parser) hours(n *yaml.Node) {
	text := strings.Join(strings.Fields(dashes.Replace(p.text(n, "hours", 200))), " ")
	spans := parseHours(text)
	if spans == nil {
		p.refuse(n, "the window's hours "+quote(text)+" cannot be read", `write them as in "Mon-Fri 08:00-18:00", "Sat,Sun 00:00-24:00" or "22:00-06:00"`)
		return
	}
	if spans[0].start%day+spans[0].length > day {
		p.notice(n.Line, "the hours "+quote(text)+" run past midnight, into the next day", "")
	}
	w := &p.scope.Window
	w.Hours, w.hours = append(w.Hours, text), append(w.hours, spans...)
}

// parseHours reads "Mon-Fri 08:00-18:00", or returns nil. Hours that pass
// midnight belong to the day on which they begin.
func parseHours(text string) []weekSpan {
	m := hoursForm.FindStringSubmatch(text)
	if m == nil {
		return nil
	}
	clock := func(h, m string) time.Duration {
		hour, _ := strconv.Atoi(h) // the form admits only digits
		minute, _ := strconv.Atoi(m)
		return time.Duration(hour*60+minute) * time.Minute
	}
	from, to := clock(m[2], m[3]), clock(m[4], m[5])
	days, ok := parseDays(m[1])
	if !ok || from >= day || to > day || from == to {
		return nil
	}
	if to < from {
		to += day
	}
	var spans []weekSpan
	for _, d := range days {
		spans = append(spans, weekSpan{time.Duration(d)*day + from, to - from})
	}
	return spans
}

func parseDays(text string) ([]time.Weekday, bool) {
	if text == "" {
		text = "Sun-Sat"
	}
	var days []time.Weekday
	for item := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(item, "-")
		if !isRange {
			last = first
		}
		from, okFrom := parseDay(first)
		to, okTo := parseDay(last)
		if !okFrom || !okTo {
			return nil, false
		}
		for ; from != to; from = (from + 1) % 7 {
			days = append(days, from)
		}
		days = append(days, to)
	}
	slices.Sort(days)
	return slices.Compact(days), true
}

func parseDay(text string) (time.Weekday, bool) {
	text = strings.ToLower(trim(text))
	for d := time.Sunday; d <= time.Saturday; d++ {
		if len(text) >= 3 && strings.HasPrefix(strings.ToLower(d.String()), text) {
			return d, true
		}
	}
	return 0, false
}
