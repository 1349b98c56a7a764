package api

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"engage/engagement"
)

type purgeRequest struct {
	Reason string `json:"reason,omitempty" maxLength:"2000" doc:"Why. This is kept, so it should say nothing of the client."`
}

func (r *router) evidence() {
	s := r.server
	answer(r, route{pattern: "GET /evidence/key", id: "get-evidence-key", summary: "Get the public key that checks checkpoints and bundles"},
		func(context.Context, engagement.Actor, *struct{}) (engagement.EvidenceKey, error) {
			return s.EvidenceKey(), nil
		})
	answer(r, route{pattern: "GET /engagements/{name}/evidence/checkpoint", id: "get-checkpoint", summary: "Get a signed checkpoint of the log as it is now"}, byName(s.Checkpoint))
	download(r, route{pattern: "GET /engagements/{name}/evidence/bundle", id: "export-evidence", summary: "Download all the evidence so far, for checking offline"}, "application/gzip", byName(s.Bundle))
	answer(r, route{pattern: "GET /engagements/{name}/timeline", id: "get-timeline", summary: "Count packets by verdict over time"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name string `path:"name" maxLength:"200"`
			engagement.TimelineRequest
		}) (engagement.Timeline, error) {
			if err := checkTimes(in.Since, in.Until); err != nil {
				return engagement.Timeline{}, err
			}
			return s.Timeline(ctx, a, in.Name, in.TimelineRequest)
		})
	answer(r, route{pattern: "GET /who", id: "who", summary: "Say which runs sent to or from an address at about some time"},
		func(ctx context.Context, a engagement.Actor, in *whoQuery) (engagement.WhoAnswer, error) {
			req, err := engagement.ParseWho(in.At, in.Address, in.Port, in.Within, time.Now().UTC())
			if err != nil {
				return engagement.WhoAnswer{}, err
			}
			if err := checkTimes(req.At); err != nil {
				return engagement.WhoAnswer{}, err
			}
			return s.Who(ctx, a, req)
		})
	asking := route{pattern: "POST /who", id: "who-log", summary: "Say which run was behind each line of an access or firewall log of at most 64 MiB"}
	answer(r, asking, func(ctx context.Context, a engagement.Actor, in *logUpload) (engagement.WhoLogAnswer, error) {
		return s.WhoLog(ctx, a, in.WhoLogRequest, in.body)
	})
	r.huma.OpenAPI().Paths[asking.operation().Path].Post.RequestBody = &huma.RequestBody{Content: content(binaryType)}
	answer(r, route{pattern: "POST /engagements/{name}/purge", id: "purge", summary: "Close an engagement and erase its data, for good"},
		func(ctx context.Context, a engagement.Actor, in *namedWith[*purgeRequest]) (engagement.Purge, error) {
			return s.Purge(ctx, a, in.Name, cmp.Or(in.Body, &purgeRequest{}).Reason)
		})
}

// checkTimes refuses a time so near the ends of the calendar that an answer
// about it could hold a year that JSON cannot.
func checkTimes(times ...time.Time) error {
	for _, t := range times {
		if t.Year() < 1 || t.Year() > 9998 {
			return engagement.Refuse(engagement.CodeInvalid, "%s is not in the years 1 to 9998", t.Format(time.RFC3339))
		}
	}
	return nil
}

type whoQuery struct {
	At      string  `query:"at" required:"true" maxLength:"64" doc:"RFC 3339, Unix seconds, a web log's time, or a date for that whole day. Without a zone it is UTC."`
	Within  float64 `query:"within" minimum:"0" maximum:"86400" doc:"How many seconds to either side; 60 by default."`
	Address string  `query:"address" required:"true" maxLength:"2000" doc:"An address, ADDRESS:PORT or a prefix at either end: the target's, or the one that it saw. Or a target's name or URL."`
	Port    int     `query:"port" minimum:"0" maximum:"65535" doc:"A port at either end."`
}

// A logUpload holds the request's body unread.
type logUpload struct {
	engagement.WhoLogRequest
	body io.Reader
}

func (u *logUpload) Resolve(c huma.Context) []error {
	u.body = c.BodyReader()
	return nil
}
