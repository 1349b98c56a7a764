package scope

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"engage/internal/typed"

	"go.yaml.in/yaml/v3"
)

const maxPacketRate = 100_000_000

// packetRate refuses 0, which some mean as no cap and some as no traffic.
func (p *parser) packetRate(n *yaml.Node) int64 {
	text := p.text(n, "packets_per_second", 200)
	rate, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	if text != "" && (err != nil || rate < 1 || rate > maxPacketRate || text[0] == '0') {
		p.refuse(n, "packets_per_second is "+quote(text), fmt.Sprintf("write a whole number from 1 to %d, with no separators", maxPacketRate))
	}
	return rate
}

// Units keep the case of their b, which tells bits from bytes.
var (
	rateUnits = map[string]float64{"bit": 1, "bits": 1, "bit/s": 1, "bits/s": 1, "bps": 1, "b/s": 1, "B/s": 8}
	sizeUnits = map[string]float64{"B": 1}

	multiples = map[string]float64{
		"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12,
		"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40,
	}
	quantityForm = regexp.MustCompile(`^(\d+(?:\.\d+)?)[\s\pZ]*((?i:[kmgt]i?)?)(\S*)$`)
)

func (p *parser) quantity(n *yaml.Node, key string, units map[string]float64, least float64, fix string) int64 {
	text := p.text(n, key, 200)
	if text == "" {
		return 0
	}
	if m := quantityForm.FindStringSubmatch(text); m != nil {
		number, _ := strconv.ParseFloat(m[1], 64) // out of range gives infinity
		unit := strings.Replace(m[3], "Bit", "bit", 1)
		if v := number * multiples[strings.ToLower(m[2])] * units[unit]; v >= least && v < 1<<60 {
			return int64(v + 0.5)
		}
	}
	p.refuse(n, key+" is "+quote(text)+", which has no clear unit or is out of range", fix)
	return 0
}

func (p *parser) duration(n *yaml.Node, key string) time.Duration {
	text := p.text(n, key, 200)
	if text == "" {
		return 0
	}
	d, err := typed.Duration(text)
	if err != nil || d < time.Second || d > 365*day {
		p.refuse(n, key+" is "+quote(text), "write a time from 1s to 365d, as in 90s, 10m or 2h")
		return 0
	}
	return d
}
