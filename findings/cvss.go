package findings

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	cvss31 "github.com/pandatix/go-cvss/31"
	cvss40 "github.com/pandatix/go-cvss/40"
)

// environmental matches a metric of CVSS 3.1's environmental group.
var environmental = regexp.MustCompile(`/(?:[CIA]R|M[A-Z]+):`)

// ParseCVSS reads a vector of CVSS 3.1 or 4.0, and scores it with every metric
// that it has. It also reads a bare score, which has no vector.
func ParseCVSS(text string) (vector string, score float64, err error) {
	text = strings.TrimSpace(text)
	if score, err := strconv.ParseFloat(cmp.Or(text, "0"), 64); err == nil {
		if !(score >= 0 && score <= 10) {
			return "", 0, errors.New("a CVSS score is from 0 to 10")
		}
		return "", score, nil
	}
	switch {
	case strings.HasPrefix(text, "CVSS:3.1/"):
		v, err := cvss31.ParseVector(text)
		if err != nil {
			return "", 0, fmt.Errorf("%.200q is no vector of CVSS 3.1: %w", text, err)
		}
		// The environmental formula differs from the base's even where no metric is modified.
		if environmental.MatchString(v.Vector()) {
			return v.Vector(), v.EnvironmentalScore(), nil
		}
		return v.Vector(), v.TemporalScore(), nil
	case strings.HasPrefix(text, "CVSS:4.0/"):
		v, err := cvss40.ParseVector(text)
		if err != nil {
			return "", 0, fmt.Errorf("%.200q is no vector of CVSS 4.0, which starts with AV, AC, AT, PR, UI, VC, VI, VA, SC, SI and SA: %w", text, err)
		}
		return v.Vector(), v.Score(), nil
	}
	return "", 0, fmt.Errorf("%.200q is neither a score nor a vector that starts with CVSS:3.1/ or CVSS:4.0/", text)
}
