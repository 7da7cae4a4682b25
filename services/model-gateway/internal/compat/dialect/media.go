package dialect

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
)

// What is assumed of media that is given by its address.
const (
	AnyImage = "image/*"
	PDF      = "application/pdf"
)

// ErrStoredFile refuses a file that is given by its id.
var ErrStoredFile = errors.New("file_id is not supported, because there is no Files API here; send the content in base64")

// Linked returns a part for the media at an http, https or data URL.
func Linked(url, assumedType, name string) (*modelv1.Part, error) {
	if strings.HasPrefix(url, "https://") || strings.HasPrefix(url, "http://") {
		return media(&modelv1.Media{MimeType: assumedType, Name: name, Url: url}), nil
	}
	head, data, _ := strings.Cut(url, ",")
	if !strings.HasPrefix(head, "data:") || !strings.HasSuffix(head, ";base64") {
		return nil, fmt.Errorf("the URL %.40q must start with https://, http:// or data:TYPE;base64,", url)
	}
	mimeType, _, _ := strings.Cut(strings.TrimPrefix(head, "data:"), ";")
	return Inline(data, mimeType, name)
}

// Inline returns a part for media in base64. Without a type, its first bytes tell.
func Inline(encoded, mimeType, name string) (*modelv1.Part, error) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the data is not base64: %w", err)
	case len(data) == 0:
		return nil, errors.New("the data is empty; send the content in base64")
	case mimeType == "":
		mimeType, _, _ = strings.Cut(http.DetectContentType(data), ";")
	}
	return media(&modelv1.Media{MimeType: strings.ToLower(mimeType), Name: name, Data: data}), nil
}

// File is a document, as both of OpenAI's APIs give one.
type File struct {
	FileID   string `json:"file_id"`
	FileURL  string `json:"file_url"`
	FileData string `json:"file_data"`
	Filename string `json:"filename"`
}

// Part returns the file as a part of a message.
func (f *File) Part() (*modelv1.Part, error) {
	switch {
	case f.FileID != "":
		return nil, ErrStoredFile
	case f.FileURL != "":
		return Linked(f.FileURL, PDF, f.Filename)
	case strings.Contains(f.FileData, ":"):
		return Linked(f.FileData, PDF, f.Filename)
	default:
		return Inline(f.FileData, "", f.Filename)
	}
}

func media(content *modelv1.Media) *modelv1.Part {
	return &modelv1.Part{Content: &modelv1.Part_Media{Media: content}}
}
