package soak_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

// A worker that cannot write cannot even say that a run has failed.
func TestAFullDiskLosesNoClaim(t *testing.T) {
	lab.NeedRoot(t)
	s := newSoak(t)
	s.rest()
	var filling sync.WaitGroup
	filling.Go(func() { s.fillDisk(5 * time.Second) })
	probe := filepath.Join(s.disk(), "probe")
	rig.Eventually(t, "a full disk", func() bool {
		defer os.Remove(probe)
		return os.WriteFile(probe, []byte{1}, 0o600) != nil
	})
	request := engagement.RunRequest{ExecRequest: engagement.ExecRequest{Command: engagement.Command{Argv: []string{"true"}}}}
	run, err := s.owner.Submit(t.Context(), s.jobs[0].name, request)
	filling.Wait()
	s.must(err)
	run, err = s.owner.Follow(t.Context(), run.ID, 0, func(engagement.Output) error { return nil })
	if s.must(err); run.State != engagement.RunFinished && run.State != engagement.RunFailed {
		t.Fatalf("the run is %s: %s", run.State, run.StateReason)
	}
	s.rest()
	status, err := s.owner.Status(t.Context(), s.jobs[0].name)
	if s.must(err); status.Verdict.Result != engagement.InScope {
		t.Errorf("the verdict is %+v", status.Verdict)
	}
}
