package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	api "github.com/moby/moby/api/types/container"

	"engage/engagement"
)

var errRunning = errors.New("it is running already")

func (d *daemon) start(w http.ResponseWriter, r *http.Request, c *container) error {
	p, err := d.launch(r.Context(), c)
	if errors.Is(err, errRunning) {
		return empty(w, http.StatusNotModified, nil)
	}
	if err != nil && c.host.AutoRemove {
		err = errors.Join(err, d.remove(c))
	}
	if err != nil {
		return err
	}
	// An exec that follows must find the process there.
	return empty(w, http.StatusNoContent, p.awaitStart(r.Context()))
}

// launch queues the container's process.
func (d *daemon) launch(ctx context.Context, c *container) (*process, error) {
	c.turn.Lock()
	defer c.turn.Unlock()
	if _, err := d.current(c); err == nil {
		return nil, errRunning
	}
	if !c.furnished {
		if err := d.furnish(ctx, c); err != nil {
			return nil, err
		}
		c.furnished = true
	}
	tunnels, err := d.publish(c)
	if err != nil {
		return nil, err
	}
	command := c.command(c.argv(), nil, "", "")
	command.Main, command.Stdin, command.Terminal = true, c.config.OpenStdin, terminal(c.config.Tty, &c.host.ConsoleSize)
	p, err := d.queue(c, command)
	if err != nil {
		closeTunnels(tunnels)
		return nil, err
	}
	d.change(c, func() { c.starts, c.open = append(c.starts, p), tunnels })
	go d.supervise(c, p, tunnels)
	return p, nil
}

// supervise waits for the end of the container's process, with which the guest kills all others.
func (d *daemon) supervise(c *container, p *process, tunnels []tunnel) {
	end := d.outcome(p)
	closeTunnels(tunnels)
	d.cancelExecs(c, p)
	d.change(c, func() { p.exit, c.open = end, nil })
	if !c.host.AutoRemove || p.restarting.Load() {
		return
	}
	if err := d.remove(c); err != nil {
		d.Notice("%v", err)
		d.change(c, func() { c.stuck = err })
	}
}

// Signals as Linux numbers them, whatever this host is.
const sigInt, sigKill, sigTerm = 2, 9, 15

var signalNames = strings.Fields(`HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT
	CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`)

func parseSignal(name string, usual int) (int, error) {
	if name == "" {
		return usual, nil
	}
	if number, err := strconv.Atoi(name); err == nil && number > 0 && number <= 64 {
		return number, nil
	}
	if at := slices.Index(signalNames, strings.TrimPrefix(strings.ToUpper(name), "SIG")); at >= 0 {
		return at + 1, nil
	}
	return 0, invalid("invalid signal: %.40s", name)
}

func (d *daemon) kill(w http.ResponseWriter, r *http.Request, c *container) error {
	signal, err := parseSignal(r.URL.Query().Get("signal"), sigKill)
	if err != nil {
		return err
	}
	p, err := d.current(c)
	if err != nil {
		return err
	}
	if signal == sigKill {
		return empty(w, http.StatusNoContent, d.end(r.Context(), c, p))
	}
	err = p.send(r.Context(), engagement.Input{Signal: signal})
	// A pause lets no signal in, and must not keep a client from ending its process.
	if err != nil && (signal == sigInt || signal == sigTerm) {
		err = d.end(r.Context(), c, p)
	}
	return empty(w, http.StatusNoContent, err)
}

// end cancels the process, which no state of the engagement hinders.
func (d *daemon) end(ctx context.Context, c *container, p *process) error {
	run, err := d.Client.Cancel(d.life, p.run)
	if err != nil {
		return err
	}
	if !run.State.Final() {
		return conflict("%s is cancelled, and ends as soon as its VM can act; if the engagement is paused, that is when it resumes", c.name)
	}
	return d.await(ctx, c, func() bool { return p.exit != nil })
}

func (d *daemon) stop(w http.ResponseWriter, r *http.Request, c *container) error {
	if p, err := d.current(c); err == nil {
		return empty(w, http.StatusNoContent, d.halt(r, c, p))
	}
	return empty(w, http.StatusNotModified, nil)
}

func (d *daemon) restart(w http.ResponseWriter, r *http.Request, c *container) error {
	if p, err := d.current(c); err == nil {
		p.restarting.Store(true)
		if err := d.halt(r, c, p); err != nil {
			p.restarting.Store(false)
			return err
		}
	}
	return d.start(w, r, c)
}

