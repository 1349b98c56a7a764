package writeups

import (
	"context"
	"fmt"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/control"
	"engage/engagement/internal/results"
	"engage/engagement/internal/txn"
	"engage/findings"
)

// maxAgentsFiles is small, since no budget bounds what checks store.
const maxAgentsFiles = 64 << 10

// SetCheck gives a finding the check that a retest runs for it. Nothing is sent.
func (s *Writeups) SetCheck(ctx context.Context, a engagement.Actor, id string, req engagement.CheckRequest) (d engagement.FindingDetail, err error) {
	err = s.change(ctx, a, id, func(st *step) error {
		check := req.Recheck
		if err := check.Validate(); err != nil {
			return txn.Invalid("%v", err)
		}
		command := engagement.ExecRequest{Command: engagement.Command{Argv: check.Argv, Secrets: check.Secrets}, Files: req.Upload, Reason: check.Present.Output + "\n" + check.Gone.Output}
		if err := control.CheckCommand(ctx, s.control, st.tx, command); err != nil {
			return err
		}
		if check.Files, err = storeFiles(ctx, st.tx, req.Upload); err != nil {
			return err
		}
		return st.setCheck(ctx, &check)
	})
	if err != nil {
		return d, err
	}
	return s.results.Finding(ctx, a, id)
}

func storeFiles(ctx context.Context, tx *txn.Tx, upload []engagement.File) (files []findings.RecheckFile, err error) {
	size := 0
	for _, f := range upload {
		if size += len(f.Data); size > maxAgentsFiles && !results.ByPerson(tx) {
			return nil, engagement.Refuse(engagement.CodeTooLarge, "the files of an agent's check hold at most %d KiB", maxAgentsFiles>>10)
		}
		blob, err := tx.AddBlob(ctx, tx.Engagement.ID, f.Data)
		if err != nil {
			return nil, fmt.Errorf("storing %s: %w", f.Path, err)
		}
		files = append(files, findings.RecheckFile{Path: f.Path, Executable: f.Executable, Size: blob.Size, SHA256: blob.SHA256})
	}
	return files, nil
}

// RemoveCheck takes a person's check off a finding. engage's own, if it has one, then holds again.
func (s *Writeups) RemoveCheck(ctx context.Context, a engagement.Actor, id string) (d engagement.FindingDetail, err error) {
	if err := s.change(ctx, a, id, func(st *step) error { return st.setCheck(ctx, nil) }); err != nil {
		return d, err
	}
	return s.results.Finding(ctx, a, id)
}

func (st *step) setCheck(ctx context.Context, check *findings.Recheck) error {
	if before, after := spell(st.finding.Recheck), spell(check); before != after {
		st.changed("check", before, after)
	}
	st.finding.Recheck = check
	return st.commit(ctx)
}

// spell gives all of a check as text, for the history.
func spell(c *findings.Recheck) string {
	if c == nil {
		return ""
	}
	lines := []string{engagement.CommandLine(c.Argv), "present if " + c.Present.String(), "gone if " + c.Gone.String()}
	if c.Toolkit != "" {
		lines = append(lines, "toolkit "+c.Toolkit)
	}
	for _, key := range c.Secrets {
		lines = append(lines, "secret "+key)
	}
	for _, f := range c.Files {
		lines = append(lines, fmt.Sprintf("file %s %s%s", f.Path, f.SHA256, map[bool]string{true: " executable"}[f.Executable]))
	}
	return findings.Clean(strings.Join(lines, "\n"))
}
