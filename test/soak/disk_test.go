package soak_test

import (
	"os"
	"path/filepath"
	"sync"
	"syscall"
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
	// A worker that has said that its disk is full is given nothing, so this one must not have had the time.
	s.must(syscall.Kill(s.worker.PID(), syscall.SIGSTOP))
	thaw := sync.OnceFunc(func() { s.must(syscall.Kill(s.worker.PID(), syscall.SIGCONT)) })
	defer thaw()
	var filling sync.WaitGroup
	filling.Go(func() { s.fillDisk(5 * time.Second) })
	probe := filepath.Join(s.disk(), "probe")
	rig.Eventually(t, "a full disk", func() bool {
		defer os.Remove(probe)
		return os.WriteFile(probe, []byte{1}, 0o600) != nil
	})
	request := engagement.RunRequest{ExecRequest: engagement.ExecRequest{Command: engagement.Command{Argv: []string{"true"}}}}
	run, err := s.owner.Submit(t.Context(), s.jobs[0].name, request)
	thaw()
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
