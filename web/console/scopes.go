package console

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"engage/engagement"
	"engage/internal/textfile"
	"engage/scope"
)

// starter is refused as it stands, so that nobody starts it by accident.
const starter = `version: 1
name:
authorization:
  client:
  reference:    # the contract or the letter that permits the test
targets:        # addresses, ranges and names
  # - 203.0.113.0/24
  # - {host: app.example.com, ports: [443]}
exclude:        # always wins
  # - 203.0.113.9
plan:           # without one, nothing is sent until you start a run
  - discover
  - nmap: {services: true}
  - checks
`

// seal names what a person has reviewed: a text, against a revision.
func seal(source string, against int) string {
	return fmt.Sprintf("%d-%x", against, sha256.Sum256([]byte(source)))
}

// editor shows a text that was written from a revision, or from none.
func editor(source string, against int) view {
	return view{"Source": source, "Against": against, "Still": true}
}

// against returns the revision that the editor was opened with, however often it has been reviewed since.
func (r *request) against() int { return r.number("against", math.MaxInt32) }

// newScopePage starts from nothing, or from the scope of the engagement that the new one follows.
func newScopePage(r *request) (view, error) {
	earlier := r.text("follows")
	if err := r.need(engagement.Operator); err != nil || earlier == "" {
		return editor(starter, 0), err
	}
	file, err := r.server.ScopeFile(r.ctx, r.actor, earlier, 0)
	if err != nil {
		return nil, err
	}
	source, err := scope.FollowOn([]byte(file.Scope), scope.Sequel{Name: earlier + "-retest"})
	return editor(string(source), 0), err
}

func amendPage(r *request) (view, error) {
	if err := r.need(engagement.Operator); err != nil {
		return nil, err
	}
	file, err := r.server.ScopeFile(r.ctx, r.actor, r.name(), 0)
	text, _ := textfile.Decode([]byte(file.Scope)) // it was admitted
	return editor(text, file.Number), err
}

// source returns the editor's text with the line ends that the editor showed.
func (r *request) source() string { return lineEnds.Replace(r.FormValue("scope")) }

// reviewPage is the editor again, with what the server makes of its text.
func reviewPage(r *request) (view, error) {
	if err := r.need(engagement.Operator); err != nil {
		return nil, err
	}
	file, err := r.upload()
	if err != nil {
		return nil, err
	}
	req := engagement.ReviewRequest{Scope: r.source(), Engagement: r.name(), Destination: r.text("destination")}
	if file != nil {
		text, _ := textfile.Decode(file) // Parse names the cause
		_, err := scope.Parse(file)
		if problems, refused := errors.AsType[scope.Problems](err); refused && (len(file) > scope.MaxBytes || text == "") {
			v := editor(req.Scope, r.against()) // what was typed stays
			v["Unreadable"] = problems[0].Message()
			return v, nil
		}
		req.Scope = text
	}

	v := editor(req.Scope, r.against())
	if _, err := scope.ParseDest(req.Destination); err != nil && req.Destination != "" {
		v["Problem"], req.Destination = err.Error(), ""
	}
	review, err := r.server.ReviewScope(r.ctx, r.actor, req)
	v["Review"], v["Seal"], v["Destination"], v["Reason"] = review, seal(req.Scope, r.against()), r.text("destination"), r.text("reason")
	if err == nil && r.against() > 0 {
		v["Outdated"], err = r.amendedSince(r.against())
	}
	return v, err
}

// amendedSince compares files, since a grant or a shut host makes a revision too.
func (r *request) amendedSince(revision int) (bool, error) {
	then, err := r.server.ScopeFile(r.ctx, r.actor, r.name(), revision)
	if err != nil {
		return false, err
	}
	now, err := r.server.ScopeFile(r.ctx, r.actor, r.name(), 0)
	return now.SHA256 != then.SHA256, err
}

// reviewed returns the form's scope, if it is the one whose review was on the screen.
func (r *request) reviewed() (engagement.ScopeFile, error) {
	file := engagement.ScopeFile{Scope: r.source(), Reason: r.text("reason"), Against: r.against()}
	if err := r.need(engagement.Operator); err != nil {
		return file, err
	}
	if r.text("seal") != seal(file.Scope, file.Against) {
		return file, engagement.Refuse(engagement.CodeConflict, "the scope has changed since this review, and nothing was done; check it again")
	}
	return file, nil
}

func start(r *request) (outcome, error) {
	file, err := r.reviewed()
	if err != nil {
		return outcome{}, err
	}
	opening, err := r.server.Start(r.ctx, r.actor, file)
	return opened(opening.Engagement.Name+" is open", opening), err
}

func amend(r *request) (outcome, error) {
	if err := r.enter(r.name()); err != nil {
		return outcome{}, err
	}
	file, err := r.reviewed()
	if err != nil {
		return outcome{}, err
	}
	change, err := r.server.Amend(r.ctx, r.actor, r.name(), file)
	out := confirmations(fmt.Sprintf("Revision %d is in force", change.Engagement.Revision), change)
	out.To = pathOf(r.name()) + "/scope"
	return out, err
}

func (r *request) revision() (engagement.RevisedScope, error) {
	number := r.number("revision", math.MaxInt32)
	if r.problem != nil {
		return engagement.RevisedScope{}, r.problem
	}
	return r.server.ScopeFile(r.ctx, r.actor, r.name(), number)
}

func scopePage(r *request) (view, error) {
	file, err := r.revision()
	if err != nil {
		return nil, err
	}
	file.Scope, _ = textfile.Decode([]byte(file.Scope)) // it was admitted
	v := view{"File": file}
	if v["Review"], err = r.server.ReviewRevision(r.ctx, r.actor, r.name(), file.Number); err != nil {
		return nil, err
	}
	if v["Revisions"], err = r.server.Revisions(r.ctx, r.actor, r.name(), r.newest()); err != nil {
		return nil, err
	}
	if !r.flag("destination") {
		return v, nil
	}
	return r.filtered(v, func() error {
		decision, err := r.server.Explain(r.ctx, r.actor, r.name(), r.text("destination"))
		if err == nil {
			v["Decision"] = decision
		}
		return err
	})
}

func scopeFile(r *request) (string, io.Reader, error) {
	file, err := r.revision()
	return fmt.Sprintf("%s-%d.yaml", r.name(), file.Number), strings.NewReader(file.Scope), err
}
