package scope

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Limits are the caps on an engagement as a whole, with defaults filled in.
// Zero means no cap.
type Limits struct {
	PacketsPerSecond          int64 `json:"packets_per_second"`
	PerTargetPacketsPerSecond int64 `json:"per_target_packets_per_second,omitempty"`
	BitsPerSecond             int64 `json:"bits_per_second,omitempty"`
	TotalEgressBytes          int64 `json:"total_egress_bytes,omitempty"`
	// ToolBytes bounds what is exchanged with tool sources.
	ToolBytes int64 `json:"tool_bytes"`
	// ServiceBytes bounds what is exchanged with services.
	ServiceBytes int64         `json:"service_bytes"`
	RunTimeout   time.Duration `json:"run_timeout_ns"`
	VMTTL        time.Duration `json:"vm_ttl_ns"`
}

// A limit declares one field of [Limits]. Its parsing, default, schema, summary,
// difference, narrowing and the policies' input all follow from this.
type limit struct {
	key      string // below limits, in the file
	inPolicy string
	field    func(*Limits) *int64
	unit     *unit
	fallback int64
	about    string
}

//go:generate go test -run TestSchemaHasTheLimits -update
var limits = []limit{
	{"packets_per_second", "packets_per_second", func(l *Limits) *int64 { return &l.PacketsPerSecond }, inPackets, 1000, "For the engagement as a whole."},
	{"per_target.packets_per_second", "per_target_packets_per_second", func(l *Limits) *int64 { return &l.PerTargetPacketsPerSecond }, inPackets, 300, "For each address of a target that has no cap of its own."},
	{"bandwidth", "bits_per_second", func(l *Limits) *int64 { return &l.BitsPerSecond }, inBits, 0, "As in 10Mbit or 1MB/s."},
	{"total_egress", "total_egress_bytes", func(l *Limits) *int64 { return &l.TotalEgressBytes }, inBytes, 0, "As in 5GiB."},
	{"tool_traffic", "tool_bytes", func(l *Limits) *int64 { return &l.ToolBytes }, inBytes, 2 << 30, "Bytes exchanged with tool sources."},
	{"service_traffic", "service_bytes", func(l *Limits) *int64 { return &l.ServiceBytes }, inBytes, 1 << 30, "Bytes exchanged with services."},
	{"run_timeout", "run_timeout_seconds", func(l *Limits) *int64 { return (*int64)(&l.RunTimeout) }, inTime, int64(time.Hour), "For one command."},
	{"vm_ttl", "vm_ttl_seconds", func(l *Limits) *int64 { return (*int64)(&l.VMTTL) }, inTime, int64(8 * time.Hour), "For a VM that stays."},
}

// A unit reads and writes the values of a limit. An absent key reads as zero.
type unit struct {
	read  func(p *parser, n *yaml.Node, key string) int64
	write func(int64) string
}

var (
	inPackets = &unit{func(p *parser, n *yaml.Node, _ string) int64 { return p.packetRate(n) }, func(n int64) string { return strconv.FormatInt(n, 10) }}
	inTime    = &unit{func(p *parser, n *yaml.Node, key string) int64 { return int64(p.duration(n, key)) }, func(n int64) string { return shortDuration(time.Duration(n)) }}
	inBits    = quantityUnit("bit/s", rateUnits, 8000, "write at least 8kbit, as in 10Mbit for bits a second or 10MB/s for bytes")
	inBytes   = quantityUnit("B", sizeUnits, 1, "write it as in 500MB or 5GiB")
)

func quantityUnit(symbol string, units map[string]float64, least float64, fix string) *unit {
	read := func(p *parser, n *yaml.Node, key string) int64 { return p.quantity(n, key, units, least, fix) }
	return &unit{read, func(n int64) string { return exactly(n, symbol) }}
}

// limitKeys returns the keys of the mapping that holds the limits with a prefix.
func limitKeys(prefix string) (keys []string) {
	for _, l := range limits {
		if rest, ok := strings.CutPrefix(l.key, prefix); ok {
			key, _, _ := strings.Cut(rest, ".")
			keys = append(keys, key)
		}
	}
	return slices.Compact(keys)
}

func (p *parser) limits(n *yaml.Node) {
	found := p.fields(n, "limits")
	perTarget := p.fields(found["per_target"], "limits.per_target")
	for _, l := range limits {
		value := found[l.key]
		if key, ok := strings.CutPrefix(l.key, "per_target."); ok {
			value = perTarget[key]
		}
		*l.field(&p.scope.Limits) = cmp.Or(l.unit.read(p, value, l.key), l.fallback)
	}
}

// ForPolicies returns each limit under the name that policies know. Times are in seconds.
func (all Limits) ForPolicies() map[string]any {
	named := map[string]any{}
	for _, l := range limits {
		named[l.inPolicy] = *l.field(&all)
		if l.unit == inTime {
			named[l.inPolicy] = time.Duration(*l.field(&all)).Seconds()
		}
	}
	return named
}
