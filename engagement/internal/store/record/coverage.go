package record

import (
	"context"
	"fmt"
	"math"
	"net/netip"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/coverage"
	"engage/engagement/internal/store/flows"
	"engage/engagement/internal/store/pg"
	"engage/scope"
)

// portsOf gives ports their protocol. ICMP has none, so any stands for all of it.
func portsOf(protocol string, ports scope.Ports) scope.Ports {
	if protocol == string(scope.ICMP) && len(ports) > 0 {
		return scope.Ports{{Proto: scope.ICMP, To: math.MaxUint16}}
	}
	for i := range ports {
		ports[i].Proto = scope.Proto(protocol)
	}
	return ports
}

func tcpPorts(numbers []int) scope.Ports {
	var ports flows.Ports
	for _, n := range numbers {
		ports.Add(n)
	}
	return ports.Of(scope.TCP)
}

// sendersOf is the SQL for the senders, as the table tried has them, of a query or a request f.
const sendersOf = `CASE WHEN f.run <> '' THEN ARRAY[f.run] ELSE coalesce((SELECT array_agg(id ORDER BY id) FROM runs r
	WHERE r.vm = f.vm AND f.at BETWEEN r.started AND coalesce(r.ended, 'infinity')), ARRAY[f.vm]) END`

// Conditions on a query, and on a request to the proxy.
const (
	queryAnswered = `verdict = 'allowed' AND NOT exclusion AND answers IS NOT NULL`
	requestSent   = `verdict = 'allowed' AND NOT replayed AND NOT tool_source AND NOT service AND via = '' AND address IS NOT NULL`
)

// A disturbance is a run whose probes prove nothing: those to one host, or with no host, all.
type disturbance struct{ Run, Host string }

type disturbances map[disturbance]bool

// disturbancesOf reads the runs that did not succeed or have one of the conditions, and those that
// were going on as a host failed: what they sent there may have reached nothing that could answer.
func disturbancesOf(ctx context.Context, conn pg.Conn, engagementID string, disturbing []engagement.Condition) (disturbances, error) {
	rows, err := pg.Values[disturbance](ctx, conn, `SELECT id AS run, '' AS host FROM runs
			WHERE engagement_id = $1 AND (state <> 'finished' OR exit_code IS DISTINCT FROM 0 OR conditions && $2)
		UNION ALL SELECT unnest(runs), host(address) FROM shutdowns WHERE engagement_id = $1`, engagementID, disturbing)
	all := disturbances{}
	for _, d := range rows {
		all[d] = true
	}
	return all, err
}

func (d disturbances) spare(senders []string, host string) bool {
	return !slices.ContainsFunc(senders, func(run string) bool { return d[disturbance{run, ""}] || d[disturbance{run, host}] })
}

// Testing reads what an engagement's guests tried. A run counts as disturbed
// unless its command succeeded, with none of the given conditions; a flow of no
// one run, if a run in its VM was disturbed at the time.
func (q Queries) Testing(ctx context.Context, engagementID string, disturbing []engagement.Condition) (r coverage.Record, err error) {
	tries, err := allTries(ctx, q.conn, engagementID)
	if err != nil {
		return r, fmt.Errorf("read the addresses that were tried: %w", err)
	}
	disturbed, err := disturbancesOf(ctx, q.conn, engagementID, disturbing)
	if err != nil {
		return r, fmt.Errorf("read which runs were disturbed: %w", err)
	}
	if r.Attempts, err = attemptsOf(tries, disturbed); err != nil {
		return r, err
	}
	refused, err := q.refusedNames(ctx, engagementID)
	if err != nil {
		return r, fmt.Errorf("read the names that were refused: %w", err)
	}
	r.Attempts = append(r.Attempts, refused...)
	r.Lookups, err = pg.Values[coverage.Lookup](ctx, q.conn, `SELECT DISTINCT `+sendersOf+` AS senders, name, host(a) AS address
		FROM queries f, unnest(answers) a WHERE engagement_id = $1 AND `+queryAnswered, engagementID)
	if err != nil {
		return r, fmt.Errorf("read the lookups: %w", err)
	}
	r.Probes, err = requestProbes(ctx, q.conn, `SELECT senders, host(address) AS address, name, bool_or(code <> 'no_answer') AS answered, array_agg(DISTINCT port) AS ports
		FROM (SELECT DISTINCT `+sendersOf+` AS senders, address, name, code, port FROM proxy_requests f WHERE engagement_id = $1 AND `+requestSent+`) t
		GROUP BY 1, 2, 3`, engagementID)
	if err != nil {
		return r, err
	}
	named, err := namedProbes(tries, r.Lookups)
	r.Probes = append(named, r.Probes...)
	for i, p := range r.Probes {
		r.Probes[i].Tested = p.Left && disturbed.spare(p.Senders, p.Address)
	}
	return r, err
}

// namedProbes returns the tries that may count for a name: those that asked for one, or went where one led.
func namedProbes(tries []*try, lookups []coverage.Lookup) (probes []coverage.Probe, err error) {
	led := map[string]bool{}
	for _, l := range lookups {
		led[l.Address] = true
	}
	for _, t := range tries {
		if t.Fate == fateBlocked || !led[t.Host] && (t.ServerName == "" || t.ServerName == t.Host) {
			continue
		}
		var ports flows.Ports
		if err := ports.AddBytes(t.Ports); err != nil {
			return nil, err
		}
		probes = append(probes, coverage.Probe{
			Senders: t.Senders, Address: t.Host, ServerName: t.ServerName, Ports: portsOf(t.Protocol, ports.Of(scope.TCP)), Left: t.Fate == fateLeft, Answered: t.Answered,
		})
	}
	return probes, nil
}

func requestProbes(ctx context.Context, conn pg.Conn, sql string, args ...any) ([]coverage.Probe, error) {
	rows, err := pg.Values[struct {
		Senders       []string
		Address, Name string
		Answered      bool
		Ports         []int
	}](ctx, conn, sql, args...)
	if err != nil {
		return nil, fmt.Errorf("read the requests: %w", err)
	}
	probes := make([]coverage.Probe, len(rows))
	for i, r := range rows {
		probes[i] = coverage.Probe{Senders: r.Senders, Address: r.Address, ServerName: r.Name, Ports: tcpPorts(r.Ports), Left: true, Answered: r.Answered}
	}
	return probes, nil
}

func (q Queries) refusedNames(ctx context.Context, engagementID string) (refused []coverage.Attempt, err error) {
	rows, err := pg.Values[struct {
		Name  string
		Ports []int
	}](ctx, q.conn, `SELECT name, array_agg(port) FILTER (WHERE port > 0) AS ports FROM (
			SELECT name, 0 AS port FROM queries WHERE engagement_id = $1 AND `+queryBlocked+` AND type <> 'PTR'
			UNION SELECT name, port FROM proxy_requests WHERE engagement_id = $1 AND verdict = 'blocked') t WHERE name <> '' GROUP BY 1`, engagementID)
	for _, row := range rows {
		if _, err := netip.ParseAddr(row.Name); err != nil { // a guest can ask for a name that looks like an address
			refused = append(refused, coverage.Attempt{Host: row.Name, Blocked: tcpPorts(row.Ports)})
		}
	}
	return refused, err
}
