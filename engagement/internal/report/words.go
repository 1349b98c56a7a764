package report

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"engage/engagement"
	"engage/findings"
)

// Outcome says how a run ended and what befell it, as in "exit 0; throttled".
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

// vast is a count that means nothing to a reader.
const vast = 1e12

// number shows a count, and rounds one that only IPv6 can reach.
func number[N int | int64 | float64](n N) string {
	if float64(n) >= vast {
		digits, power, _ := strings.Cut(fmt.Sprintf("%.1e", float64(n)), "e+")
		return digits + "×10" + strings.Map(func(r rune) rune { return []rune("⁰¹²³⁴⁵⁶⁷⁸⁹")[r-'0'] }, power)
	}
	return humanize.Comma(int64(n))
}

func count[N int | int64 | float64](n N, noun string) string {
	if n != 1 {
		noun = english.PluralWord(2, noun, "")
	}
	return number(n) + " " + noun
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

func shorten(s string, width int) string {
	if runes := []rune(s); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return s
}

func compareAssets(a, b findings.Asset) int {
	x, _ := netip.ParseAddr(a.Address) // none sorts first
	y, _ := netip.ParseAddr(b.Address)
	return cmp.Or(x.Compare(y), cmp.Compare(a.Protocol, b.Protocol), a.Port-b.Port, cmp.Compare(a.Hostname, b.Hostname))
}
