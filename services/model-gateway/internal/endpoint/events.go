package endpoint

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"math"
	"net/http"
	"strings"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// event is one server-sent event, or all of a body that is not a stream.
type event struct {
	name string
	data []byte
}

// decode feeds a body to a decoder, and refuses one that is not a whole answer.
func (x exchange) decode(body io.Reader, header http.Header, decoder Decoder) error {
	empty := true
	for event, err := range events(body) {
		if err != nil {
			return err
		}
		if err := x.interrupted(event, header, empty); err != nil {
			return err
		}
		empty = false
		err = decoder.Decode(event.data)
		if errors.Is(err, io.EOF) {
			break
		}
		if failure, ok := errors.AsType[*provider.Error](err); ok {
			failure.Message = x.scrub(failure.Message)
			return failure
		}
		if err != nil {
			return provider.Errorf(provider.Transient, "%s sent something unreadable (%v): %s", x.address, err, x.quote(string(event.data)))
		}
	}
	switch {
	case decoder.Whole():
		return nil
	case empty && strings.HasPrefix(header.Get("Content-Type"), "text/html"):
		return provider.Errorf(provider.BadSetup, "%s answered with a web page, not as a model's API; check %s", x.address, x.BaseSetting)
	default:
		return provider.Errorf(provider.Transient, "the response from %s ended before the model had finished", x.address)
	}
}

// events splits a body as the HTML standard's event stream format says. Servers mislabel their
// content, so it is the first line that tells a stream from one JSON value. An event's data is
// valid until the next, because they share a buffer.
func events(body io.Reader) iter.Seq2[event, error] {
	return func(yield func(event, error) bool) {
		var current event
		first, plain := true, false
		for line, err := range lines(body) {
			if err != nil {
				yield(event{}, err)
				return
			}
			if first {
				line = bytes.TrimLeft(line, "\ufeff \t")
				first, plain = len(line) == 0, bytes.HasPrefix(line, []byte("["))
			}
			// Gemini also breaks off a stream with an error in plain JSON.
			plain = plain || len(current.data) == 0 && bytes.HasPrefix(line, []byte("{"))
			switch {
			case plain:
				current.addData(line)
			case len(line) > 0:
				current.addField(line)
			case len(current.data) > 0 && !yield(current, nil):
				return
			default:
				current = event{data: current.data[:0]}
			}
		}
		// The standard drops an event that no blank line ends, but servers do end their last one so.
		for _, last := range current.unpack() {
			if len(last.data) > 0 && !yield(last, nil) {
				return
			}
		}
	}
}

// unpack takes apart a JSON array, which is Gemini's stream when a proxy has dropped alt=sse.
func (e *event) unpack() []event {
	if !bytes.HasPrefix(e.data, []byte("[")) {
		return []event{*e}
	}
	items, err := jsontext.Items(string(e.data))
	if err != nil {
		return []event{*e}
	}
	unpacked := make([]event, len(items))
	for i, item := range items {
		unpacked[i] = event{e.name, []byte(item)}
	}
	return unpacked
}

func (e *event) addField(line []byte) {
	switch name, value, _ := bytes.Cut(line, []byte(":")); string(name) {
	case "event":
		e.name = string(bytes.TrimSpace(value))
	case "data":
		e.addData(value)
	case "error":
		// Some releases of llama.cpp report a failure in a field of their own.
		e.name = "error"
		e.addData(value)
	}
}

func (e *event) addData(line []byte) {
	if len(e.data) > 0 {
		e.data = append(e.data, '\n')
	}
	e.data = append(e.data, bytes.TrimSpace(line)...)
}

// lines yields lines of any length that end in LF, CRLF or CR. Each is valid until the next.
func lines(body io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		scanner := bufio.NewScanner(body)
		scanner.Buffer(nil, math.MaxInt)
		searched, afterCR := 0, false
		scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
			start := 0
			if afterCR && bytes.HasPrefix(data, []byte("\n")) {
				start = 1
			}
			// Searching only what is new keeps a very long line from costing quadratic time.
			from := max(start, searched)
			if i := bytes.IndexAny(data[from:], "\r\n"); i >= 0 {
				end := from + i
				searched, afterCR = 0, data[end] == '\r'
				return end + 1, data[start:end], nil
			}
			if searched = len(data); atEOF && len(data) > start {
				return len(data), data[start:], bufio.ErrFinalToken
			}
			return 0, nil, nil
		})
		for scanner.Scan() {
			if !yield(scanner.Bytes(), nil) {
				return
			}
		}
		if err := scanner.Err(); err != nil {
			yield(nil, err)
		}
	}
}
