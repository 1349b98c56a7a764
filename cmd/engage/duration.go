package main

import (
	"time"

	"engage/internal/typed"
)

// A durationFlag takes days too, as the scope and the console do.
type durationFlag time.Duration

func duration(d *time.Duration, byDefault time.Duration) *durationFlag {
	*d = byDefault
	return (*durationFlag)(d)
}

func (f *durationFlag) Set(text string) error {
	d, err := typed.Duration(text)
	*f = durationFlag(d)
	return err
}

// String is empty for zero, so that the help shows no default.
func (f *durationFlag) String() string {
	if *f == 0 {
		return ""
	}
	return time.Duration(*f).String()
}

func (*durationFlag) Type() string { return "duration" }
