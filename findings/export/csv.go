package export

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

func writeCSV(w io.Writer, records []Record) error {
	// Without this mark Excel reads UTF-8 as the local code page.
	if _, err := io.WriteString(w, "\ufeff"); err != nil {
		return err
	}
	rows := [][]string{strings.Fields(`id severity status title address hostname port protocol location tool check
		cvss cves cwes description remediation evidence references out_of_scope run first_seen last_seen key`)}
	for _, r := range records {
		rows = append(rows, cells(unicode.MaxRune,
			r.ID, string(r.Severity), string(r.Status), r.Title, r.Address, r.Hostname, number(float64(r.Port)), r.Protocol,
			r.Location, r.Tool, r.Check, number(r.CVSS), strings.Join(r.CVEs, " "), strings.Join(r.CWEs, " "),
			r.Description, r.Remediation, r.Evidence, strings.Join(r.References, "\n"), strconv.FormatBool(r.OutOfScope),
			r.Run, stamp(r.FirstSeen, time.RFC3339), stamp(r.LastSeen, time.RFC3339), r.Key()))
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func number(n float64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}

// maxCell is within the 32,767 characters of a spreadsheet's cell, and the
// 128 KiB of Python's CSV reader, even after apostrophes are added.
const maxCell = 20_000

// A spreadsheet runs a cell that starts like a formula. Where its list
// separator is ";" or a tab it ignores our quoting, and a cell can also start
// after one of those or after a line break. A dash that stands alone or in a
// row of them, as in a list or a PEM header, is left alone there.
var (
	formula      = regexp.MustCompile(`^[\s\p{Z}"]*[=+\-@＝＋－＠]`)
	innerFormula = regexp.MustCompile(`([;\t\n][ "]*)([=+@＝＋－＠]|-[- ]*(?:[\d=+@('"]|[\w.]+[(|!]))`)
)

// cells makes a row safe to open. Characters above highest are spelled out.
func cells(highest rune, row ...string) []string {
	for i, s := range row {
		var b strings.Builder
		for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
			if b.Len() > maxCell {
				b.WriteString("[cut]")
				break
			}
			if r == '\n' || r == '\t' || r <= highest && unicode.IsGraphic(r) {
				b.WriteRune(r)
			} else {
				fmt.Fprint(&b, strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
			}
		}
		if row[i] = innerFormula.ReplaceAllString(b.String(), "$1'$2"); formula.MatchString(b.String()) {
			row[i] = "'" + row[i]
		}
	}
	return row
}
