package record

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"engage/engagement"
	"engage/engagement/internal/store/flows"
	"engage/engagement/internal/store/pg"
)

var copyBuffers = sync.Pool{New: func() any { return new([]byte) }}

// appendRows copies records into a table that has the columns of an evidenceRow,
// and vm. fill appends a pointer to the value of each of the other columns.
//
// It writes COPY's binary format itself. pgx's CopyFrom looks up an encoder for
// each value, and allocates for most.
func appendRows[T any](ctx context.Context, tx Tx, at Batch, table string, items []T, columns []string, fill func([]any, *T) []any) (err error) {
	if len(items) == 0 {
		return nil
	}
	const header, trailer = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00", "\xff\xff"
	buffer := copyBuffers.Get().(*[]byte)
	var (
		conn = tx.tx.Conn()
		data = append((*buffer)[:0], header...)
		n    = at.Entry * flows.PerEntry
		row  = []any{&n, &at.Engagement, &at.VM, &at.Number}
	)
	for i := range items {
		row = fill(row[:4], &items[i])
		data = binary.BigEndian.AppendUint16(data, uint16(len(row)))
		for _, value := range row {
			if data, err = appendValue(data, conn.TypeMap(), value); err != nil {
				return err
			}
		}
		n++
	}
	data = append(data, trailer...)
	_, err = conn.PgConn().CopyFrom(ctx, bytes.NewReader(data),
		"COPY "+table+" (n, engagement_id, vm, batch, "+strings.Join(columns, ", ")+") FROM STDIN (FORMAT binary)")
	if err == nil { // or else pgx may still be reading it
		*buffer = data
		copyBuffers.Put(buffer)
	}
	return pg.Translate(err)
}

// null is the length of a NULL.
const null = 1<<32 - 1

// appendValue appends a value after its length. An int is for an integer
// column, and an int64 for a bigint.
func appendValue(b []byte, types *pgtype.Map, value any) ([]byte, error) {
	const (
		year2000     = 946_684_800_000_000 // from which Postgres counts microseconds
		inet4, inet6 = 2, 3
	)
	be := binary.BigEndian
	switch v := value.(type) {
	case *string:
		return append(be.AppendUint32(b, uint32(len(*v))), *v...), nil
	case *engagement.Fate:
		return append(be.AppendUint32(b, uint32(len(*v))), *v...), nil
	case *int:
		if *v != int(int32(*v)) {
			return nil, fmt.Errorf("%w: %d is out of range", pg.ErrBadValue, *v)
		}
		return be.AppendUint32(be.AppendUint32(b, 4), uint32(*v)), nil
	case *int64:
		return be.AppendUint64(be.AppendUint32(b, 8), uint64(*v)), nil
	case *bool:
		if *v {
			return append(be.AppendUint32(b, 1), 1), nil
		}
		return append(be.AppendUint32(b, 1), 0), nil
	case *time.Time:
		return be.AppendUint64(be.AppendUint32(b, 8), uint64(v.UnixMicro()-year2000)), nil
	case *netip.Addr:
		family, size := byte(inet6), byte(v.BitLen()/8)
		if v.Is4() {
			family = inet4
		} else if !v.IsValid() {
			return be.AppendUint32(b, null), nil
		}
		return v.WithZone("").AppendBinary(append(be.AppendUint32(b, 4+uint32(size)), family, 8*size, 0, size))
	case *[]string:
		return appendArray(b, types, pgtype.TextArrayOID, *v)
	case *[]netip.Addr:
		return appendArray(b, types, pgtype.InetArrayOID, *v)
	}
	return nil, fmt.Errorf("no column holds a %T", value)
}

// appendArray leaves the work to pgx.
func appendArray(b []byte, types *pgtype.Map, oid uint32, items any) ([]byte, error) {
	array, err := types.Encode(oid, pgtype.BinaryFormatCode, items, nil)
	if array == nil {
		return binary.BigEndian.AppendUint32(b, null), err
	}
	return append(binary.BigEndian.AppendUint32(b, uint32(len(array))), array...), err
}
