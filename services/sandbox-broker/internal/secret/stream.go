package secret

import (
	"io"
	"strings"
)

// Stream scrubs what is written to it, however that is split. It passes whole lines on at once,
// so a reply that comes in events is not delayed. Of a line's start it holds back as much as a secret
// could be, whatever it says: holding only a secret's real start would tell a guesser when they are right.
type Stream struct {
	to      io.Writer
	pairs   []string
	longest int
	// starts has the first byte of each spelling.
	starts [256]bool
	held   string
}

// Stream returns a writer, which its owner must Flush at the end.
func (s Scrubber) Stream(to io.Writer) *Stream {
	stream := &Stream{to: to, pairs: s.pairs, longest: s.longest}
	for i := 0; i < len(s.pairs); i += 2 {
		stream.starts[s.pairs[i][0]] = true
	}
	return stream
}

func (s *Stream) Write(data []byte) (int, error) {
	return len(data), s.pass(s.held+string(data), true)
}

// Flush writes what was held back.
func (s *Stream) Flush() error {
	return s.pass(s.held, false)
}

// Cut is Flush for a writer who was stopped, perhaps in the middle of a secret. It leaves out an end
// that starts one of those which the writer was given. For any other secret, that would answer a guess.
func (s *Stream) Cut(given Scrubber) error {
	end := 0
	for end < len(s.held) && !given.continues(s.held[end:]) {
		length, _, _ := s.match(s.held[end:], 1, false)
		end += length
	}
	return s.pass(s.held[:end], false)
}

// continues reports whether more text could make a secret of this one.
func (s Scrubber) continues(text string) bool {
	for i := 0; i < len(s.pairs); i += 2 {
		if len(text) < len(s.pairs[i]) && strings.HasPrefix(s.pairs[i], text) {
			return true
		}
	}
	return false
}

func (s *Stream) pass(text string, more bool) error {
	out, keep := make([]byte, 0, len(text)), 0
	if more {
		keep = max(min(len(text)-strings.LastIndexByte(text, '\n'), s.longest)-1, 0)
	}
	for len(text) > keep {
		length, mark, undecided := s.match(text, len(text)-keep, more)
		if undecided {
			break
		}
		out, text = append(out, mark...), text[length:]
	}
	if s.held = strings.Clone(text); len(out) == 0 {
		return nil
	}
	_, err := s.to.Write(out)
	return err
}

// match says how much of the start of a text to replace, and with what. Only a secret may reach
// past the first so many bytes, and only one of several lines can be undecided.
func (s *Stream) match(text string, most int, more bool) (length int, with string, undecided bool) {
	for i := 0; s.starts[text[0]] && i < len(s.pairs); i += 2 {
		if spelling := s.pairs[i]; strings.HasPrefix(text, spelling) {
			return len(spelling), s.pairs[i+1], false
		} else if more && strings.HasPrefix(spelling, text) {
			return 0, "", true
		}
	}
	for length = 1; length < most && !s.starts[text[length]]; {
		length++
	}
	return length, text[:length], false
}
