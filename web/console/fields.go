package console

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"engage/engagement"
	"engage/internal/prose"
)

// These read a form's fields, or a query's. One that is absent is zero. One
// that cannot be read is zero too, and leaves its reason in r.problem.

func (r *request) text(key string) string {
	return strings.TrimSpace(strings.ReplaceAll(r.FormValue(key), "\r\n", "\n"))
}

func (r *request) flag(key string) bool { return r.text(key) != "" }

// words splits a field at spaces and commas.
func (r *request) words(key string) []string {
	return strings.Fields(strings.ReplaceAll(r.text(key), ",", " "))
}

func (r *request) misread(key, want string) {
	r.problem = cmp.Or[error](r.problem, engagement.Refuse(engagement.CodeInvalid, "%s: %.80q is not %s", key, r.text(key), want))
}

func (r *request) number(key string, most int) int {
	n, err := strconv.Atoi(cmp.Or(r.text(key), "0"))
	if err != nil || n < 0 || n > most {
		r.misread(key, "a whole number up to "+prose.Number(most))
		return 0
	}
	return n
}

// seconds reads a length of time, as in 90s, 1h30m or 7d.
func (r *request) seconds(key string) float64 {
	text, scale := strings.ReplaceAll(r.text(key), " ", ""), 1.0
	if text == "" {
		return 0
	}
	if days, ok := strings.CutSuffix(text, "d"); ok && !strings.ContainsAny(days, "hms") {
		text, scale = days+"h", 24
	}
	d, err := time.ParseDuration(text)
	if seconds := d.Seconds() * scale; err == nil && seconds > 0 && seconds <= 366*24*3600 {
		return seconds
	}
	r.misread(key, "a time of up to a year, such as 90s, 30m, 8h or 7d")
	return 0
}

// timeLayouts are those in which logs and people write a moment.
var timeLayouts = []string{"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05 Z0700",
	"2006-01-02 15:04Z07:00", time.DateTime, "2006-01-02 15:04", time.DateOnly}

// moment reads a date and a time, in UTC unless it gives an offset.
func (r *request) moment(key string) time.Time {
	text := strings.Replace(strings.TrimSuffix(r.text(key), " UTC"), "T", " ", 1)
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t
		}
	}
	if text != "" {
		r.misread(key, "a time such as 2027-01-11 14:03:20 (UTC) or 2027-01-11T15:03:20+01:00")
	}
	return time.Time{}
}

const pageSize = 50

// paging chooses a page of a listing that starts with its oldest item.
func (r *request) paging() engagement.Paging {
	return engagement.Paging{Cursor: r.text("cursor"), Limit: pageSize}
}

// newest chooses a page of a listing that starts with its newest item.
func (r *request) newest() engagement.Paging {
	return engagement.Paging{Cursor: r.text("cursor"), Limit: pageSize, Newest: true}
}

// filtered is for a page whose query a person has typed. What is wrong with
// that is shown beside it, and not on a page that would lose it.
func (r *request) filtered(v view, load func() error) (view, error) {
	err := r.problem
	if err == nil {
		err = load()
	}
	if engagement.CodeOf(err) == engagement.CodeInvalid {
		v["Problem"], err = err.Error(), nil
	}
	return v, err
}
