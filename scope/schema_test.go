package scope

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

func compileSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	compiled, err := jsonschema.NewCompiler().Compile("../docs/scope.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

// The schema's objects and the parser's mappings have the same sets of keys.
func TestSchemaHasTheParsersKeys(t *testing.T) {
	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(Schema()))
	if err != nil {
		t.Fatal(err)
	}
	got, want := map[string]bool{}, map[string]bool{}
	var walk func(any)
	walk = func(node any) {
		children, _ := node.([]any)
		if object, ok := node.(map[string]any); ok {
			children = slices.Collect(maps.Values(object))
			if properties, ok := object["properties"].(map[string]any); ok {
				got[strings.Join(slices.Sorted(maps.Keys(properties)), " ")] = object["additionalProperties"] == false
			}
		}
		for _, child := range children {
			walk(child)
		}
	}
	walk(doc)
	for _, list := range keys {
		want[strings.Join(slices.Sorted(slices.Values(list)), " ")] = true
	}
	same(t, "keys", got, want)
}

// asEditor reads YAML as editors do, for which a date is text.
func asEditor(t *testing.T, source string) any {
	t.Helper()
	var doc any
	quoted := regexp.MustCompile(`: (\d{4}-\d\d-\d\d( \d\d:\d\d)?)`).ReplaceAllString(source, `: "$1"`)
	if err := yaml.Unmarshal([]byte(quoted), &doc); err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestSchemaAgreesWithTheParser(t *testing.T) {
	compiled := compileSchema(t)
	manual, err := os.ReadFile("../docs/scope.md")
	if err != nil {
		t.Fatal(err)
	}
	for source, valid := range map[string]bool{
		string(example(t)): true,
		regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(string(manual))[1]: true,
		header + byName: true,
		header + "targets: 192.0.2.1\nplan: [discover, {discover: {ports: [icmp, 80]}}, {nmap: {silent: true}}, checks, {checks: [tls]}, {each: [http, 22], run: x}]": true,
		header + "targets: 192.0.2.1\nexclude:\nplan: [nmap, {nmap: {udp: [53], scripts: true}}]":                                                                     true,
		header:                 false,
		header + "targets: []": false,
		header + "targets: [{host: a.example, ports: []}]":        false,
		header + "targets: [{host: a.example, ports: [70000]}]":   false,
		header + "targets: [{ports: [80]}]":                       false,
		header + "targets: [a.example]\nexlude: []":               false,
		header + "targets: [a.example]\nversion: 2":               false,
		header + "targets: [a.example]\nplan: [{run: x, nmap: }]": false,
	} {
		_, parsed := Parse([]byte(source))
		if validated := compiled.Validate(asEditor(t, source)); (parsed == nil) != valid || (validated == nil) != valid {
			t.Errorf("%s\nparser: %v\nschema: %v", source, parsed, validated)
		}
	}
	for _, list := range keys {
		for _, key := range list {
			if !regexp.MustCompile("[`.]" + key + "[`.]").Match(manual) {
				t.Errorf("docs/scope.md does not describe %s", key)
			}
		}
	}
}

var update = flag.Bool("update", false, "write the limits into scope.schema.json")

func TestSchemaHasTheLimits(t *testing.T) {
	type object = map[string]any
	mapping := func(properties object) object {
		return object{"type": []string{"object", "null"}, "additionalProperties": false, "properties": properties}
	}
	top, perTarget := object{}, object{}
	top["per_target"] = mapping(perTarget)
	for _, l := range limits {
		value := object{"type": "string", "description": l.about}
		if l.fallback != 0 {
			value["description"] = l.about + " By default " + l.unit.write(l.fallback) + "."
		}
		if l.unit == inPackets {
			value["type"], value["minimum"], value["maximum"] = "integer", 1, maxPacketRate
		}
		if key, ok := strings.CutPrefix(l.key, "per_target."); ok {
			perTarget[key] = value
		} else {
			top[key] = value
		}
	}
	written, err := json.MarshalIndent(mapping(top), "    ", "  ")
	if err != nil {
		t.Fatal(err)
	}
	want := regexp.MustCompile(`(?s)"limits": \{.*?\n    \}`).ReplaceAllLiteralString(schema, `"limits": `+string(written))
	if !*update {
		same(t, "scope.schema.json, which go generate brings up to date", schema, want)
	} else if err := os.WriteFile("scope.schema.json", []byte(want), 0o600); err != nil {
		t.Fatal(err)
	}
}
