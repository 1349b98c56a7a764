package planner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/wire"
	"engage/findings"
	"engage/findings/formats"
	"engage/scope"
	"engage/scope/plan"
)

// maxRecords bounds the hosts and services that one run gives to later stages.
const maxRecords = 200_000

// A run is one of a plan's.
type run struct {
	*store.Run
	planned store.PlannedRun
}

func runsOf(ctx context.Context, q store.Queries, p *store.Plan) ([]run, error) {
	stored, err := q.RunsOf(ctx, p)
	if err != nil {
		return nil, fmt.Errorf("reading the plan's runs: %w", err)
	}
	planned := map[string]store.PlannedRun{}
	for _, r := range p.Runs {
		planned[r.ID] = r
	}
	runs := make([]run, len(stored))
	for i, r := range stored {
		runs[i] = run{r, planned[r.ID]}
	}
	return runs, nil
}

func idsOf(runs []run) (ids []string) {
	for _, r := range runs {
		ids = append(ids, r.ID)
	}
	return ids
}

// shortfall says why a later stage cannot build on the run, which must then be repeated.
func (r run) shortfall() string {
	if r.State != engagement.RunFinished && r.State != engagement.RunTimedOut {
		return strings.TrimSuffix("ended as "+string(r.State)+": "+r.StateReason, ": ")
	}
	wasCutOff := slices.Contains(r.Conditions, engagement.UplinkWasDown) || slices.Contains(r.Conditions, engagement.WorkerRestart)
	if wasCutOff && (r.planned.Finds == plan.FindsHosts || r.planned.Finds == plan.FindsAddresses) {
		return "was cut off from its targets for a time, so their silence proves nothing"
	}
	return ""
}

// reports keeps what runs have found, by their IDs. A plan goes by its own runs
// alone: an import or another run's report aims no packet.
type reports map[string]*plan.Known

// readAhead reads what an unfinished plan has found, so that the engagement's lock need not be held for it.
func (f reports) readAhead(ctx context.Context, q store.Queries, engagementID string) error {
	p, err := Latest(ctx, q, engagementID)
	if err != nil || p.State == engagement.PlanDone {
		return err
	}
	runs, err := runsOf(ctx, q, p)
	for _, r := range runs {
		if err == nil && r.shortfall() == "" {
			_, err = f.of(ctx, q, r)
		}
	}
	return err
}

func (f reports) of(ctx context.Context, q store.Queries, r run) (*plan.Known, error) {
	if f[r.ID] != nil {
		return f[r.ID], nil
	}
	known := &plan.Known{}
	// A batch leaves one file.
	if r.planned.Finds != "" && len(r.Artifacts) > 0 {
		blob := &watchedReader{Reader: q.OpenBlob(ctx, r.EngagementID, wire.ArtifactBlob(r.ID, 0), r.Artifacts[0].Size)}
		if r.read(blob, known); blob.trouble != nil {
			return nil, fmt.Errorf("reading what %s found: %w", r.ID, blob.trouble)
		}
	}
	f[r.ID] = known
	return known, nil
}

// read takes what it can from the run's file.
func (r run) read(file io.Reader, known *plan.Known) {
	if r.planned.Finds == plan.FindsAddresses {
		list, _ := io.ReadAll(io.LimitReader(file, plan.MaxLookupBytes))
		known.ReadLookups(string(list))
		return
	}
	room := func() error {
		if len(known.Answered)+len(known.Services) > maxRecords {
			return io.ErrShortBuffer
		}
		return nil
	}
	summary, err := formats.Read(file, formats.Origin{}, findings.Handler{
		Host: func(h findings.Host) error {
			if addr, err := netip.ParseAddr(h.Address); err == nil && h.Up {
				known.Answered = append(known.Answered, addr)
			}
			return room()
		},
		Service: func(s findings.Service) error {
			if addr, err := netip.ParseAddr(s.Address); err == nil && (s.Protocol == "tcp" || s.Protocol == "udp") {
				known.Services = append(known.Services, plan.Service{Addr: addr, Proto: scope.Proto(s.Protocol), Port: uint16(s.Port), Name: s.Name, TLS: s.TLS, Probed: s.Probed})
			}
			return room()
		},
	})
	// Only a whole report shows that the others were silent.
	if err == nil && summary.Format == "nmap" && !summary.Partial && r.ExitCode != nil && *r.ExitCode == 0 {
		known.Probed = r.planned.Probed
	}
}

// A watchedReader tells the store's failure from a file that is cut off.
type watchedReader struct {
	io.Reader
	trouble error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		w.trouble = err
	}
	return n, err
}
