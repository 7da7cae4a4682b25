package stored

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"

	"github.com/runmesh/runmesh/services/internal/filestore"
	"github.com/runmesh/runmesh/services/internal/tokens"
)

const (
	pdfType = "application/pdf"
	damaged = "it is damaged"
	// longestSide is Anthropic's limit, in pixels. mostPages keeps one document from filling a context window.
	longestSide, mostPages = 8000, 100
)

// formats say how an image begins and ends. To decode all of one could take a gigabyte.
var formats = map[string]struct {
	header func(io.Reader) (image.Config, error)
	end    string
}{
	"image/png":  {png.DecodeConfig, "IEND"},
	"image/jpeg": {jpeg.DecodeConfig, "\xff\xd9"},
	"image/gif":  {gif.DecodeConfig, "\x00;"},
}

// inspect takes a file's type from its content, since providers refuse one whose type is wrong.
func inspect(data []byte) content {
	mimeType := filestore.ShownType(data)
	if flaw := flawOf(mimeType, data); flaw != "" {
		return content{flaw: flaw}
	}
	return content{mimeType: mimeType, data: data}
}

func flawOf(mimeType string, data []byte) string {
	switch mimeType {
	case "":
		return "it is no PNG, JPEG, GIF, WebP or PDF"
	case pdfType:
		if !bytes.Contains(data, []byte("%%EOF")) {
			return damaged
		} else if tokens.Pages(data) > mostPages {
			return fmt.Sprintf("it has over %d pages, or they cannot be counted", mostPages)
		}
	case "image/webp":
		// After "RIFF" comes the length of the rest.
		if int64(binary.LittleEndian.Uint32(data[4:])) > int64(len(data)-8) {
			return damaged
		}
	default:
		format := formats[mimeType]
		header, err := format.header(bytes.NewReader(data))
		if err != nil || !bytes.Contains(data, []byte(format.end)) {
			return damaged
		} else if max(header.Width, header.Height) > longestSide {
			return fmt.Sprintf("it is over %d pixels on a side", longestSide)
		}
	}
	return ""
}
