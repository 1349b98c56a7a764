// Package sdk_test runs the Python SDK's tests and examples on a real stack in the
// lab. They get the SDK as a user would: from its wheel, outside the checkout.
package sdk_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

var (
	suites = flag.Bool("suites", false, "run LangChain's and Inspect's suites")
	only   = flag.String("k", "", "run only the Python tests that match this `expression`")
)

const (
	scope = "uplink: lab\ntargets: [203.0.113.0/24, {host: 203.0.113.40, approval: true}]\nexclude: [" + rig.Excluded + "]"
	// The shop has an address of its own, so that its ports are those that this file gives it.
	shopAddress, stagingAddress = "203.0.113.20", "203.0.113.30"
)

// A world is a site, a stack, and a Python that has the SDK.
type world struct {
	*rig.Stack
	site             *rig.Site
	python, packages string
}

func newWorld(t *testing.T, requirements string) world {
	lab.NeedRoot(t)
	w := world{site: rig.NewSite(t), python: rig.Python(t, requirements), packages: t.TempDir()}
	wheels := t.TempDir()
	w.pip(t, "wheel", "--wheel-dir", wheels, filepath.Join(rig.Root(t), rig.SDK))
	w.pip(t, "install", "--target", w.packages, filepath.Join(wheels, "engage_sdk-0.2.0-py3-none-any.whl"))

	w.site.Host(t, "dns", "192.0.2.53").DNS(t, "192.0.2.53:53", "staging.example.com. A "+stagingAddress)
	w.Stack = rig.New(t, lab.NewNamespace(t))
	w.Env = []string{"ENGAGE_PROXY_ROOTS=" + w.File(t, "roots.pem", string(w.site.CA()))}
	w.Must(t, "uplink", "add", "lab", "--namespace", w.site.Path(), "--resolver", "192.0.2.53")
	w.Open(t, "sdk", scope)
	w.Must(t, "run", "sdk", "--", "true") // starts the worker, which a client of the API cannot
	return w
}

func run(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

func (w world) pip(t *testing.T, args ...string) {
	t.Helper()
	run(t, w.packages, w.python, slices.Concat([]string{"-m", "pip"}, args, []string{"--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"})...)
}

func (w world) token(t *testing.T, args ...string) string {
	t.Helper()
	return w.Must(t, append([]string{"token", "create"}, args...)...)
}

// pytest prepares the tests in one of the SDK's folders, as an agent of the engagement sdk.
func (w world) pytest(t *testing.T, folder string, flags ...string) *exec.Cmd {
	token := w.token(t, "sdk", "--role", "agent")
	return w.PythonCommand(t, w.python, w.packages, token, append([]string{"-m", "pytest", "-k", *only, filepath.Join(rig.Root(t), rig.SDK, folder)}, flags...)...)
}

// example runs one of the manual's programs as an engagement's agent, and wants each of the texts in its output.
func (w world) example(t *testing.T, script string, args, env []string, texts ...string) {
	t.Helper()
	cmd := w.PythonCommand(t, w.python, w.packages, w.token(t, args[0], "--role", "agent"), append([]string{filepath.Join(rig.Root(t), "docs/examples", script)}, args...)...)
	cmd.Env = append(cmd.Env, env...)
	r := w.Start(t, cmd).Wait(t)
	if r.Status != 0 || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(r.Stdout, text) }) {
		t.Fatalf("want %q from %s", texts, r)
	}
	t.Log(r.Stdout)
	if left := w.Must(t, "vm", "ls", args[0], "--json"); left != "[]" {
		t.Errorf("it left the VMs %s", left)
	}
	if v := w.Verdict(t, args[0]); v.Result != engagement.InScope || v.Unaccounted != 0 {
		t.Errorf("the verdict is %+v", v)
	}
}

func TestSDK(t *testing.T) {
	w := newWorld(t, "tools")
	t.Run("its own tests", func(t *testing.T) {
		owner, err := os.ReadFile(filepath.Join(w.Home, "server", "owner-token"))
		if err != nil {
			t.Fatal(err)
		}
		cmd := w.pytest(t, "tests", "-q", "--durations=5")
		cmd.Env = append(cmd.Env, "OWNER_TOKEN="+string(owner), "ONE_RUN_TOKEN="+w.token(t, "sdk", "--role", "agent", "--max-runs", "1"))
		r := w.Start(t, cmd).Wait(t)
		if t.Log(r); r.Status != 0 {
			t.Fail()
		}
	})
	t.Run("the agent", w.agent)
	t.Run("the staging suite", w.staging)
	t.Run("from git", w.fromGit)
	w.site.CheckUntouched(t)
}

// fromGit has a repository of its own, since the checkout may be none, or hold changes.
func (w world) fromGit(t *testing.T) {
	repository, packages := t.TempDir(), t.TempDir()
	if err := os.CopyFS(filepath.Join(repository, rig.SDK), os.DirFS(filepath.Join(rig.Root(t), rig.SDK))); err != nil {
		t.Fatal(err)
	}
	run(t, repository, "sh", "-ec", "git init -q; git add .; git -c user.name=lab -c user.email=lab@example.org commit -qm 'Add the SDK'")
	w.pip(t, "install", "--target", packages, "git+file://"+repository+"#subdirectory="+rig.SDK)
	program := "import engage_sdk, importlib.resources as r; print(engage_sdk.Client().engagement('sdk').status().state, r.files(engage_sdk).joinpath('py.typed').is_file())"
	if r := w.Start(t, w.PythonCommand(t, w.python, packages, w.token(t, "sdk", "--role", "viewer"), "-c", program)).Wait(t); r.Stdout != "open True\n" {
		t.Error(r)
	}
}

func TestSuites(t *testing.T) {
	if !*suites {
		t.Skip("LangChain's and Inspect's suites take minutes and a large download; `make test-sdk-suites` runs them")
	}
	w := newWorld(t, "suites")
	cmd := w.pytest(t, "suites", "-v", "--asyncio-mode=auto", "-o", "asyncio_default_fixture_loop_scope=function", "--tb=short")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	p := w.Start(t, cmd)
	p.WaitWithoutLimit()
	if r := p.Wait(t); r.Status != 0 {
		t.Errorf("pytest exited %d", r.Status)
	}
	w.site.CheckUntouched(t)
}
