package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/flowpack"
)

// Flows are those of one batch. They travel as a string: the form of package flowpack, in base64.
type Flows []engagement.Flow

// MarshalJSON packs the flows.
func (flows Flows) MarshalJSON() ([]byte, error) {
	packed, err := flowpack.Pack(flows)
	if err != nil {
		return nil, err
	}
	return json.Marshal(packed)
}

// UnmarshalJSON unpacks the flows.
func (flows *Flows) UnmarshalJSON(data []byte) (err error) {
	if data[0] != '"' {
		return flows.readRows(data)
	}
	var packed []byte
	if err := json.Unmarshal(data, &packed); err != nil {
		return err
	}
	*flows, err = flowpack.All(packed)
	return err
}

// textFlows is the form in which the spools of 0.1.0 hold flows:
//
//	{"kinds":[FLOW,…],"rows":"ROW;ROW;"}
//
// A kind is a flow that lacks what a row holds. A row is these, with a space
// between them:
//
//	the index of its kind
//	first, in microseconds since that of the row before, or since 1970
//	last, in microseconds since first
//	port, guest_port, nat_port, packets, bytes, reply_packets and reply_bytes
//	address, which may be empty
type textFlows struct {
	Kinds []engagement.Flow `json:"kinds"`
	Rows  string            `json:"rows"`
}

type rowNumbers [10]int64

func (flows *Flows) readRows(data []byte) error {
	var packed textFlows
	if err := json.Unmarshal(data, &packed); err != nil {
		return err
	}
	count := strings.Count(packed.Rows, ";")
	if count > flowpack.MaxFlows {
		return fmt.Errorf("a batch has %d flows, and the limit is %d", count, flowpack.MaxFlows)
	}
	*flows = make(Flows, 0, count)
	var first int64
	for rest := packed.Rows; rest != ""; {
		row, after, whole := strings.Cut(rest, ";")
		n, address, err := parseRow(row)
		if err != nil || !whole || n[0] < 0 || n[0] >= int64(len(packed.Kinds)) {
			return errors.Join(fmt.Errorf("%.100q is no row of a flow", row), err)
		}
		rest, first = after, first+n[1]
		f := packed.Kinds[n[0]]
		f.First, f.Last, f.Address = time.UnixMicro(first).UTC(), time.UnixMicro(first+n[2]).UTC(), address
		f.Port, f.GuestPort, f.NATPort, f.Packets, f.Bytes, f.ReplyPackets, f.ReplyBytes = int(n[3]), int(n[4]), int(n[5]), n[6], n[7], n[8], n[9]
		*flows = append(*flows, f)
	}
	return nil
}

func parseRow(row string) (numbers rowNumbers, address netip.Addr, err error) {
	for i := range numbers {
		var word string
		word, row, _ = strings.Cut(row, " ")
		if numbers[i], err = strconv.ParseInt(word, 10, 64); err != nil {
			return numbers, address, err
		}
	}
	if row != "" {
		address, err = netip.ParseAddr(row)
	}
	return numbers, address, err
}
