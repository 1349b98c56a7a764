package export

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"engage/internal/safe"
)

func writeCSV(w io.Writer, records []Record) error {
	// Without this mark Excel reads UTF-8 as the local code page.
	if _, err := io.WriteString(w, "\ufeff"); err != nil {
		return err
	}
	rows := [][]string{strings.Fields(`id severity status title address hostname port protocol location tool check
		cvss cves cwes description remediation evidence references out_of_scope run first_seen last_seen key
		impact steps cvss_vector places attachments`)}
	for _, r := range records {
		var places, attachments []string
		for _, p := range r.places() {
			places = append(places, p.String())
		}
		for _, a := range r.Attachments {
			attachments = append(attachments, strings.TrimSpace(a.Name+" "+a.SHA256+" "+a.Caption))
		}
		rows = append(rows, cells(
			r.ID, string(r.Severity), string(r.Status), r.Title, r.Address, r.Hostname, number(float64(r.Port)), r.Protocol,
			r.Location, r.Tool, r.Check, number(r.CVSS), strings.Join(r.CVEs, " "), strings.Join(r.CWEs, " "),
			r.Description, r.Remediation, r.Evidence, strings.Join(r.References, "\n"), strconv.FormatBool(r.OutOfScope),
			r.Run, stamp(r.FirstSeen, time.RFC3339), stamp(r.LastSeen, time.RFC3339), r.Key(),
			r.Impact, r.Steps, r.CVSSVector, strings.Join(places, "\n"), strings.Join(attachments, "\n")))
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func number(n float64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}

// cells makes a row safe to open.
func cells(row ...string) []string {
	for i, s := range row {
		row[i] = safe.Cell(s)
	}
	return row
}
