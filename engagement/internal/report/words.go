package report

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"engage/engagement"
	"engage/findings"
	"engage/internal/safe"
)

// Outcome says how a run ended and what happened to it, as in "exit 0; throttled".
func Outcome(r engagement.Run) string {
	words := []string{string(r.State)}
	if r.State == engagement.RunFinished && r.ExitCode != nil {
		words[0] = fmt.Sprint("exit ", *r.ExitCode)
	}
	for _, c := range r.Conditions {
		words = append(words, string(c))
	}
	return strings.ReplaceAll(strings.Join(words, "; "), "_", " ")
}

// verb agrees with a count.
func verb[N int | int64 | float64](n N, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

func day(t time.Time) string    { return t.UTC().Format("2 January 2006") }
func minute(t time.Time) string { return t.UTC().Format("2006-01-02 15:04") }
func second(t time.Time) string { return t.UTC().Format(time.DateTime) }

func compareAssets(a, b findings.Asset) int {
	x, _ := netip.ParseAddr(a.Address) // none sorts first
	y, _ := netip.ParseAddr(b.Address)
	return cmp.Or(x.Compare(y), cmp.Compare(a.Protocol, b.Protocol), a.Port-b.Port, cmp.Compare(a.Hostname, b.Hostname))
}

func clean(s string) string { return safe.Text(strings.TrimSpace(s)) }
