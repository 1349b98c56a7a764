package local

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"engage/engagement"
	"engage/web/client"
)

// serverID is the user and the group that the server runs as. It has no
// account, and so shares nothing with any other program.
const serverID = 0x656e67

// OwnerTokenFile is the file in a server's folder that holds its owner's token.
const OwnerTokenFile = "owner-token"

const workerName = "local"

func (s *session) startServer(ctx context.Context) (err error) {
	oldNATS := s.NATS
	if s.API, err = freeAddress(s.API); err != nil {
		return err
	}
	if s.NATS, err = freeAddress(s.NATS); err != nil {
		return err
	}
	// A worker that cannot find NATS again is replaced. Its successor adopts its VMs.
	if s.NATS != oldNATS {
		if err := s.Worker.end(ctx, syscall.SIGKILL); err != nil {
			return err
		}
		if err := s.noticeDeadWorker(ctx); err != nil {
			return err
		}
	}
	database, err := s.postgresURL()
	if err = errors.Join(err, ownDir(s.path("server"), 0o700, serverID, serverID)); err != nil {
		return err
	}
	cmd := exec.Command(s.Program, "server", "--listen", s.API, "--nats-listen", s.NATS, "--user", strconv.Itoa(serverID),
		"--pause-on-restart", "--one-machine", "--restored="+strconv.FormatBool(s.Restoring))
	cmd.Env = append(slices.Clone(s.Env), "ENGAGE_HOME="+s.Home, "ENGAGE_POSTGRES="+database, "ENGAGE_NATS=")
	probe := http.Client{Timeout: 5 * time.Second}
	return s.launch(ctx, "server", cmd, &s.Server, func() error {
		resp, err := probe.Get("http://" + s.API + "/readyz")
		if err != nil {
			return err
		}
		if resp.Body.Close(); resp.StatusCode != http.StatusOK {
			return errors.New(resp.Status)
		}
		return nil
	})
}

func (s *session) startWorker(ctx context.Context, config client.Config) error {
	c, err := client.New(config)
	if err != nil {
		return err
	}
	enrolment, err := c.EnrolWorker(ctx, workerName)
	if err != nil {
		return err
	}
	fmt.Fprintln(s.Progress, "starting the local worker")
	s.WorkerUsed, s.WorkerDied = true, false
	cmd := exec.Command(s.Program, "worker")
	cmd.Env = append(slices.Clone(s.Env), "ENGAGE_HOME="+s.Home, "ENGAGE_JOIN="+enrolment.Token())
	// Whether to emulate is put to whoever starts an engagement.
	if !slices.ContainsFunc(s.Env, func(v string) bool { return strings.HasPrefix(v, "ENGAGE_BACKEND=") && v != "ENGAGE_BACKEND=" }) {
		cmd.Env = append(cmd.Env, "ENGAGE_BACKEND=any")
	}
	return s.launch(ctx, "worker", cmd, &s.Worker, func() error {
		workers, err := c.Workers(ctx)
		if err == nil && !slices.ContainsFunc(workers, func(w engagement.Worker) bool { return w.Name == workerName && w.Online && w.PID == s.Worker.PID }) {
			return errors.New("it has not reported to the server")
		}
		return err
	})
}