// halt asks the process to end, and ends it if it has not done so in time. It goes on if the client leaves.
func (d *daemon) halt(r *http.Request, c *container, p *process) error {
	signal, err := parseSignal(cmp.Or(r.URL.Query().Get("signal"), c.config.StopSignal), sigTerm)
	if err != nil {
		return err
	}
	seconds := *cmp.Or(c.config.StopTimeout, new(10))
	if text := r.URL.Query().Get("t"); text != "" {
		if seconds, err = strconv.Atoi(text); err != nil {
			return invalid("the time %.40q is not a number of seconds", text)
		}
	}
	grace, cancel := d.life, func() {}
	if seconds >= 0 {
		grace, cancel = context.WithTimeout(d.life, time.Duration(seconds)*time.Second)
	}
	defer cancel()
	if p.send(grace, engagement.Input{Signal: signal}) == nil && d.await(grace, c, func() bool { return p.exit != nil }) == nil {
		return nil
	}
	return d.end(d.life, c, p)
}

func (d *daemon) wait(w http.ResponseWriter, r *http.Request, c *container) error {
	d.mu.Lock()
	next := len(c.starts)
	if c.running() != nil {
		next--
	}
	d.mu.Unlock()
	condition := cmp.Or(api.WaitCondition(r.URL.Query().Get("condition")), api.WaitConditionNotRunning)
	reached := map[api.WaitCondition]func() bool{
		api.WaitConditionNotRunning: func() bool { return len(c.starts) <= next || c.starts[next].exit != nil },
		api.WaitConditionNextExit:   func() bool { return len(c.starts) > next && c.starts[next].exit != nil },
		api.WaitConditionRemoved:    func() bool { return c.stuck != nil },
	}[condition]
	if reached == nil {
		return invalid("invalid condition: %.40q", condition)
	}
	// Clients start the container only once they have this much of the answer.
	w.Header().Set("Content-Type", "application/json")
	_ = http.NewResponseController(w).Flush()
	if d.await(r.Context(), c, reached) != nil {
		panic(http.ErrAbortHandler)
	}
	var result api.WaitResponse
	d.mu.Lock()
	for _, p := range c.starts {
		if p.exit != nil {
			result.StatusCode = int64(p.exit.code)
		}
	}
	if c.stuck != nil && condition == api.WaitConditionRemoved {
		result.Error = &api.WaitExitError{Message: c.stuck.Error()}
	}
	d.mu.Unlock()
	_ = json.NewEncoder(w).Encode(result) // a client that has left needs no answer
	return nil
}

func (d *daemon) delete(w http.ResponseWriter, r *http.Request, c *container) error {
	if _, err := d.current(c); err == nil && !flag(r, "force") {
		return conflict("cannot remove container %q: container is running: stop the container before removing or force remove", "/"+c.name)
	}
	return empty(w, http.StatusNoContent, d.remove(c))
}

// remove ends the container's VM. Its runs and flows stay in the record.
func (d *daemon) remove(c *container) error {
	// Not under the container's turn, which a start may hold while the VM waits for a worker.
	if _, err := d.Client.RemoveVM(d.life, c.vm); err != nil {
		return fmt.Errorf("the VM of container %s may still be running; try `engage vm rm %s`: %w", c.name, c.vm, err)
	}
	c.turn.Lock()
	defer c.turn.Unlock()
	// Those who wait for the container are owed its process's status.
	patience, cancel := context.WithTimeout(d.life, 10*time.Second)
	defer cancel()
	_ = d.await(patience, c, func() bool { return c.running() == nil })
	d.forget(c)
	return nil
}

// removeAll leaves nothing running that nobody could see or stop.
func (d *daemon) removeAll() error {
	d.mu.Lock()
	d.closing = true
	containers := slices.Collect(maps.Values(d.containers))
	d.mu.Unlock()
	errs := make([]error, len(containers))
	var removing sync.WaitGroup
	for i, c := range containers {
		removing.Go(func() {
			var gone bool
			_ = d.await(d.life, c, func() bool { gone = c.removed; return c.vm != "" }) // life outlasts this
			if !gone {
				errs[i] = d.remove(c)
			}
		})
	}
	removing.Wait()
	return errors.Join(errs...)
}
