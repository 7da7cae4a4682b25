package stored

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/filestore"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

const (
	largestImage, largestPDF = 5 * units.MiB, 10 * units.MiB
	// mostFiles and mostBytes bound what one prompt is given.
	mostFiles, mostBytes = 20, 16 * units.MiB
)

// Viewer is a model, as one tenant calls it.
type Viewer struct {
	Tenant, Model string
	Can           provider.Capabilities
	// Assumed means that nobody has said that the model takes media.
	Assumed bool
}

// Filled is a prompt that names no file. It shares what is unchanged with the one that was filled.
type Filled struct {
	Prompt *gatewayv1.Prompt

	library *Library
	viewer  Viewer
	source  *gatewayv1.Prompt
	entries []*entry
}

// entry is a place where a prompt names a file.
type entry struct {
	media   *modelv1.Media
	message int
	file    *corev1.File
	from    io.Reader
	content
}

func (e *entry) shown() bool { return e.flaw == "" }

// Fill returns a prompt with its files, or notes in their place. It fails only when NATS does.
func (l *Library) Fill(ctx context.Context, viewer Viewer, prompt *gatewayv1.Prompt) (*Filled, error) {
	f := &Filled{Prompt: prompt, library: l, viewer: viewer, source: prompt, entries: entriesOf(prompt)}
	if len(f.entries) == 0 {
		return f, nil
	}
	for _, e := range f.entries {
		if err := f.lookUp(ctx, e); err != nil {
			return nil, err
		}
	}
	makeRoom(f.shown())
	for _, e := range f.shown() {
		var err error
		if e.content, err = l.load(viewer.Tenant, e.file, e.from); err != nil {
			return nil, err
		}
		if e.shown() {
			e.flaw = f.objection(e)
		}
	}
	f.write()
	return f, nil
}

func entriesOf(prompt *gatewayv1.Prompt) (entries []*entry) {
	for i, message := range prompt.GetMessages() {
		for _, part := range message.GetParts() {
			for _, media := range append(slices.Clip(part.GetToolResult().GetMedia()), part.GetMedia()) {
				if media.GetFileId() != "" {
					entries = append(entries, &entry{media: media, message: i, content: content{mimeType: media.GetMimeType()}})
				}
			}
		}
	}
	return entries
}

func (f *Filled) shown() []*entry {
	return slices.DeleteFunc(slices.Clone(f.entries), func(e *entry) bool { return !e.shown() })
}

// lookUp rules out what it can without a file's content.
func (f *Filled) lookUp(ctx context.Context, e *entry) (err error) {
	if e.flaw = f.objection(e); !e.shown() {
		return nil
	}
	largest := largestImage
	if e.mimeType == pdfType {
		largest = largestPDF
	}
	switch e.file, e.from, err = f.library.files.Get(ctx, f.viewer.Tenant, e.media.GetFileId()); {
	case errors.Is(err, filestore.ErrNotFound):
		e.flaw = "it no longer exists"
	case err != nil:
		return err
	case e.file.GetSize() > int64(largest):
		e.flaw = "it is over " + largest.String()
	}
	return nil
}

func (e *entry) capability() config.Capability {
	if e.mimeType == pdfType {
		return config.PDFs
	}
	return config.Images
}

// makeRoom keeps the newest files. It goes through them as the conversation did, and frees half of
// the room at a time, so that the prompt's start, which providers cache, seldom changes.
func makeRoom(entries []*entry) {
	oldest, size := 0, units.Size(0)
	for i, e := range entries {
		size += units.Size(e.file.GetSize())
		over := func(share int) bool { return i+1-oldest > mostFiles/share || size > mostBytes/units.Size(share) }
		if !over(1) {
			continue
		}
		for ; over(1) || over(2) && entries[oldest].message < e.message; oldest++ {
			entries[oldest].flaw = "later files have taken its room"
			size -= units.Size(entries[oldest].file.GetSize())
		}
	}
}

// write makes the prompt from the entries, which are in its order.
func (f *Filled) write() {
	f.Prompt = &gatewayv1.Prompt{Messages: slices.Clone(f.source.GetMessages()), Tools: f.source.GetTools(), Options: f.source.GetOptions()}
	rest := f.entries
	fill := func(media *modelv1.Media) (filled *modelv1.Media, note string) {
		if media.GetFileId() == "" {
			return media, ""
		}
		e := rest[0]
		if rest = rest[1:]; !e.shown() {
			return nil, fmt.Sprintf("[The file %.80q is not shown: %s.]", media.GetName(), e.flaw)
		}
		return &modelv1.Media{MimeType: e.mimeType, Name: media.GetName(), Data: e.data}, ""
	}
	for len(rest) > 0 {
		message := &f.Prompt.Messages[rest[0].message]
		filled := &modelv1.Message{Role: (*message).GetRole(), Model: (*message).GetModel()}
		for _, part := range (*message).GetParts() {
			filled.Parts = append(filled.Parts, fillPart(part, fill))
		}
		*message = filled
	}
}

func fillPart(part *modelv1.Part, fill func(*modelv1.Media) (*modelv1.Media, string)) *modelv1.Part {
	if part.GetMedia() != nil {
		media, note := fill(part.GetMedia())
		if media == nil {
			return &modelv1.Part{Content: &modelv1.Part_Text{Text: "\n" + note}}
		}
		return &modelv1.Part{Content: &modelv1.Part_Media{Media: media}}
	}
	result := part.GetToolResult()
	if len(result.GetMedia()) == 0 {
		return part
	}
	filled := &modelv1.ToolResult{CallId: result.GetCallId(), Name: result.GetName(), Text: result.GetText(), IsError: result.GetIsError()}
	for _, named := range result.GetMedia() {
		if media, note := fill(named); note == "" {
			filled.Media = append(filled.Media, media)
		} else {
			filled.Text += "\n" + note
		}
	}
	return &modelv1.Part{Content: &modelv1.Part_ToolResult{ToolResult: filled}}
}
