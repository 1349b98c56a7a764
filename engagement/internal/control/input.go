package control

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/policies"
	"engage/policies/impact"
)

// An inputEntry is what the log holds of a run's input. People type passwords,
// and a hash of one can be guessed, so the content is sealed.
type inputEntry struct {
	Bytes  int    `json:"bytes"`
	Sealed []byte `json:"sealed"`
}

// SendInput passes input to a running command.
func (s *Control) SendInput(ctx context.Context, a engagement.Actor, id string, in engagement.Input) error {
	r, err := s.db.RunFor(ctx, a, engagement.Agent, id)
	switch {
	case err != nil:
		return err
	// Or an agent could type into an operator's shell, under the operator's name.
	case r.ActorID != a.ID:
		return engagement.Refuse(engagement.CodeForbidden, "only %s, who started %s, can send it input", r.Actor, id)
	case in.Signal != 0 && len(in.Data) > 0:
		return txn.Invalid("send data and a signal apart")
	case len(in.Data) > wire.PartSize:
		return engagement.Refuse(engagement.CodeTooLarge, "send at most %d bytes of input at a time", wire.PartSize)
	case !r.Stdin && r.Terminal == nil && in.Signal == 0:
		return engagement.Refuse(engagement.CodeConflict, "%s was started without standard input", id)
	}
	err = s.db.Poll(ctx, r.VM, time.Minute, func() (bool, error) {
		r, err = s.db.Run(ctx, id)
		return err != nil || r.State == engagement.RunRunning || r.State.Final(), err
	})
	switch {
	case err != nil:
		return err
	case r.State.Final():
		return engagement.Refuse(engagement.CodeConflict, "%s is over", id)
	case r.State != engagement.RunRunning:
		return txn.Later(engagement.Refuse(engagement.CodeBusy, "%s has not started yet", id), time.Second)
	}

	w := work{kind: policies.KindInput, argv: r.Argv, reason: r.Reason, shell: r.Shell}
	if in.Signal != 0 {
		w.entry = &entry{"run.signalled", id, txn.Fields{"signal": in.Signal}}
	}
	if r.Terminal != nil || impact.IsShell(r.Argv) {
		w.judged.Input = strings.ReplaceAll(string(in.Data), "\r", "\n")
	}
	if content := in.Data; len(content) > 0 {
		if r.Terminal == nil { // a pipe may carry gigabytes
			sum := sha256.Sum256(content)
			content = sum[:]
		}
		w.entry = &entry{"run.input", id, inputEntry{len(in.Data), s.vault.Seal("input "+id, content)}}
	}
	if _, err := s.enter(ctx, a, r.VM, w); err != nil {
		return err
	}
	_, err = bus.Call(ctx, s.bus, r.Worker, wire.SendInput, wire.RunInput{Job: wire.Job{VM: r.VM, Run: id}, Input: in})
	return err
}

// SentInput shows an operator what was sent to a run: each key that was typed
// on a terminal, or the hash of each piece that was piped.
func (s *Reader) SentInput(ctx context.Context, a engagement.Actor, id string, p engagement.Paging) (page engagement.Page[engagement.SentInput], err error) {
	r, err := s.db.RunFor(ctx, a, engagement.Operator, id)
	if err != nil {
		return page, err
	}
	events, err := s.db.EventsAbout(ctx, r.EngagementID, "run.input", id, p)
	if err != nil {
		return page, err
	}
	page = engagement.Page[engagement.SentInput]{Items: []engagement.SentInput{}, Next: events.Next}
	for _, e := range events.Items {
		var logged struct {
			inputEntry
			SHA256 string `json:"sha256"` // in the entries of version 0.1.0
		}
		if err := json.Unmarshal(e.Data, &logged); err != nil {
			return page, fmt.Errorf("reading entry %d: %w", e.Number, err)
		}
		sent := engagement.SentInput{At: e.At, Bytes: logged.Bytes, SHA256: logged.SHA256}
		if logged.Sealed != nil {
			if sent.Data, err = s.vault.Unseal("input "+id, logged.Sealed); err != nil {
				return page, err
			}
			if r.Terminal == nil {
				sent.SHA256, sent.Data = hex.EncodeToString(sent.Data), nil
			}
		}
		page.Items = append(page.Items, sent)
	}
	return page, nil
}
