package nft

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// compile turns a rule into the kernel's expressions.
func compile(r Rule) []expr.Any {
	var c compiler
	for _, term := range r {
		c.term(term)
	}
	return c.out
}

type compiler struct {
	out    []expr.Any
	family uint8 // what the rule has checked so far
}

func (c *compiler) emit(e ...expr.Any) { c.out = append(c.out, e...) }

// need checks the family before a field is read: an offset means something else
// in the other family's header.
func (c *compiler) need(fields ...Field) {
	for _, f := range fields {
		if f.family != 0 && f.family != c.family {
			c.term(FamilyOf.Is(Byte(f.family)))
		}
	}
}

func (c *compiler) load(f Field, reg uint32) {
	switch f.source {
	case fromMeta:
		c.emit(&expr.Meta{Key: expr.MetaKey(f.key), Register: reg})
	case fromConntrack:
		c.emit(&expr.Ct{Key: expr.CtKey(f.key), Register: reg})
	case fromNetwork:
		c.emit(&expr.Payload{Base: expr.PayloadBaseNetworkHeader, Offset: f.key, Len: f.size, DestRegister: reg})
	case fromTransport:
		c.emit(&expr.Payload{Base: expr.PayloadBaseTransportHeader, Offset: f.key, Len: f.size, DestRegister: reg})
	case fromRoute:
		c.emit(&expr.Fib{FlagDADDR: true, ResultADDRTYPE: true, Register: reg})
	}
}

// register names the register at an offset of so many words, as the kernel reports it.
func register(words uint32) uint32 {
	if words%4 == 0 {
		return unix.NFT_REG_1 + words/4
	}
	return unix.NFT_REG32_00 + words
}

var words = map[Word]expr.Any{
	Accept:     &expr.Verdict{Kind: expr.VerdictAccept},
	Drop:       &expr.Verdict{Kind: expr.VerdictDrop},
	Return:     &expr.Verdict{Kind: expr.VerdictReturn},
	Masquerade: &expr.Masq{},
	NoTrack:    &expr.Notrack{},
}

func (c *compiler) term(term Term) {
	switch t := term.(type) {
	case compare:
		c.compare(t)
	case lookup:
		c.lookup(t)
	case assign:
		c.emit(&expr.Immediate{Register: 1, Data: t.value.raw})
		c.store(t.field)
	case Limit:
		c.emit(t.expr())
	case Meter:
		c.loadKey(t.Key)
		c.emit(&expr.Dynset{
			SrcRegKey: 1, SetName: t.Set.Name, Operation: unix.NFT_DYNSET_OP_UPDATE,
			Timeout: meterSeconds * time.Second, Exprs: []expr.Any{t.Limit.expr()},
		})
	case Over:
		c.emit(&expr.Quota{Bytes: uint64(t), Over: true})
	case Count:
		c.emit(&expr.Objref{Type: int(nftables.ObjTypeCounter), Name: string(t)})
	case Expire:
		c.emit(&expr.Objref{Type: int(nftables.ObjTypeCtTimeout), Name: string(t)})
	case Log:
		c.emit(&expr.Log{Key: 1<<unix.NFTA_LOG_GROUP | 1<<unix.NFTA_LOG_PREFIX, Group: t.Group, Data: []byte(t.Prefix)})
	case NAT:
		nat := &expr.NAT{Type: expr.NATTypeSourceNAT, Family: uint32(Families[Index(t.To)].Value.raw[0]), RegAddrMin: 1, RegAddrMax: 1}
		if t.Destination {
			nat.Type = expr.NATTypeDestNAT
		}
		if t.Port != 0 {
			nat.RegProtoMin, nat.RegProtoMax, nat.Specified = 2, 2, true
			c.emit(&expr.Immediate{Register: 2, Data: Port(t.Port).raw})
		}
		c.emit(&expr.Immediate{Register: 1, Data: t.To.AsSlice()}, nat)
	case ClampMSS:
		c.emit(&expr.Immediate{Register: 1, Data: Port(uint16(t)).raw},
			&expr.Exthdr{Op: expr.ExthdrOpTcpopt, Type: unix.TCP_MAXSEG, Offset: 2, Len: 2, SourceRegister: 1})
	case Word:
		c.emit(words[t])
	case Jump:
		c.emit(&expr.Verdict{Kind: expr.VerdictJump, Chain: string(t)})
	case Goto:
		c.emit(&expr.Verdict{Kind: expr.VerdictGoto, Chain: string(t)})
	case Note:
	default:
		panic(fmt.Sprintf("nft: no expression for %T", term))
	}
}

func (c *compiler) compare(t compare) {
	c.need(t.field)
	c.load(t.field, 1)
	if t.mask != nil {
		c.emit(&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: t.field.size, Mask: t.mask, Xor: make([]byte, t.field.size)})
	}
	op := expr.CmpOpEq
	if t.not {
		op = expr.CmpOpNeq
	} else if t.field == FamilyOf {
		c.family = t.value[0]
	}
	c.emit(&expr.Cmp{Op: op, Register: 1, Data: t.value})
}

func (c *compiler) loadKey(fields []Field) {
	c.need(fields...)
	var offset uint32
	for _, f := range fields {
		c.load(f, register(offset))
		offset += (f.size + 3) / 4
	}
}

func (c *compiler) lookup(t lookup) {
	c.loadKey(t.fields)
	switch {
	case t.set.Gotos:
		c.emit(&expr.Lookup{SourceRegister: 1, SetName: t.set.Name, DestRegister: unix.NFT_REG_VERDICT, IsDestRegSet: true})
	case t.set.Marks:
		c.emit(&expr.Lookup{SourceRegister: 1, SetName: t.set.Name, DestRegister: 1, IsDestRegSet: true})
		c.store(PacketMark)
	default:
		c.emit(&expr.Lookup{SourceRegister: 1, SetName: t.set.Name})
	}
}

func (c *compiler) store(f Field) {
	if f.source == fromConntrack {
		c.emit(&expr.Ct{Key: expr.CtKey(f.key), Register: 1, SourceRegister: true})
	} else {
		c.emit(&expr.Meta{Key: expr.MetaKey(f.key), Register: 1, SourceRegister: true})
	}
}

func (l Limit) expr() expr.Any {
	e := &expr.Limit{Type: expr.LimitTypePkts, Rate: l.Rate, Unit: expr.LimitTimeSecond, Burst: l.Burst, Over: l.Over}
	if l.PerMinute {
		e.Unit = expr.LimitTimeMinute
	}
	if l.Bytes {
		e.Type = expr.LimitTypePktBytes
	}
	return e
}

// sameRule compares what we would send with what the kernel holds.
func sameRule(want, got []expr.Any) bool {
	return slices.EqualFunc(readable(want), readable(got), func(a, b expr.Any) bool {
		x, err1 := expr.Marshal(unix.NFPROTO_INET, a)
		y, err2 := expr.Marshal(unix.NFPROTO_INET, b)
		return err1 == nil && err2 == nil && bytes.Equal(x, y)
	})
}

// readable leaves out what changes as packets pass, and what the library does not decode.
func readable(rule []expr.Any) []expr.Any {
	out := make([]expr.Any, 0, len(rule))
	for _, e := range rule {
		switch e := e.(type) {
		case *expr.Quota:
			out = append(out, &expr.Quota{Bytes: e.Bytes, Over: e.Over})
		case *expr.Ct:
			if e.SourceRegister {
				e = &expr.Ct{Key: e.Key}
			}
			out = append(out, e)
		default:
			out = append(out, e)
		}
	}
	return out
}
