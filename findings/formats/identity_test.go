package formats

import (
	"strings"
	"testing"

	"engage/findings"
)

func TestKeysWithinReports(t *testing.T) {
	for _, name := range fixtures {
		once := mustRead(t, fixture(t, name)).Findings
		d := findings.Compare(once, mustRead(t, fixture(t, name)+fixture(t, name)).Findings)
		equal(t, name+" read twice: new, gone, both", []int{len(d.New), len(d.Gone), len(d.Both)}, []int{0, 0, len(once)})
	}
	weak := fixture(t, "tls-weak.xml")
	first := mustRead(t, weak).Findings
	d := findings.Compare(first, mustRead(t, strings.ReplaceAll(weak, "203.0.113.7", "203.0.113.8")).Findings)
	equal(t, "another host: new, gone, both", []int{len(d.New), len(d.Gone), len(d.Both)}, []int{6, 6, 0})
	reverse := damaged(t, "tls-weak.xml", "<hostnames>", `<hostnames><hostname name="r.example.net" type="PTR"/>`)
	equal(t, "with a reverse name", mustRead(t, reverse).Findings, first)
}
