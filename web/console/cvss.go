package console

import "strings"

// A cvssMetric is one of the choices of the calculator, which only puts a vector
// together. The server scores it.
type cvssMetric struct {
	Key, Name string
	// Values are named in full. A vector has the first letter.
	Values []string
}

func metric(key, name, values string) cvssMetric {
	return cvssMetric{key, name, strings.Fields(values)}
}

const (
	reach  = "Network Adjacent Local Physical"
	impact = "None Low High"
)

// cvssMetrics are the base metrics of each version, in the order of its vector.
var cvssMetrics = map[string][]cvssMetric{
	"3.1": {
		metric("AV", "Attack vector", reach), metric("AC", "Attack complexity", "Low High"), metric("PR", "Privileges required", impact),
		metric("UI", "User interaction", "None Required"), metric("S", "Scope", "Unchanged Changed"),
		metric("C", "Confidentiality", impact), metric("I", "Integrity", impact), metric("A", "Availability", impact),
	},
	"4.0": {
		metric("AV", "Attack vector", reach), metric("AC", "Attack complexity", "Low High"), metric("AT", "Attack requirements", "None Present"),
		metric("PR", "Privileges required", impact), metric("UI", "User interaction", "None Passive Active"),
		metric("VC", "Vulnerable system's confidentiality", impact), metric("VI", "Vulnerable system's integrity", impact), metric("VA", "Vulnerable system's availability", impact),
		metric("SC", "Subsequent systems' confidentiality", impact), metric("SI", "Subsequent systems' integrity", impact), metric("SA", "Subsequent systems' availability", impact),
	},
}
