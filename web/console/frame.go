package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"engage/engagement"
)

// A frame is what every page shows around its own content.
type frame struct {
	Actor engagement.Actor
	CSRF  string
	// Status is nil on a page that belongs to no engagement, and Base is then empty.
	Status *engagement.Status
	Base   string
	Cursor int64
	// Waiting holds the approvals that wait for an answer, in every engagement.
	Waiting []engagement.Approval
	// Stoppable holds what a page that belongs to no engagement offers to stop.
	Stoppable []engagement.Engagement
	// Source is the URL from which the script refreshes the page. If Still is
	// set, it leaves the content alone.
	Source string
	Still  bool

	role  engagement.Role
	query url.Values
}

// enter makes the page one of an engagement's, unless the name is empty.
func (r *request) enter(name string) error {
	if name == "" {
		return nil
	}
	last, err := r.server.Events(r.ctx, r.actor, name, engagement.EventFilter{Paging: engagement.Paging{Limit: 1, Newest: true}, Traffic: true}, 0)
	if err != nil {
		return err
	}
	for _, event := range last.Items {
		r.cursor = event.Number
	}
	status, err := r.server.Status(r.ctx, r.actor, name)
	if err == nil {
		r.status = &status
	}
	return err
}

func (r *request) frame() (*frame, error) {
	f := &frame{Actor: r.actor, Status: r.status, Cursor: r.cursor, Source: localPath(r.Request().URL.RequestURI()), role: r.role(), query: r.QueryParams()}
	if r.actor.ID == "" {
		return f, nil
	}
	f.CSRF = r.csrfToken()
	if r.status != nil {
		f.Base = pathOf(r.status.Name)
	}
	if r.Request().Method != http.MethodGet {
		f.hold()
	}
	many := engagement.Paging{Limit: 1000, Newest: true}
	approvals, err := r.server.Approvals(r.ctx, r.actor, "", engagement.ApprovalFilter{Paging: many})
	f.Waiting = slices.DeleteFunc(approvals.Items, func(a engagement.Approval) bool { return a.State != engagement.ApprovalPending })
	if err != nil || r.status != nil {
		return f, err
	}
	engagements, err := r.server.Engagements(r.ctx, r.actor, many)
	f.Stoppable = slices.DeleteFunc(engagements.Items, func(e engagement.Engagement) bool {
		return e.State != engagement.Open && e.State != engagement.Paused || !r.actor.RoleIn(e.ID).Covers(engagement.Agent)
	})
	return f, err
}

// hold keeps the page's content as it is, while its frame stays up to date.
func (f *frame) hold() { f.Source, f.Still = cmp.Or(f.Base, "/account"), true }

// Can reports whether the actor has a role in the page's engagement, or else on the server.
func (f *frame) Can(role engagement.Role) bool { return f.role.Covers(role) }

// CanSend reports whether the actor could start something in the engagement now.
func (f *frame) CanSend() bool {
	return f.Status != nil && f.Status.State == engagement.Open && f.Can(engagement.Agent)
}

// WaitingIn returns the approvals that wait in one engagement.
func (f *frame) WaitingIn(name string) []engagement.Approval {
	return slices.DeleteFunc(slices.Clone(f.Waiting), func(a engagement.Approval) bool { return a.Engagement != name })
}

// Query returns a parameter of the page's URL.
func (f *frame) Query(key string) string { return f.query.Get(key) }

// Filtered reports whether the URL narrows the page's listing, which "all" does not.
func (f *frame) Filtered() bool { return f.With("all", "") != "?" }

// With returns a link to the first page of this listing, with some parameters
// changed. It takes each key followed by its value, which is empty to remove it.
func (f *frame) With(pairs ...string) string {
	query := url.Values{}
	for key := range f.query {
		if value := f.query.Get(key); key != "cursor" && value != "" {
			query.Set(key, value)
		}
	}
	for pair := range slices.Chunk(pairs, 2) {
		if query.Set(pair[0], pair[1]); pair[1] == "" {
			query.Del(pair[0])
		}
	}
	return "?" + query.Encode()
}

// changeWait is also how stale a page's countdowns can be.
const changeWait = 5 * time.Second

// awaitChange answers once an engagement's log has grown, or after a while.
func awaitChange(r *request) error {
	after, _ := strconv.ParseInt(r.text("after"), 10, 64) // without one, it answers at once
	filter := engagement.EventFilter{Paging: engagement.Paging{Cursor: strconv.FormatInt(after, 10), Limit: 1}, Traffic: true}
	if _, err := r.server.Events(r.ctx, r.actor, r.name(), filter, changeWait); err != nil {
		return err
	}
	return r.NoContent(http.StatusNoContent)
}
