package ledger

import (
	"encoding/json"
	"net/netip"
	"strconv"
	"time"

	"engage/engagement"
)

// appendFlow appends a flow's line, byte for byte as encoding/json would write
// it. Every flow is hashed as it is stored, where that package is too slow.
func appendFlow(b []byte, f *engagement.Flow) []byte {
	b = appendTime(b, `{"flow":{"first":`, f.First)
	b = appendTime(b, `,"last":`, f.Last)
	b = appendAddr(b, `,"address":`, f.Address)
	b = appendInt(b, `,"port":`, f.Port)
	b = appendText(b, `,"protocol":`, f.Protocol)
	b = unlessZero(appendText, b, `,"name":`, f.Name)
	b = unlessZero(appendText, b, `,"server_name":`, f.ServerName)
	b = unlessZero(appendAddr, b, `,"guest_address":`, f.GuestAddress)
	b = unlessZero(appendInt, b, `,"guest_port":`, f.GuestPort)
	b = unlessZero(appendAddr, b, `,"nat_address":`, f.NATAddress)
	b = unlessZero(appendInt, b, `,"nat_port":`, f.NATPort)
	b = unlessZero(appendText, b, `,"origin":`, f.Origin)
	if f.Summary {
		b = append(b, `,"summary":true`...)
	}
	b = appendText(b, `,"verdict":`, string(f.Verdict))
	b = appendText(b, `,"code":`, f.Code)
	b = unlessZero(appendInt, b, `,"line":`, f.Line)
	b = unlessZero(appendText, b, `,"reason":`, f.Reason)
	b = appendInt(b, `,"revision":`, f.Revision)
	b = appendInt(b, `,"packets":`, f.Packets)
	b = appendInt(b, `,"bytes":`, f.Bytes)
	b = appendInt(b, `,"reply_packets":`, f.ReplyPackets)
	b = appendInt(b, `,"reply_bytes":`, f.ReplyBytes)
	b = unlessZero(appendInt, b, `,"router_replies":`, f.RouterReplies)
	b = unlessZero(appendText, b, `,"vm":`, f.VM)
	b = unlessZero(appendText, b, `,"run":`, f.Run)
	b = unlessZero(appendText, b, `,"actor":`, f.Actor)
	return append(b, "}}\n"...)
}

func unlessZero[T comparable](add func([]byte, string, T) []byte, b []byte, key string, v T) []byte {
	var zero T
	if v == zero {
		return b
	}
	return add(b, key, v)
}

func appendInt[N int | int64](b []byte, key string, n N) []byte {
	return strconv.AppendInt(append(b, key...), int64(n), 10)
}

func appendTime(b []byte, key string, t time.Time) []byte {
	return append(t.AppendFormat(append(append(b, key...), '"'), time.RFC3339Nano), '"')
}

// appendAddr takes an address without a zone, which has nothing to escape.
func appendAddr(b []byte, key string, a netip.Addr) []byte {
	return append(a.AppendTo(append(append(b, key...), '"')), '"')
}

func appendText(b []byte, key, text string) []byte {
	b = append(b, key...)
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			quoted, _ := json.Marshal(text) // any string can be
			return append(b, quoted...)
		}
	}
	return append(append(append(b, '"'), text...), '"')
}
