package results

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"engage/engagement/internal/txn/txntest"
)

func TestAReportAddsNoMoreThanItsAllowance(t *testing.T) {
	db, e := txntest.Open(t, "[203.0.113.0/24]")
	s := New(db, nil, slog.New(slog.DiscardHandler))
	for i, left := range []allowance{{records: 3, bytes: 1 << 20}, {records: 1000, bytes: 600}} {
		var report bytes.Buffer
		for port := range 10 {
			report.WriteString(nucleiLine(fmt.Sprint(i, "-", port), "low", "203.0.113.1"))
		}
		source := newUpload(e.ID, "much", txntest.Admin)
		if err := s.upload(t.Context(), txntest.Admin, source, &report); err != nil {
			t.Fatal(err)
		}
		in := reading{results: s, actor: txntest.Admin, source: source, left: &left}
		if err := in.read(t.Context()); err != nil || in.result.NewFindings != 3 || !in.result.Partial || !slices.Contains(in.result.Warnings, errAllowance.Error()) {
			t.Errorf("allowance %d let in %+v, %v", i, in.result, err)
		}
	}
}

func nucleiLine(template, severity, host string) string {
	return fmt.Sprintf(`{"template-id":%q,"info":{"name":"Title of %[1]s","severity":%q},"type":"tcp","host":"%s:443","matched-at":"%[3]s:443"}`+"\n", template, severity, host)
}
