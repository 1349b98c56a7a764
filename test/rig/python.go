package rig

import (
	"os"
	"os/exec"
	"path/filepath"

	"engage/test/lab"
)

// SDK is the Python SDK's folder in the checkout.
const SDK = "web/sdk/python"

// Python returns the interpreter of a virtual environment that holds one of the SDK's
// files of requirements, and not the SDK. It makes that first, if need be.
func Python(t lab.T, requirements string) string {
	t.Helper()
	environment := filepath.Join(".tools", "python-"+requirements)
	check(t, "make a virtual environment", run(exec.Command("make", "-C", Root(t), filepath.Join(environment, "ready"))))
	return filepath.Join(Root(t), environment, "bin", "python")
}

// PythonCommand prepares a program for [Stack.Start] that has the SDK from the folder
// packages, and acts on this stack with a token.
func (s *Stack) PythonCommand(t lab.T, python, packages, token string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(python, args...)
	cmd.Dir = s.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "PYTHONPATH=" + packages,
		"ENGAGE_SERVER=" + s.Client(t, token).URL(), "ENGAGE_TOKEN=" + token,
	}
	return cmd
}
