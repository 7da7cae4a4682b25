package tokens

import (
	"bytes"
	"compress/zlib"
	"io"
	"regexp"
)

const (
	// mostInflated bounds the work that one document can ask for.
	mostInflated = 16 << 20
	// smallestPage is what a page is taken to need in a document whose pages cannot be counted.
	smallestPage = 256
)

var (
	pageObject   = regexp.MustCompile(`/Type\s*/Page\b`)
	escapedName  = regexp.MustCompile(`/Type\s*/\w*#|/\w*#[4-7]\w+\s*/Page\b`)
	objectStream = regexp.MustCompile(`(?s)/ObjStm.{0,512}?stream\r?\n`)
)

// Pages returns how many pages a PDF has, or more. It looks for their objects and parses nothing,
// so pages that an edit has replaced count too.
func Pages(pdf []byte) int64 {
	byteBound := int64(len(pdf)/smallestPage + 1)
	count, allowance := pageObjects(pdf), int64(mostInflated)
	for _, header := range objectStream.FindAllIndex(pdf, -1) {
		packed, err := zlib.NewReader(bytes.NewReader(pdf[header[1]:]))
		if err != nil {
			return max(byteBound, int64(count))
		}
		objects, err := io.ReadAll(io.LimitReader(packed, allowance))
		count += pageObjects(objects)
		// Even an empty stream costs a decompressor.
		if allowance -= int64(len(objects)) + 1024; err != nil || allowance <= 0 {
			return max(byteBound, int64(count))
		}
	}
	if count == 0 {
		return byteBound
	}
	return int64(count)
}

// pageObjects takes an object whose type is spelt with escapes for a page.
func pageObjects(data []byte) int {
	return len(pageObject.FindAllIndex(data, -1)) + len(escapedName.FindAllIndex(data, -1))
}
