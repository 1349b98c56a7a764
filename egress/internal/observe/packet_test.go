package observe

import (
	"encoding/hex"
	"testing"
)

func FuzzParse(f *testing.F) {
	for _, text := range []string{
		"450000280000000040060000c0000201c00002029c400050",
		"450000380000000040010000c0000202c000020103030000000000004500001c0000000040110000c0000201c00002029c400009",
		"6000000000102c4020010db800000000000000000000000120010db800000000000000000000000211000001000000079c400009",
	} {
		seed, _ := hex.DecodeString(text)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		p := Parse(b)
		if p.Src.BitLen() != p.Dst.BitLen() || p.Later && (p.SrcPort != 0 || p.Quoted.Src.IsValid()) {
			t.Errorf("%x is read as %+v", b, p)
		}
		// The log cuts packets short, which must not change whose they are.
		if short := Parse(b[:min(len(b), 104)]); short.Tuple != p.Tuple || short.Length != p.Length {
			t.Errorf("%x is read as %+v, and its start as %+v", b, p, short)
		}
	})
}
