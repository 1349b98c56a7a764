package main

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"engage/engagement"
	made "engage/images/oci/ocitest"
	"engage/test/bench/figure"
	"engage/test/lab"
)

// BenchmarkDocker times Docker's own client and engage's, each from its start to its end, on one imported image.
func BenchmarkDocker(b *testing.B) {
	s := newStack(b, 0)
	s.Must(b, "image", "import", "plain", made.Image{Layers: [][]byte{made.Busybox(b)}}.Layout(b))
	// Without these, engage's commands would start the local worker.
	s.Env = append(s.Env, "ENGAGE_SERVER="+s.api.URL(), "ENGAGE_TOKEN="+s.agentToken())
	socket := filepath.Join(lab.TempDir(b), "d.sock")
	s.Start(b, s.Command("docker", name, "--socket", socket)).Await(b, socket)
	s.worker.Await(b, "the toolkit", func(w engagement.Worker) bool { return slices.Contains(w.Toolkits, "plain") })
	timed := func(command func() *exec.Cmd) func() float64 {
		return func() float64 {
			defer s.rest()
			return figure.Milliseconds(func() {
				if r := s.Start(b, command()).Wait(b); r.Stdout != "hello\n" {
					b.Fatal(r)
				}
			})
		}
	}
	docker := timed(func() *exec.Cmd {
		cmd := exec.Command("docker", "run", "--rm", "plain", "echo", "hello")
		cmd.Env = []string{"DOCKER_HOST=unix://" + socket, "HOME=" + filepath.Dir(socket)}
		return cmd
	})
	engage := timed(func() *exec.Cmd { return s.Command("run", name, "--toolkit", "plain", "--", "echo", "hello") })
	engage() // makes the template
	for b.Loop() {
		figure.Pair("docker run --rm", docker, engage)
	}
}

func (s *stack) agentToken() string {
	token, err := s.api.CreateToken(s.Context(), engagement.TokenRequest{Role: engagement.Agent, Engagement: name})
	must(s, err)
	return token.Secret
}
