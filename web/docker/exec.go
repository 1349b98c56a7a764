package docker

import (
	"cmp"
	"io"
	"net/http"
	"time"

	api "github.com/moby/moby/api/types/container"

	"engage/engagement"
)

// execMemory is how long an exec can be inspected once it has ended.
const execMemory = 10 * time.Minute

// An execution is what Docker calls an exec: a further command in a running container.
type execution struct {
	api.ExecCreateRequest
	id        string
	container *container

	// Under the daemon's lock. Once it is taken, process follows unless the server refuses it.
	taken   bool
	process *process
}

func (d *daemon) createExec(w http.ResponseWriter, r *http.Request, c *container) error {
	e := &execution{id: newID(), container: c}
	if err := decode(w, r, &e.ExecCreateRequest); err != nil {
		return err
	}
	if len(e.Cmd) == 0 {
		return invalid("No exec command specified")
	}
	if _, err := d.current(c); err != nil {
		return err
	}
	d.change(c, func() { d.execs[e.id] = e })
	return reply(w, http.StatusCreated, map[string]string{"Id": e.id})
}

func (d *daemon) findExec(r *http.Request) (*execution, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if e := d.execs[r.PathValue("id")]; e != nil {
		return e, nil
	}
	return nil, notFound("No such exec instance: %.200s", r.PathValue("id"))
}

func (d *daemon) startExec(w http.ResponseWriter, r *http.Request) error {
	var req api.ExecStartRequest
	if err := decode(w, r, &req); err != nil {
		return err
	}
	e, err := d.findExec(r)
	if err != nil {
		return err
	}
	p, err := d.launchExec(e, req)
	if err != nil {
		return err
	}
	if req.Detach {
		go d.followExec(e, p, output{w: io.Discard})
		return empty(w, http.StatusOK, p.awaitStart(r.Context()))
	}
	// The command has a terminal by its creation, and the stream is bare by this request.
	out := output{w: io.Discard, tty: req.Tty, stdout: e.AttachStdout, stderr: e.AttachStderr}
	conn, input, err := hijack(w, r, out.contentType())
	if err != nil {
		go d.followExec(e, p, out)
		return err
	}
	defer conn.Close()
	if out.w = conn; e.AttachStdin {
		go d.feed(p, input, !e.Tty)
	}
	d.followExec(e, p, out)
	return nil
}

func (d *daemon) launchExec(e *execution, req api.ExecStartRequest) (*process, error) {
	c := e.container
	main, err := d.current(c)
	if err != nil {
		return nil, err
	}
	var again bool
	if d.change(c, func() { again, e.taken = e.taken, true }); again {
		return nil, conflict("exec %s has already been started", e.id)
	}
	command := c.command(e.Cmd, e.Env, e.User, e.WorkingDir)
	command.Stdin, command.Terminal = e.AttachStdin && !req.Detach, terminal(e.Tty, cmp.Or(req.ConsoleSize, e.ConsoleSize))
	p, err := d.queue(c, command)
	if err != nil {
		d.change(c, func() { e.taken = false })
		return nil, err
	}
	var late bool
	if d.change(c, func() { e.process, late = p, main.over }); late {
		d.cancel(p)
	}
	return p, nil
}

// followExec goes on if the client leaves, as Docker does. The status is there before the stream ends.
func (d *daemon) followExec(e *execution, p *process, out output) {
	run, err := d.Client.Follow(d.life, p.run, 0, func(o engagement.Output) error {
		if out.relay(o, engagement.Run{}) != nil {
			out.w = io.Discard
		}
		return nil
	})
	end := d.conclude(p, run, err)
	d.change(e.container, func() { p.exit = end })
	time.AfterFunc(execMemory, func() { d.change(e.container, func() { delete(d.execs, e.id) }) })
}

// cancelExecs ends those that were still queued when the container's process ended.
func (d *daemon) cancelExecs(c *container, main *process) {
	var left []*process
	d.change(c, func() {
		main.over = true
		for _, e := range d.execs {
			if e.container == c && e.process != nil && e.process.exit == nil {
				left = append(left, e.process)
			}
		}
	})
	for _, p := range left {
		d.cancel(p)
	}
}

func (d *daemon) cancel(p *process) {
	if _, err := d.Client.Cancel(d.life, p.run); err != nil && d.life.Err() == nil {
		d.Notice("%s may still be running; try `engage cancel %[1]s`: %v", p.run, err)
	}
}

func (d *daemon) resizeExec(w http.ResponseWriter, r *http.Request) error {
	e, err := d.findExec(r)
	if err != nil {
		return err
	}
	var p *process
	if err := d.await(r.Context(), e.container, func() bool { p = e.process; return p != nil || !e.taken }); err != nil {
		return err
	}
	if p == nil {
		return conflict("exec %s has not been started", e.id)
	}
	return p.resize(w, r)
}

func (d *daemon) inspectExec(w http.ResponseWriter, r *http.Request) error {
	e, err := d.findExec(r)
	if err != nil {
		return err
	}
	answer := api.ExecInspectResponse{
		ID: e.id, ContainerID: e.container.id, OpenStdin: e.AttachStdin, OpenStdout: e.AttachStdout, OpenStderr: e.AttachStderr,
		ProcessConfig: &api.ExecProcessConfig{Tty: e.Tty, Entrypoint: e.Cmd[0], Arguments: e.Cmd[1:], Privileged: &e.Privileged, User: e.User},
	}
	d.mu.Lock()
	if answer.Running = e.taken; e.process != nil && e.process.exit != nil {
		answer.Running, answer.ExitCode = false, &e.process.exit.code
	}
	d.mu.Unlock()
	return reply(w, http.StatusOK, answer)
}
