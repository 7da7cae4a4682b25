// Package httpbody reads a request's body within a limit, or answers without it.
package httpbody

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/runmesh/runmesh/internal/units"
)

const (
	// linger is how long a refused client may go on sending.
	linger = 2 * time.Second
	// trusted is how much memory is set aside on the word of Content-Length alone.
	trusted = 1 << 20
)

// ErrTooLarge is a body over its limit.
var ErrTooLarge = errors.New("the body is too large")

// Read reads no further than the limit.
func Read(r *http.Request, limit units.Size) ([]byte, error) {
	if r.ContentLength > int64(limit) {
		return nil, ErrTooLarge
	}
	body := bytes.NewBuffer(make([]byte, 0, min(r.ContentLength, trusted)+bytes.MinRead))
	switch size, err := body.ReadFrom(io.LimitReader(r.Body, int64(limit)+1)); {
	case err != nil:
		return nil, Broken(err)
	case size > int64(limit):
		return nil, ErrTooLarge
	default:
		return body.Bytes(), nil
	}
}

// Broken words a failure to read a body.
func Broken(err error) error {
	return fmt.Errorf("the request's body did not arrive whole: %w", err)
}

// Refuse has a request answered without waiting for the rest of its body. Many clients send all
// before they read, and would see only a reset connection, so what still comes is dropped for a
// while. The answer must set Content-Length.
func Refuse(w http.ResponseWriter, r *http.Request, answer func()) {
	if r.ContentLength == 0 {
		answer()
		return
	}
	w.Header().Set("Connection", "close")
	answer()
	connection := http.NewResponseController(w)
	if connection.Flush() == nil && connection.SetReadDeadline(time.Now().Add(linger)) == nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
}
