package formats

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"engage/findings"
	"engage/findings/internal/bound"
)

// storable checks the package's promise about every string in a report, and
// about any field that is added later.
func storable(t *testing.T, r report) {
	t.Helper()
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.String:
			s := v.String()
			control := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
			if len(s) > bound.Evidence || !utf8.ValidString(s) || strings.ContainsFunc(s, control) {
				t.Fatalf("unsafe string of %d bytes: %.200q", len(s), s)
			}
		case reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		case reflect.Struct:
			for i := range v.NumField() {
				walk(v.Field(i))
			}
		case reflect.Map:
			for _, key := range v.MapKeys() {
				walk(key) // the values are counts and lists of numbers
			}
		}
	}
	walk(reflect.ValueOf(r))
	if _, err := json.Marshal(r); err != nil {
		t.Fatal(err)
	}
	for _, f := range r.Findings {
		equal(t, "a finding cleaned again", f.Normal(), f)
	}
}

// FuzzRead covers every format, since the content picks the reader.
func FuzzRead(f *testing.F) {
	for _, name := range samples(f) {
		f.Add(fixture(f, name))
	}
	f.Fuzz(func(t *testing.T, content string) {
		r, err := readFrom(Origin{Target: "http://192.0.2.7/"}, strings.NewReader(content))
		if errors.Is(err, findings.ErrNotReport) && len(r.Hosts)+len(r.Findings)+len(r.Checks)+len(r.Scans) > 0 {
			t.Fatalf("records from what is no report: %+v", r)
		}
		if r.Summary.Partial && len(r.Summary.Warnings) == 0 {
			t.Fatal("partial, without a warning")
		}
		storable(t, r)
	})
}

func FuzzNormal(f *testing.F) {
	f.Add("192.0.2.7.", "a\r\n\x00\u202e", 80)
	f.Add("::ffff:192.0.2.7", strings.Repeat("\xff é\n", 900), -1)
	f.Fuzz(func(t *testing.T, a, b string, port int) {
		given := findings.Finding{
			Title: b, Asset: findings.Asset{Address: a, Hostname: b, Port: port, Protocol: a}, Location: b, Tool: b, Check: a, Variant: b,
			Evidence: a + b, CVEs: []string{a}, CWEs: []string{a}, References: []string{a},
		}
		storable(t, report{Findings: []findings.Finding{given.Normal()}})
		equal(t, "key after cleaning", given.Normal().Key(), given.Key())
	})
}
