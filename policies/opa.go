package policies

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"

	"engage/scope"
)

//go:embed rego/scope.rego rego/start.rego rego/run.rego
var builtinFiles embed.FS

//go:embed input.schema.json
var inputSchema []byte

const (
	stageScope = "engage.scope"
	stageStart = "engage.start"
	stageRun   = "engage.run"

	// evalTimeout ends a rule that would never finish, and so refuses.
	evalTimeout = time.Minute
)

var stageNames = []string{stageScope, stageStart, stageRun}

// stages holds the query of each stage that has rules.
type stages map[string]rego.PreparedEvalQuery

// capabilities leaves out whatever reaches the network or the process's
// environment: a rule sees a client's targets, and must not be able to send
// them anywhere.
func capabilities() *ast.Capabilities {
	c := ast.CapabilitiesForThisVersion()
	c.AllowNet = []string{}
	c.Builtins = slices.DeleteFunc(slices.Clone(c.Builtins), func(b *ast.Builtin) bool {
		return slices.Contains([]string{"http.send", "net.lookup_ip_addr", "opa.runtime", "json.match_schema", "json.verify_schema"}, b.Name)
	})
	return c
}

func compileDir(ctx context.Context, dir string) (stages, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, errors.New("that is not a folder that can be read")
	}
	return compile(ctx, os.DirFS(dir), dir)
}

// compile checks the rules against the input's schema too, so that a mistyped
// field is an error and not a rule that never fires.
func compile(ctx context.Context, files fs.FS, label string) (stages, error) {
	modules, err := readModules(files, label)
	if err != nil {
		return nil, err
	}
	var schema any
	if err := json.Unmarshal(inputSchema, &schema); err != nil {
		return nil, err
	}
	out := stages{}
	for _, stage := range stageNames {
		own := map[string]*ast.Module{}
		ruled := false
		for name, m := range modules {
			if pkg := packageOf(m); pkg == stage || !slices.Contains(stageNames, pkg) {
				own[name], ruled = m, ruled || pkg == stage
			}
		}
		if ruled {
			if out[stage], err = prepare(ctx, stage, own, schema); err != nil {
				return nil, err
			}
		}
	}
	if len(out) == 0 {
		return nil, errors.New("no .rego file is in package " + strings.Join(stageNames, ", or "))
	}
	return out, nil
}

func prepare(ctx context.Context, stage string, modules map[string]*ast.Module, schema any) (rego.PreparedEvalQuery, error) {
	schemas := ast.NewSchemaSet()
	schemas.Put(ast.SchemaRootRef, stageSchema(schema, stage))
	compiler := ast.NewCompiler().WithCapabilities(capabilities()).WithSchemas(schemas)
	if compiler.Compile(modules); compiler.Failed() {
		return rego.PreparedEvalQuery{}, compiler.Errors
	}
	if err := checkDataRefs(compiler); err != nil {
		return rego.PreparedEvalQuery{}, err
	}
	query := "data." + stage + ".deny"
	if len(compiler.GetRulesExact(ast.MustParseRef(query))) == 0 {
		return rego.PreparedEvalQuery{}, fmt.Errorf(`package %s has no rule named deny; write one as in: deny contains "why" if { ... }`, stage)
	}
	// By default a builtin's error leaves its rule undefined, which would admit.
	return rego.New(rego.Compiler(compiler), rego.Query(query), rego.StrictBuiltinErrors(true)).PrepareForEval(ctx)
}

// checkDataRefs refuses a reference to data that no rule defines. There is no
// other data, so it would be undefined for ever.
func checkDataRefs(compiler *ast.Compiler) (err error) {
	for name, m := range compiler.Modules {
		for _, rule := range m.Rules {
			ast.WalkRefs(rule, func(ref ast.Ref) bool {
				if ref.HasPrefix(ast.DefaultRootRef) && len(compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{})) == 0 {
					err = fmt.Errorf("%s:%d: no rule defines %s at this stage", name, rule.Location.Row, ref)
				}
				return false
			})
		}
	}
	return err
}

// stageSchema returns the schema without the properties whose "stages" leave
// this one out.
func stageSchema(schema any, stage string) any {
	node, ok := schema.(object)
	if !ok {
		return schema
	}
	out := object{}
	for key, value := range node {
		child, _ := value.(object)
		if only, limited := child["stages"].([]any); !limited || slices.Contains(only, any(stage)) {
			out[key] = stageSchema(value, stage)
		}
	}
	return out
}

func packageOf(m *ast.Module) string { return strings.TrimPrefix(m.Package.Path.String(), "data.") }

// readModules parses every .rego file but tests. It refuses what a team might
// take to be in force although it would be passed over.
func readModules(files fs.FS, label string) (map[string]*ast.Module, error) {
	modules := map[string]*ast.Module{}
	err := fs.WalkDir(files, ".", func(name string, d fs.DirEntry, err error) error {
		switch base := strings.ToLower(path.Base(name)); {
		case err != nil:
			return err
		case name != "." && base[0] == '.' && d.IsDir():
			return fs.SkipDir
		case d.IsDir() || base[0] == '.' || strings.HasSuffix(base, "_test.rego"):
			return nil
		case base == "data.json" || base == "data.yaml":
			return fmt.Errorf("%s: data files are not loaded; write the values in a .rego file", name)
		case !strings.HasSuffix(base, ".rego"):
			if info, err := fs.Stat(files, name); err == nil && info.IsDir() {
				return fmt.Errorf("%s: links to folders are not followed; copy the folder", name)
			}
			return nil
		}
		source, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		name = path.Join(label, name)
		m, err := ast.ParseModule(name, string(source))
		if err != nil {
			return err
		}
		if pkg := packageOf(m); !slices.Contains(stageNames, pkg) && pkg != "lib" && !strings.HasPrefix(pkg, "lib.") {
			return fmt.Errorf("%s: package %s is never asked; use %s, or lib for shared rules", name, pkg, strings.Join(stageNames, ", "))
		}
		modules[name] = m
		return nil
	})
	return modules, err
}

// A denial is one element of a deny set.
type denial struct {
	scope.Problem
	Code string `json:"code"`
}

// eval returns the stage's denials. Whatever goes wrong is one.
func (st stages) eval(ctx context.Context, stage string, in object) []denial {
	failed := func(why any) []denial {
		return []denial{{Problem: scope.Problem{
			Cause: fmt.Sprintf("the policy %s could not decide, which refuses: %.500s", stage, why),
			Fix:   "ask whoever keeps the policies to mend it",
		}}}
	}
	value, err := ast.InterfaceToValue(in)
	if err != nil {
		return failed(err)
	}
	ctx, cancel := context.WithTimeout(ctx, evalTimeout)
	defer cancel()
	results, err := st[stage].Eval(ctx, rego.EvalParsedInput(value))
	if err != nil {
		return failed(err)
	}
	if len(results) != 1 {
		return failed("deny is undefined")
	}
	elements, ok := results[0].Expressions[0].Value.([]any)
	if !ok {
		return failed("deny is not a set")
	}
	denials := make([]denial, len(elements))
	for i, element := range elements {
		if message, ok := element.(string); ok {
			element = object{"cause": message}
		}
		raw, err := json.Marshal(element)
		if err != nil || json.Unmarshal(raw, &denials[i]) != nil || denials[i].Cause == "" {
			return failed(fmt.Sprintf("deny holds %s, which is neither a message nor an object with a cause", raw))
		}
	}
	return denials
}
