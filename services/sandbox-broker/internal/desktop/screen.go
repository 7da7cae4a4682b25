package desktop

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
)

// State is how a screen stands.
type State struct {
	Size, Cursor image.Point
}

// Describe returns the state of a screen that is up.
func Describe(ctx context.Context, session *command.Session) (state State, err error) {
	err = session.Alone(ctx, func() error {
		output, err := look(ctx, session, "xdotool getdisplaygeometry; xdotool getmouselocation", "", 256)
		if err != nil {
			return err
		}
		if _, err := fmt.Sscanf(string(output), "%d %d\nx:%d y:%d", &state.Size.X, &state.Size.Y, &state.Cursor.X, &state.Cursor.Y); err != nil {
			return FailedError(fmt.Sprintf("xdotool gave %q for the screen's size and the pointer's place", output))
		}
		return nil
	})
	return state, err
}

const (
	bytesPerPixel = 4
	// largestDump has room for a header and a table of colours before the pixels.
	largestDump = Width*Height*bytesPerPixel + 64<<10
)

// Screenshot returns a PNG of a screen that is up. Xvfb keeps its pixels in a file, so that takes no
// program but gzip, which shortens the way from a hosted sandbox.
func Screenshot(ctx context.Context, session *command.Session) ([]byte, error) {
	var packed []byte
	err := session.Alone(ctx, func() (err error) {
		// The file is piped, since gzip fails on one that changes as it reads.
		packed, err = look(ctx, session, `cat "$SCRATCH/Xvfb_screen0" | gzip -1`, "", largestDump)
		return err
	})
	if err != nil {
		return nil, err
	}
	picture, err := decodeDump(packed)
	if err != nil {
		return nil, FailedError(fmt.Sprintf("the screen's file in %s is damaged: %v; end Xvfb, and the next action starts it anew", scratch, err))
	}
	var file bytes.Buffer
	err = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&file, picture)
	return file.Bytes(), err
}

// dumpHeader starts a file in X's format XWD. The window's name and the colours follow, and then the pixels.
type dumpHeader struct {
	Length        uint32
	_             [3]uint32
	Width, Height uint32
	_             uint32
	BigEndian     uint32
	_             [3]uint32
	BitsPerPixel  uint32
	BytesPerLine  uint32
	_             [6]uint32
	Colours       uint32
}

// decodeDump trusts nothing in the file, which any command can write.
func decodeDump(packed []byte) (image.Image, error) {
	const bytesPerColour = 12
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	dump, err := io.ReadAll(io.LimitReader(unpacked, largestDump))
	if err != nil {
		return nil, err
	}
	var h dumpHeader
	if _, err := binary.Decode(dump, binary.BigEndian, &h); err != nil {
		return nil, errors.New("it has no header")
	}
	start, stride := int64(h.Length)+int64(h.Colours)*bytesPerColour, int64(h.BytesPerLine)
	switch {
	case h.BitsPerPixel != 8*bytesPerPixel || h.BigEndian != 0 || h.Width == 0 || h.Width > Width || h.Height == 0 || h.Height > Height:
		return nil, errors.New("it is not of this screen's size and depth")
	case stride < int64(h.Width)*bytesPerPixel || start+stride*int64(h.Height) > int64(len(dump)):
		return nil, errors.New("it has too few pixels")
	}
	picture := &image.RGBA{Pix: dump[start:], Stride: int(stride), Rect: image.Rect(0, 0, int(h.Width), int(h.Height))}
	for y := range int(h.Height) {
		for x := range int(h.Width) {
			pixel := picture.Pix[picture.PixOffset(x, y):]
			pixel[0], pixel[2], pixel[3] = pixel[2], pixel[0], 0xff
		}
	}
	return picture, nil
}
