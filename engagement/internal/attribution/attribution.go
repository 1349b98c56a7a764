// Package attribution says who may have sent a VM's traffic. It is pure.
//
// The guard sees packets and not processes, and takes no guest's word. So a
// command is a candidate from when it starts until its VM ends: it may leave a
// job running, and that job goes on in every fork of the VM.
package attribution

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"engage/engagement"
)

const maxCandidates = 20

// An Activity is a command, or a caller's connections through a guest to one destination.
type Activity struct {
	engagement.Candidate
	// Until is nil while it goes on.
	From  time.Time
	Until *time.Time
}

// A History is all that was done in a VM and in those that it was forked from, the latest first.
type History []Activity

// Traffic is what is to be accounted for.
type Traffic struct {
	First, Last time.Time
	// To, Protocol and Port are of the far end. Each is any if it is unset.
	To       netip.Prefix
	Protocol string
	Port     int
}

// OfFlow returns the traffic of one flow.
func OfFlow(f engagement.Flow) Traffic {
	return Traffic{f.First, f.Last, netip.PrefixFrom(f.Address, f.Address.BitLen()), f.Protocol, f.Port}
}

// mayBeTo reports whether a connection to HOST:PORT could be part of the traffic. A name may lead anywhere.
func (t Traffic) mayBeTo(destination string) bool {
	host, port, _ := net.SplitHostPort(destination)
	if addr, err := netip.ParseAddr(host); err == nil && t.To.IsValid() && !t.To.Contains(addr.Unmap()) {
		return false
	}
	if number, err := strconv.Atoi(port); err == nil && t.Port != 0 && number != t.Port {
		return false
	}
	return t.Protocol == "" || t.Protocol == "tcp"
}

// Candidates lists all that may have sent the traffic, with what was going on at the time first.
type Candidates []engagement.Candidate

// Candidates returns those for some traffic.
func (h History) Candidates(t Traffic) Candidates {
	var all Candidates
	connections := map[[2]string]int{}
	for _, a := range h {
		if a.From.After(t.Last) || a.Connection != "" && !t.mayBeTo(a.Connection) {
			continue
		}
		a.Active = a.Until == nil || !a.Until.Before(t.First)
		if a.Connection != "" {
			key := [2]string{a.Actor, a.Connection}
			if i, listed := connections[key]; listed {
				all[i].Active = all[i].Active || a.Active
				continue
			}
			connections[key] = len(all)
		}
		all = append(all, a.Candidate)
	}
	active := func(c engagement.Candidate) bool { return c.Active }
	return append(slices.DeleteFunc(slices.Clone(all), func(c engagement.Candidate) bool { return !c.Active }), slices.DeleteFunc(all, active)...)
}

// Connected reports whether somebody was connecting through the guest at the time.
func (cs Candidates) Connected() bool {
	return slices.ContainsFunc(cs, func(c engagement.Candidate) bool { return c.Active && c.Connection != "" })
}

// Actors names everybody among the candidates, with commas between them.
func (cs Candidates) Actors() string {
	var actors []string
	for _, c := range cs {
		if !slices.Contains(actors, c.Actor) {
			actors = append(actors, c.Actor)
		}
	}
	return strings.Join(actors, ", ")
}

// Besides returns the candidates as callers see them, or nil if there is none but the given run.
func (cs Candidates) Besides(run string) *engagement.Senders {
	if len(cs) == 0 || len(cs) == 1 && run != "" && cs[0].Run == run {
		return nil
	}
	listed := min(len(cs), maxCandidates)
	return &engagement.Senders{Candidates: slices.Clone(cs[:listed]), More: len(cs) - listed, Actors: cs.Actors()}
}
