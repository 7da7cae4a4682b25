package adapt

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/config"
)

// remoteURL leaves out file URLs, which a local server would read from its own disk.
var remoteURL = regexp.MustCompile(`^(?i:https?|gs)://`)

// mediaKind is how a file reaches a model.
type mediaKind int

const (
	unreadable mediaKind = iota
	textFile
	image
	pdf
)

// classify returns a file's kind, and the file with its type in the one spelling that APIs know.
func classify(media *modelv1.Media) (mediaKind, *modelv1.Media) {
	essence, _, _ := strings.Cut(media.GetMimeType(), ";")
	essence = strings.ToLower(strings.TrimSpace(essence))
	if essence == "image/jpg" {
		essence = "image/jpeg"
	}
	media = &modelv1.Media{MimeType: essence, Name: media.GetName(), Data: media.GetData(), Url: media.GetUrl()}
	syntax := essence[strings.LastIndexAny(essence, "/+")+1:]
	switch {
	case strings.HasPrefix(essence, "text/"), syntax == "json", syntax == "xml", syntax == "yaml":
		if media.GetUrl() != "" {
			return unreadable, media
		}
		return textFile, media
	case strings.HasPrefix(essence, "image/"):
		return image, media
	case essence == "application/pdf":
		return pdf, media
	default:
		return unreadable, media
	}
}

// fitMedia returns what stands for a file in a message.
func (f *Fitted) fitMedia(role modelv1.Role, media *modelv1.Media) (*modelv1.Part, error) {
	switch kind, media := classify(media); {
	case kind == textFile:
		return textPart(quoted(media)), nil
	case kind == unreadable:
		return nil, fmt.Errorf("%s cannot be shown to a model, which takes images, PDFs, and text that is given as data; convert it first", describe(media))
	case role != modelv1.Role_ROLE_USER:
		return nil, fmt.Errorf("%s can be shown to a model only in a user's message or a tool's result; move it there", describe(media))
	default:
		return mediaPart(media), f.needToRead(kind, media)
	}
}

// fitResultMedia puts a tool's files in its result. It returns those that must follow in a user's message.
func (f *Fitted) fitResultMedia(result *modelv1.ToolResult, files []*modelv1.Media) (moved []*modelv1.Part, err error) {
	if len(files) == 0 {
		return nil, nil
	}
	text := []string{result.GetText()}
	for _, file := range files {
		kind, media := classify(file)
		if err := f.needToRead(kind, media); err != nil {
			return nil, err
		}
		switch {
		case kind == textFile:
			text = append(text, quoted(media))
		case kind == unreadable:
			// No other model could read it either, and the author does not choose what a tool returns.
			text = append(text, "["+describe(media)+" cannot be shown]")
		case f.can[config.ToolResultMedia]:
			result.Media = append(result.Media, media)
		default:
			text = append(text, "["+describe(media)+" follows the results]")
			moved = append(moved, mediaPart(media))
		}
	}
	if text[0] == "" {
		text = text[1:]
	}
	result.Text = strings.Join(text, "\n")
	if moved != nil {
		moved = append([]*modelv1.Part{textPart("The result of the tool call " + result.GetCallId() + " came with:")}, moved...)
	}
	return moved, nil
}

func (f *Fitted) needToRead(kind mediaKind, media *modelv1.Media) error {
	capability := config.Images
	switch kind {
	case unreadable, textFile:
		return nil
	case pdf:
		capability = config.PDFs
	}
	switch {
	case !f.can[capability]:
		return f.need(capability, "to read "+describe(media))
	case media.GetUrl() == "":
		return nil
	case !remoteURL.MatchString(media.GetUrl()):
		return fmt.Errorf("the URL of %s is not an http, https or gs URL; give one, or the file's data", describe(media))
	default:
		return f.need(config.MediaURLs, "to fetch "+describe(media)+" from its URL")
	}
}

// describe leaves out the URL, which may hold a secret.
func describe(media *modelv1.Media) string {
	kind := cmp.Or(media.GetMimeType(), "no type")
	if media.GetName() == "" {
		return fmt.Sprintf("a file (%.80s)", kind)
	}
	return fmt.Sprintf("the file %.80q (%.80s)", media.GetName(), kind)
}

// quoted sets a file's text apart from what is said around it.
func quoted(media *modelv1.Media) string {
	return fmt.Sprintf("<file name=%q type=%q>\n%s\n</file>\n", media.GetName(), media.GetMimeType(), strings.ToValidUTF8(string(media.GetData()), "\ufffd"))
}

func mediaPart(media *modelv1.Media) *modelv1.Part {
	return &modelv1.Part{Content: &modelv1.Part_Media{Media: media}}
}
