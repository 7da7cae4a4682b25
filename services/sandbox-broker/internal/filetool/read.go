package filetool

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/filestore"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
)

const (
	// sniffLength is how much of a file decides whether it is text.
	sniffLength = 8 << 10
	goOn        = "\n[Bytes %d to %d of %d. For the next part, call read_file with offset %[2]d.]"
)

func (c *call) read(ctx context.Context) (any, error) {
	size, folder, err := c.file.stat(ctx)
	switch {
	case err != nil:
		return nil, err
	case folder && size == 0 && c.GetModelLimit() > 0:
		return "[The folder is empty.]", nil
	case size == 0 && c.GetModelLimit() > 0:
		return "[The file is empty.]", nil
	case folder:
		return c.readText(ctx, size)
	}
	start, err := c.file.part(ctx, 0, sniffLength)
	if err != nil {
		return nil, err
	}
	if mimeType := filestore.ShownType(start); mimeType != "" {
		return fmt.Sprintf("[%q (%s, %d bytes) is attached.]", c.file.path, mimeType, size), c.attachFile(ctx, size)
	}
	if err := c.checkText(start, size); err != nil {
		return nil, err
	}
	return c.readText(ctx, size)
}

// checkText lets through text in an 8-bit encoding, most of which can be read as it is.
func (c *call) checkText(start []byte, size int64) error {
	mimeType := http.DetectContentType(start)
	if !bytes.Contains(start, []byte{0}) && (strings.HasPrefix(mimeType, "text/") || utf8.Valid(start[:wholeLength(start)])) {
		return nil
	}
	return mistakef("%.200q is not UTF-8 text but a binary file (%s, %d bytes); use a program on it", c.file.path, mimeType, size)
}

func (c *call) attachFile(ctx context.Context, size int64) error {
	name := files.NamesFor([]string{c.file.name()})[0]
	if err := c.Files.CheckSize(name, size); err != nil {
		return err
	}
	return c.attach(ctx, func() (*corev1.File, error) {
		content, sink := io.Pipe()
		copied := make(chan struct{})
		go func() {
			defer close(copied)
			sink.CloseWithError(c.file.copyTo(ctx, sink))
		}()
		defer func() { <-copied }()
		defer content.Close()
		return c.Files.Put(ctx, c.run.Tenant, name, "", content)
	})
}

// readText returns the part that was asked for. A model gets no more than it is shown, and is told
// how to go on. A step gets the bare text.
func (c *call) readText(ctx context.Context, size int64) (string, error) {
	if c.arguments.Offset > float64(size) {
		return "", mistakef("the offset is past the end of %.200q, which has %d bytes", c.file.path, size)
	}
	offset, limit := int64(c.arguments.Offset), c.GetModelLimit()
	count := int64(min(cmp.Or(c.arguments.Limit, float64(size)), float64(size-offset)))
	if limit == 0 && count > int64(c.Limit) {
		return "", mistakef("%v; read a part of it with offset and limit", config.TooLarge(fmt.Sprintf("the text of %.200q", c.file.path), "step_output", c.Limit))
	}
	if limit > 0 && (count > limit || offset+count < size) {
		count = min(count, max(limit-int64(len(fmt.Sprintf(goOn, size, size, size))), 1))
	}
	data, err := c.file.part(ctx, offset, count+2*utf8.UTFMax)
	if err != nil {
		return "", err
	}
	from, to := characters(data, offset > 0, int(count))
	text := legible(data[from:to])
	if end := offset + int64(to); limit > 0 && end < size {
		text += fmt.Sprintf(goOn, offset+int64(from), end, size)
	}
	return text, nil
}

// characters returns the bounds of the whole characters in the first count bytes of data, or of
// one character if there is none, so that reading always gets on.
func characters(data []byte, midway bool, count int) (from, to int) {
	for midway && from < min(len(data), utf8.UTFMax-1) && !utf8.RuneStart(data[from]) {
		from++
	}
	if to = len(data); count < to {
		to = wholeLength(data[:count])
	}
	if to <= from {
		_, width := utf8.DecodeRune(data[from:])
		to = from + width
	}
	return from, to
}

// wholeLength is the length of data without a last character that is cut off.
func wholeLength(data []byte) int {
	for i := len(data) - 1; i >= max(len(data)-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(data[i]) {
			if !utf8.FullRune(data[i:]) {
				return i
			}
			break
		}
	}
	return len(data)
}

// legible marks what is not UTF-8 with a question mark, since U+FFFD would make the text longer.
func legible(data []byte) string {
	return strings.ToValidUTF8(string(data), "?")
}
