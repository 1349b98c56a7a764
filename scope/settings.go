package scope

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// A setting is a clause that a scope has once. Summaries and differences are
// both made from the one list of them, so neither can forget a key.
type setting struct {
	key    string
	text   string // empty if the scope does not have it
	status Status
	limit  int64 // for a key under limits; zero is none
}

func (s *Scope) settings() []setting {
	w := s.Window
	instant := func(t time.Time, otherwise string) string {
		if t.IsZero() {
			return otherwise
		}
		return t.Format("2006-01-02 15:04:05 MST")
	}
	period := func(p *Period) string {
		return instant(p.Start, "the start") + " until " + instant(p.End, "7 days later")
	}
	hours := strings.Join(w.Hours, "; ")
	if hours != "" {
		hours += " in " + w.Timezone
	}
	toolUplink, caps := s.ToolUplink, s.Limits
	if len(s.ToolSources) == 0 {
		caps.ToolBytes = 0
	}
	if len(s.Services) == 0 {
		caps.ServiceBytes = 0
	}
	if len(s.Aside()) == 0 {
		toolUplink = ""
	}
	all := []setting{
		{key: "authorization.client", text: s.Authorization.Client, status: RecordedOnly},
		{key: "authorization.reference", text: s.Authorization.Reference, status: RecordedOnly},
		{key: "authorization.contact", text: s.Authorization.Contact, status: RecordedOnly},
		{key: "follows", text: s.Follows, status: RecordedOnly},
		{key: "objective", text: s.Objective, status: RecordedOnly},
		{key: "window", text: "from " + period(&Period{w.Start, w.End}), status: Enforced},
		{key: "window.hours", text: hours, status: Enforced},
		{key: "window.blackouts", text: joinEach(w.Blackouts, "; ", period), status: Enforced},
	}
	for _, l := range limits {
		set := setting{key: "limits." + l.key, status: Enforced, limit: *l.field(&caps)}
		if set.limit != 0 {
			set.text = l.unit.write(set.limit)
		}
		all = append(all, set)
	}
	return append(all, []setting{
		{key: "uplink", text: cmp.Or(s.Uplink, HostUplink), status: Enforced},
		{key: "tool_uplink", text: toolUplink, status: Enforced},
		// A tool can leave it out of a connection that engage does not read.
		{key: "header", text: s.Header.String(), status: WhereRead},
		{key: "isolation", text: s.Isolation, status: Enforced},
		// Only the text of a command is judged, so this does not bind a guest either.
		{key: "agent_impact", text: s.agentTerms(), status: ApprovalGated},
		// A run may ask for another, so it binds nobody.
		{key: "toolkit", text: s.Toolkit, status: RecordedOnly},
	}...)
}

func joinEach[T any](items []T, between string, text func(*T) string) string {
	texts := make([]string, len(items))
	for i := range items {
		texts[i] = text(&items[i])
	}
	return strings.Join(texts, between)
}

// exactly writes n with the largest multiple that divides it. Rounding would
// make two different limits read the same.
func exactly(n int64, unit string) string {
	for _, prefix := range []string{"Ti", "T", "Gi", "G", "Mi", "M", "k", "Ki"} {
		if m := int64(multiples[strings.ToLower(prefix)]); n%m == 0 {
			return fmt.Sprintf("%d %s%s", n/m, prefix, unit)
		}
	}
	return fmt.Sprintf("%d %s", n, unit)
}

// shortDuration writes 1h for 1h0m0s.
func shortDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
