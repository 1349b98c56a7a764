package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"engage/engagement"
	"engage/web/client"
)

// A process is a run: a container's own, or an exec.
type process struct {
	client *client.Client
	run    string
	began  time.Time
	tty    bool
	// restarting keeps a container that would be removed at this process's end.
	restarting atomic.Bool
	// Under the daemon's lock: over says that a container's process admits no more execs, and exit is nil until all is done.
	over bool
	exit *exit
}

// An exit is how a process ended.
type exit struct {
	code int
	at   time.Time
	// why is empty if the process ended by itself.
	why string
}

const (
	// killed is the status of a process that was ended before it could give its own.
	killed = 128 + sigKill
	// failed is Docker's status for a fault of the daemon.
	failed = 125
	// pastAllOutput is a chunk that no run reaches, so that only its state is followed.
	pastAllOutput = 1_000_000_000
)

func terminal(wanted bool, size *[2]uint) *engagement.Terminal {
	const largest = 1000
	switch {
	case !wanted:
		return nil
	case size == nil || size[0] == 0 || size[1] == 0:
		return &engagement.Terminal{Rows: 24, Columns: 80}
	}
	return &engagement.Terminal{Rows: int(min(size[0], largest)), Columns: int(min(size[1], largest))}
}

// queue is not cancellable: a run that is queued must be known, so that it can be ended.
func (d *daemon) queue(c *container, command engagement.Command) (*process, error) {
	run, err := d.Client.Exec(d.life, c.vm, engagement.ExecRequest{Command: command, Labels: c.labels(), Reason: d.Reason})
	return &process{client: d.Client, run: run.ID, began: time.Now().UTC(), tty: command.Terminal != nil}, err
}

// awaitStart returns once the process has started, or why it never did.
func (p *process) awaitStart(ctx context.Context) error {
	// The wait ends at a change of state, and so would miss one that has just been.
	for wait := time.Duration(0); ; wait = 200 * time.Millisecond {
		out, err := p.client.Output(ctx, p.run, pastAllOutput, wait)
		switch run := out.Run; {
		case err != nil || run.Started != nil:
			return err
		case run.State.Final():
			return errors.New(exitOf(run).why)
		}
	}
}

// outcome waits for the process to end.
func (d *daemon) outcome(p *process) *exit {
	run, err := d.Client.Follow(d.life, p.run, pastAllOutput, func(engagement.Output) error { return nil })
	return d.conclude(p, run, err)
}

// conclude says how a process ended. One that cannot be followed must not go on sending.
func (d *daemon) conclude(p *process, run engagement.Run, lost error) *exit {
	if lost == nil {
		d.Ended(run)
		return exitOf(run)
	}
	why := fmt.Sprintf("%s could not be followed, and was cancelled: %v", p.run, lost)
	if _, err := d.Client.Cancel(d.life, p.run); err != nil {
		why = fmt.Sprintf("%s could not be followed, and may still be running: %v", p.run, lost)
	}
	if d.life.Err() == nil {
		d.Notice("%s", why)
	}
	return &exit{failed, time.Now().UTC(), why}
}

func exitOf(run engagement.Run) *exit {
	e := &exit{code: failed, at: time.Now().UTC()}
	if run.ExitCode != nil {
		e.code = *run.ExitCode
	} else if run.State == engagement.RunCancelled || run.State == engagement.RunCutShort {
		e.code = killed
	}
	if run.State != engagement.RunFinished {
		e.why = fmt.Sprintf("%s %s: %s", run.ID, strings.ReplaceAll(string(run.State), "_", " "), run.StateReason)
	}
	return e
}

// remark returns what a reader of the run's output would otherwise not learn.
func remark(run engagement.Run) (text string) {
	if slices.Contains(run.Conditions, engagement.OutputWasCut) {
		text = "engage: the output passed the limit, and was cut\n"
	}
	if run.State.Final() && run.State != engagement.RunFinished && run.State != engagement.RunCancelled {
		text += "engage: " + exitOf(run).why + "\n"
	}
	return text
}

func (p *process) send(ctx context.Context, in engagement.Input) error {
	for {
		// Busy says that it is still queued, and that nothing was taken.
		if err := p.client.SendInput(ctx, p.run, in); engagement.CodeOf(err) != engagement.CodeBusy {
			return err
		}
	}
}

// feed passes a client's input on, and with end also the end of it. Input that is
// refused, as in a pause, would leave a hole in a pipe: the process is cancelled instead.
func (d *daemon) feed(p *process, input io.Reader, end bool) {
	buffer := make([]byte, 128<<10)
	for {
		n, readErr := input.Read(buffer)
		in := engagement.Input{Data: buffer[:n], Close: readErr != nil && end}
		if n > 0 || in.Close {
			if err := p.send(d.life, in); err != nil && !p.tty {
				d.starve(p, err)
				_, _ = io.Copy(io.Discard, input) // so that the client gets to read
				return
			}
		}
		if readErr != nil {
			return
		}
	}
}

func (d *daemon) starve(p *process, why error) {
	if engagement.CodeOf(why) == engagement.CodeConflict || d.life.Err() != nil { // it is over
		return
	}
	_, err := d.Client.Cancel(d.life, p.run)
	d.Notice("%s could not be given its input, so it is cancelled: %v", p.run, errors.Join(why, err))
}
