// Package prose writes numbers and times for people, the same way on every page.
package prose

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Vast is a count of addresses that only IPv6 can reach, and whose digits mean nothing to a reader.
const Vast = 1e12

// Number writes a whole number of any type, or in decimal text, with commas.
// A vast float is rounded.
func Number(n any) string {
	text := fmt.Sprint(n)
	if f, ok := n.(float64); ok {
		if f >= Vast {
			digits, power, _ := strings.Cut(fmt.Sprintf("%.1e", f), "e+")
			return digits + "×10" + strings.Map(func(r rune) rune { return []rune("⁰¹²³⁴⁵⁶⁷⁸⁹")[r-'0'] }, power)
		}
		text = strconv.FormatFloat(f, 'f', 0, 64)
	}
	if number, ok := new(big.Int).SetString(text, 10); ok {
		return humanize.BigComma(number)
	}
	return text
}

// Count writes a number with its noun, as in "1 run" and "1,200 addresses".
func Count(n any, noun string) string {
	number := Number(n)
	if number != "1" {
		noun = english.PluralWord(2, noun, "")
	}
	return number + " " + noun
}

// Time writes t to the second, with its zone: "UTC", or else its offset, since
// an abbreviation such as IST names several zones.
func Time(t time.Time) string {
	if _, offset := t.Zone(); offset == 0 {
		return t.Format(time.DateTime) + " UTC"
	}
	return t.Format(time.DateTime + " -07:00")
}
