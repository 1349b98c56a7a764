package secrets

import "bytes"

// A Stream redacts text that comes in pieces. Whoever writes the text may watch
// what is held back, and would learn a value a byte at a time if that were just
// what might start one. So only a value that the guest was given is waited for.
// For the others an unfinished line is held back, whatever it says.
type Stream struct {
	r *Redactor
	// slack is how much of what may be a given value is passed on without waiting.
	slack int
	// held is the text, as it came, that has yet to go out or in which a value may
	// yet start. Its first passed bytes are already out, and its first covered
	// bytes belong to a value that started earlier.
	held            []byte
	passed, covered int
}

// Stream starts a stream. A terminal echoes each key as it is typed, so there
// up to three bytes are passed on at once, though they may start a value.
func (r *Redactor) Stream(terminal bool) *Stream {
	if terminal {
		return &Stream{r: r, slack: MinBytes - 1}
	}
	return &Stream{r: r}
}

// Next takes a piece, and returns what can be passed on. That may be the piece itself.
func (s *Stream) Next(piece []byte) []byte { return s.next(piece, flowing) }

// Lull returns what a source that has fallen quiet has written, but for its last
// word, which may be the first part of a value. If a value has spaces, that is the last line.
func (s *Stream) Lull() []byte { return s.next(nil, lull) }

// Idle is Lull with nothing kept back, for a source that may be waiting at a prompt.
func (s *Stream) Idle() []byte { return s.next(nil, idle) }

// End returns what was held back. A given value that is cut off half way is
// still redacted, if enough of it is there to be no coincidence.
func (s *Stream) End() []byte { return s.next(nil, cutOff) }

// A pace says what is known of the text that follows a piece.
type pace int

const (
	flowing pace = iota
	lull         // none for now
	idle         // none until somebody has read this
	whole        // none
	cutOff       // none, though there may have been meant to be more
)

func (s *Stream) next(piece []byte, p pace) []byte {
	s.r.mu.RLock()
	defer s.r.mu.RUnlock()
	if s.r.forms == nil {
		return piece
	}
	s.held = append(s.held, piece...)
	text := s.held
	out := bytes.Clone(text)
	// From open on, a value may yet start; from awaited on, a given one.
	open, awaited := len(text), len(text)
	var found [][2]int // where each value starts and ends
	covered := s.covered
	for i, c := range text {
		if s.r.forms[c] != nil || c == '%' || c == '\\' {
			width, unfinished, given := s.r.longest(text[i:])
			if unfinished {
				open = min(open, i)
			}
			if given {
				awaited = min(awaited, i)
			}
			if i+width > covered && width > 0 {
				covered, found = i+width, append(found, [2]int{i, i + width})
			}
		}
		if i < covered {
			out[i] = '*'
		}
	}

	const noCoincidence = 12
	end := len(text)
	switch {
	case p == flowing:
		end = s.r.lastBoundary(text)
	case p == lull && s.r.spaced:
		end = bytes.LastIndexByte(text, '\n') + 1
	case p == lull && s.r.window > 0:
		end = bytes.LastIndexAny(text, " \n") + 1
	}
	if p == cutOff && len(text)-awaited >= noCoincidence {
		copy(out[awaited:], bytes.Repeat([]byte("*"), len(text)-awaited))
	} else if p < whole && len(text)-awaited > s.slack {
		end = min(end, awaited)
	}
	end = max(end, s.passed)
	out = out[s.passed:end]

	keep := min(open, end)
	covered = s.covered
	for _, value := range found {
		if value[0] < keep {
			covered = value[1]
		}
	}
	s.held, s.passed, s.covered = bytes.Clone(text[keep:]), end-keep, max(covered-keep, 0)
	return out
}

// lastBoundary returns how much of text can go out without splitting a value that
// the guest was not given. It depends on the shape of the text, and of the values
// only on their rough length and on whether one has several lines.
func (r *Redactor) lastBoundary(text []byte) int {
	floor := max(len(text)-r.window, 0)
	if r.multiline {
		return floor
	}
	for end := len(text); ; {
		if end = floor + bytes.LastIndexByte(text[floor:end], '\n'); end < floor {
			return floor
		}
		if !wrapped(bytes.TrimSuffix(text[:end], []byte("\r"))) {
			return end + 1
		}
	}
}

// wrapped reports whether a line ends like one of base64 or hexadecimal that goes on in the next.
func wrapped(line []byte) bool {
	const alphabet, narrowest = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_", 60
	return len(line)-len(bytes.TrimRight(line, alphabet)) >= narrowest
}
