package console

import (
	"cmp"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"engage/engagement"
)

func whoPage(r *request) (view, error) {
	v := view{"Still": true}
	if !r.flag("address") && !r.flag("at") {
		return v, nil
	}
	port, within := r.number("port", math.MaxUint16), r.seconds("within")
	return r.filtered(v, func() error {
		req, err := engagement.ParseWho(r.text("at"), r.text("address"), port, within, time.Now().UTC())
		if err != nil {
			return err
		}
		answer, err := r.server.Who(r.ctx, r.actor, req)
		if err == nil {
			v["Answer"] = answer
		}
		return err
	})
}

func whoLogPage(*request) (view, error) {
	return view{"Still": true, "Limit": int64(engagement.MaxLogBytes)}, nil
}

// whoLogAnswer takes a form only because a log is too long for a URL. It changes nothing.
func whoLogAnswer(r *request) (view, error) {
	req := engagement.WhoLogRequest{Zone: r.text("zone"), Host: r.text("host"), SeenAs: r.text("seen_as"), WithinSeconds: r.seconds("within")}
	file, err := r.files.next()
	var log io.Reader = file
	switch {
	case err != nil || r.problem != nil:
		return nil, cmp.Or(err, r.problem)
	case (file != nil) == r.flag("lines"):
		return nil, engagement.Refuse(engagement.CodeInvalid, "either paste some lines or choose a file")
	case file == nil:
		log = strings.NewReader(r.text("lines"))
	}
	answer, err := r.server.WhoLog(r.ctx, r.actor, req, log)
	if err != nil {
		return nil, err
	}
	// The lines that need a person come first, and those that were not ours last.
	order := []engagement.WhoResult{engagement.WhoUnknown, engagement.WhoYes, engagement.WhoUnread, engagement.WhoNo}
	slices.SortStableFunc(answer.Lines, func(a, b engagement.LogLine) int {
		return slices.Index(order, a.Answer) - slices.Index(order, b.Answer)
	})
	v, _ := whoLogPage(r)
	answer.Lines, v["More"] = first(answer.Lines, 500, 0)
	v["Answer"] = answer
	return v, nil
}
