package findings

import "bytes"

func (p *parser) read() error {
	if head, _ := p.in.Head(); bytes.Contains(head, []byte("<nmaprun")) {
		return p.readNmap()
	}
	return ErrNotReport
}
