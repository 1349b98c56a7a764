package policies

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/format"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/tester"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// TestRego does what opa fmt --fail, opa check --strict and opa test do.
func TestRego(t *testing.T) {
	names, _ := filepath.Glob("rego/*.rego")
	modules := map[string]*ast.Module{}
	for _, name := range names {
		source, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		if formatted, err := format.Source(name, source); err != nil || !bytes.Equal(formatted, source) {
			t.Errorf("%s is not formatted (%v); it should be:\n%s", name, err, formatted)
		}
		if modules[name], err = ast.ParseModule(name, string(source)); err != nil {
			t.Fatal(err)
		}
	}
	compiler := ast.NewCompiler().WithStrict(true).WithCapabilities(capabilities())
	results, err := tester.NewRunner().SetCompiler(compiler).SetStore(inmem.New()).SetModules(modules).
		SetTimeout(evalTimeout).RaiseBuiltinErrors(true).RunTests(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	tested := map[string]bool{}
	for result := range results {
		if tested[result.Package] = true; !result.Pass() {
			t.Errorf("%s: %v", result, result.Error)
		}
	}
	if len(tested) != len(stageNames) {
		t.Errorf("only %v have tests", tested)
	}
}

// requireAll makes every property of a schema required.
func requireAll(node any) {
	schema, _ := node.(object)
	for _, child := range schema {
		requireAll(child)
	}
	if properties, ok := schema["properties"].(object); ok {
		var names []any
		for name := range properties {
			names = append(names, name)
		}
		schema["required"] = names
	}
}

// A field that the schema promises and the input lacks would make a rule that
// compiles, and never fires. A team's rule hands back the input as OPA saw it.
func TestInputIsWhatTheSchemaSays(t *testing.T) {
	files := map[string]string{}
	for _, stage := range stageNames {
		files[stage+".rego"] = "package " + stage + "\ndeny contains json.marshal(input)"
	}
	set := load(t, folder(t, files))
	s := parse(t, "targets: [10.0.0.1, a.example]\nplan: [nmap, {run: x}]\nuplink: host")
	for _, stage := range stageNames {
		only := &Set{builtin: set.builtin, team: stages{stage: set.team[stage]}}
		refusal := only.AdmitRun(t.Context(), s, Run{Actor: agent, Kind: KindVM})
		if refusal == nil {
			refusal = only.AdmitStart(t.Context(), s, Start{Actor: operator, Now: noon})
		}
		var schema, in any
		if err := json.Unmarshal(bytes.TrimPrefix([]byte(refusal.Error()), []byte("line 1: ")), &in); err != nil {
			t.Fatal(refusal)
		}
		if err := json.Unmarshal(inputSchema, &schema); err != nil {
			t.Fatal(err)
		}
		schema = stageSchema(schema, stage)
		requireAll(schema)
		compiler := jsonschema.NewCompiler()
		if err := compiler.AddResource("input", schema); err != nil {
			t.Fatal(err)
		}
		if err := compiler.MustCompile("input").Validate(in); err != nil {
			t.Errorf("%s: %v", stage, err)
		}
	}
}
