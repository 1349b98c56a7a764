package local

import (
	"errors"
	"io"
	"os/exec"
	"testing"

	"engage/test/lab"
)

func TestADyingWorkerDoesNotCountAsRunning(t *testing.T) {
	lab.NeedRoot(t)
	// It has much memory to give back, so it is slow to go.
	worker := exec.Command("dd", "if=/dev/zero", "bs=500M")
	out, err := worker.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	defer worker.Wait()         //nolint:errcheck // it is killed
	defer worker.Process.Kill() //nolint:errcheck // it usually has been
	if _, err := io.ReadFull(out, make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	stack := Stack{Home: t.TempDir()}
	session, err := stack.open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	session.Worker = process{worker.Process.Pid, birthOf(worker.Process.Pid)}
	if err := errors.Join(session.save(), session.lock.Close()); err != nil {
		t.Fatal(err)
	}

	if !stack.WorkerRunning(t.Context()) {
		t.Fatal("a worker that runs is taken for dead")
	}
	if err := worker.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if stack.WorkerRunning(t.Context()) {
		t.Error("a worker that was killed is taken to run")
	}
}
