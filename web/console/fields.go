package console

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"engage/engagement"
	"engage/internal/prose"
	"engage/internal/typed"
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
	if !r.flag(key) {
		return 0
	}
	d, err := typed.Duration(r.text(key))
	if err != nil || d <= 0 || d > 366*24*time.Hour {
		r.misread(key, "a time of up to a year, such as 90s, 30m, 8h or 7d")
		return 0
	}
	return d.Seconds()
}

// moment reads a time, in UTC unless it gives an offset.
func (r *request) moment(key string) time.Time {
	t, err := typed.Time(r.text(key), time.Now().UTC())
	if err != nil && r.flag(key) {
		r.misread(key, "a time such as 2027-01-11 14:03:20 (UTC) or 2027-01-11T15:03:20+01:00")
	}
	return t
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

// search narrows a page of a listing to the text that was typed.
func (r *request) search(p engagement.Paging) engagement.TextFilter {
	return engagement.TextFilter{Paging: p, Text: r.text("text")}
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
