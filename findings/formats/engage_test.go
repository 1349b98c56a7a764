package formats

import (
	"strings"
	"testing"

	"engage/findings"
)

func TestAnEditedExport(t *testing.T) {
	const name = "written/export-0.1.0.json"
	clean := mustRead(t, fixture(t, name))
	for _, edit := range [][2]string{{`"port": 443`, `"port": "443"`}, {`"port": 443`, `"port": 443.0`}, {`8.1`, `"8,1"`}, {`2020-01-02T03:04:05Z`, `2020-01-02 03:04:05`}} {
		equal(t, edit[1], mustRead(t, damaged(t, name, edit[0], edit[1])), clean)
	}
	for warning, edit := range map[string][2]string{
		"no longer fits its key": {`"port": 443`, `"port": 8443`}, "is none of open": {`"accepted"`, `"wontfix"`}, "gets a new one": {"find-y3p2b5byrvwc", "F1"},
	} {
		if got := mustRead(t, damaged(t, name, edit[0], edit[1])).Summary.Warnings; len(got) == 0 || !strings.Contains(got[0], warning) {
			t.Errorf("%s gives the warnings %q", edit[1], got)
		}
	}
	if _, err := Read(strings.NewReader(damaged(t, name, `"version": 1`, `"version": 2`)), Origin{}, findings.Handler{}); err == nil || !strings.Contains(err.Error(), "upgrade engage") {
		t.Errorf("a newer export gives %v", err)
	}
}
