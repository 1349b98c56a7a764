package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"engage/engagement"
	made "engage/images/oci/ocitest"
	"engage/test/rig"
)

// TestDockerClients runs other people's programs, unchanged, on a machine whose only interface is loopback.
func TestDockerClients(t *testing.T) {
	tools := os.Getenv("ENGAGE_TEST_DOCKER_TOOLS")
	if tools == "" {
		t.Skip("this needs Docker's clients and two agents; `make test-docker` installs and runs them")
	}
	b := onNamespaceUplink(t)
	b.importTool(t)
	b.Must(t, "image", "import", "plain", made.Image{Layers: [][]byte{made.Busybox(t)}}.Layout(t), "--tag", "example.com/sandbox:1")
	b.Open(t, "box", b.via()+"targets: ["+rig.Web+"]")
	b.Must(t, "run", "box", "--toolkit", "plain", "--", "true") // a first boot can outlast the minute that Python's SDK waits
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "main.c"), []byte("source"), 0o644); err != nil {
		t.Fatal(err)
	}

	const tool, sandbox = registry + "/team/tool:1", "example.com/sandbox:1"
	python := filepath.Join(tools, "python/bin/python")
	for _, c := range []struct {
		name, packages string
		argv           []string
	}{
		{"client", "", []string{"bash", "testdata/docker/cli.sh", tool, rig.Web, rig.Decoy}},
		{"python", "openai", []string{python, "testdata/docker/sdk.py", tool, rig.Web, rig.Decoy}},
		{"openai", "openai", []string{python, "testdata/docker/agent.py", "openai", sandbox, rig.Web, rig.Decoy, folder}},
		{"strix", "strix", []string{python, "testdata/docker/agent.py", "strix", sandbox, rig.Web, rig.Decoy, folder}},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := b.serveDocker(t, engagement.Budget{}, "--folder", folder)
			cmd := exec.Command(c.argv[0], c.argv[1:]...)
			cmd.Env = []string{
				"DOCKER_HOST=unix://" + e.socket, "PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "PYTHONPATH=" + filepath.Join(tools, c.packages),
				"OPENAI_AGENTS_DISABLE_TRACING=1", "STRIX_TELEMETRY=0",
			}
			r := b.Start(t, cmd).Wait(t)
			e.Interrupt(t)
			if socket := e.Wait(t); r.Status != 0 || socket.Status != 0 {
				t.Errorf("%s\n%s", r, socket)
			}
		})
	}
	if v := b.checkProof(t, "box"); len(rig.To(rig.Web, b.site.AtDMZ.Packets(t))) == 0 {
		t.Errorf("nothing reached the target: %+v", v)
	}
}
