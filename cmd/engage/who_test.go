package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"engage/internal/typed"
)

func TestParseWho(t *testing.T) {
	now := time.Date(2027, 1, 12, 15, 0, 0, 0, time.FixedZone("CET", 3600))
	for args, want := range map[string]string{
		"14:07 203.0.113.7":                              "2027-01-12T13:07:00Z 203.0.113.7 0",
		"23:30 203.0.113.7 443":                          "2027-01-11T22:30:00Z 203.0.113.7 443",
		"9:05:01.5 UTC 203.0.113.0/24":                   "2027-01-12T09:05:01.5Z 203.0.113.0/24 0",
		"2027-01-10 14:07 [2001:db8::1]:53":              "2027-01-10T13:07:00Z 2001:db8::1 53",
		"2027-01-10 14:07:31 -0500 2001:db8::1 53":       "2027-01-10T19:07:31Z 2001:db8::1 53",
		"2027-01-10t14:07:31,25z 203.0.113.7:80":         "2027-01-10T14:07:31.25Z 203.0.113.7 80",
		"[10/Jan/2027:14:07:31 +0200] 203.0.113.7":       "2027-01-10T12:07:31Z 203.0.113.7 0",
		"1799762851 203.0.113.7":                         "2027-01-12T14:07:31Z 203.0.113.7 0",
		"now 203.0.113.7":                                "2027-01-12T14:00:00Z 203.0.113.7 0",
		"01/02/2027 14:07 203.0.113.7":                   "is not a time",
		"14:07 IST 203.0.113.7":                          "is not a time",
		"2027-01-10 203.0.113.7":                         "2027-01-10T11:00:00Z 203.0.113.7 0 43200",
		"2027-01-10 UTC 203.0.113.7":                     "2027-01-10T12:00:00Z 203.0.113.7 0 43200",
		"2027-01-12 203.0.113.7":                         "2027-01-12T06:30:00Z 203.0.113.7 0 27000",
		"203.0.113.7 14:07":                              "the time comes first",
		"14:07 app.example.com":                          "2027-01-12T13:07:00Z app.example.com 0",
		"14:07 app.example.com:8443":                     "app.example.com 8443",
		"14:07 https://app.example.com/login":            "app.example.com 443",
		"2027-01-10T14:07:31+01:00 203.0.113.7:80 70000": "is not an address",
	} {
		req, err := parseWho(strings.Fields(args), now)
		got := fmt.Sprint(req.At.UTC().Format(time.RFC3339Nano), " ", req.Address, " ", req.Port, " ", req.WithinSeconds)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("who %s: got %s, want %s", args, got, want)
		}
	}
}

func TestAShownTimeHasItsZoneAndCanBeTypedBack(t *testing.T) {
	moment := time.Date(2027, 1, 11, 12, 0, 0, 0, time.UTC)
	elsewhere := moment.In(time.FixedZone("", 20700))
	shown := when(&moment)
	if got, err := typed.Time(shown, elsewhere); err != nil || !got.Equal(moment) {
		t.Errorf("%q means %v in another zone, error %v", shown, got, err)
	}
}
