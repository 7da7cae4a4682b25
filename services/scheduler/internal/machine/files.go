package machine

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/expr"
)

const (
	filesFolder = "/mnt/files/"
	// mostAttachments bounds a step's, as a request does a run's, and mostMedia those of one message
	// that a model is shown.
	mostAttachments, mostMedia = 1000, 20
)

var shownTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"}

// addFiles is part of the fold. It puts files in /mnt/files, where each has a name of its own.
func (s *State) addFiles(files []*corev1.File) {
	for _, file := range files {
		if s.fileNames[file.GetName()] == nil {
			s.files = append(s.files, file)
			put(&s.fileNames, file.GetName(), file)
			put(&s.fileIDs, file.GetId(), file)
		}
	}
}

// attachmentsFor evaluates a step's `attachments`, whose default is the run's. Each is given a name
// that no other file in /mnt/files has.
func (s *State) attachmentsFor(template *expr.Template, variables expr.Variables) ([]*corev1.File, error) {
	if template == nil {
		return s.started.GetAttachments(), nil
	}
	list, err := template.JSON(variables)
	if err != nil {
		return nil, err
	}
	items, err := flattened(list)
	if err != nil || len(items) > mostAttachments {
		return nil, fmt.Errorf("expected a list of at most %d attachments, found %.80s", mostAttachments, list)
	}
	var files []*corev1.File
	for _, item := range items {
		file, err := s.fileOf(item)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(files, func(f *corev1.File) bool { return f.GetId() == file.GetId() }) {
			files = append(files, s.named(file, files))
		}
	}
	return files, nil
}

// flattened returns a list's items, with those of each list among them. Null has none, as the
// output of a step that was skipped.
func flattened(value string) ([]string, error) {
	if value == jsontext.Null {
		return nil, nil
	}
	if !strings.HasPrefix(value, "[") {
		return []string{value}, nil
	}
	items, err := jsontext.Items(value)
	var all []string
	for _, item := range items {
		inner, err := flattened(item)
		if err != nil {
			return nil, err
		}
		all = append(all, inner...)
	}
	return all, err
}

// fileOf takes an attachment, or the name or the id of one of the run's.
func (s *State) fileOf(item string) (*corev1.File, error) {
	if name, err := decode[string](item); err == nil {
		for _, file := range s.started.GetAttachments() {
			if file.GetName() == name || file.GetId() == name {
				return file, nil
			}
		}
		return nil, fmt.Errorf("the run has no attachment %.80q; give others whole, as in ${{ steps.ID.attachments }}", name)
	}
	given, err := decode[attachment](item)
	if err != nil || given.ID == "" || slices.Contains([]string{"", ".", ".."}, given.Name) || strings.ContainsAny(given.Name, "/\\\x00") {
		return nil, fmt.Errorf("expected an attachment, which is {id, name, mimeType, size} with no folder in its name, found %.80s", item)
	}
	return &corev1.File{Id: given.ID, Name: given.Name, MimeType: given.MimeType, Size: given.Size}, nil
}

// named returns a file under a name that neither the run nor some others have given to another. Where
// its own is taken, it keeps the one that it has been given, or adds its place in the folder.
func (s *State) named(file *corev1.File, others []*corev1.File) *corev1.File {
	name, extension := file.GetName(), path.Ext(file.GetName())
	for place := len(s.files) + len(others) + 1; ; place++ {
		holder := s.fileNames[name]
		if (holder == nil || holder.GetId() == file.GetId()) && !slices.ContainsFunc(others, func(f *corev1.File) bool { return f.GetName() == name }) {
			return &corev1.File{Id: file.GetId(), Name: name, MimeType: file.GetMimeType(), Size: file.GetSize()}
		}
		if known := s.fileIDs[file.GetId()]; known != nil {
			return known
		}
		name = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(file.GetName(), extension), place, extension)
	}
}

// filesNotice gives each file's path. The paths are quoted, so that a name cannot pass for an instruction.
func filesNotice(files []*corev1.File) string {
	if len(files) == 0 {
		return ""
	}
	lines := []string{"These files are attached. In code, the variable RUNMESH_FILES holds their folder."}
	for _, file := range files {
		lines = append(lines, fmt.Sprintf("- %s (%s, %d bytes)", jsontext.Of(filesFolder+file.GetName()), file.GetMimeType(), file.GetSize()))
	}
	return strings.Join(lines, "\n")
}

// mediaOf returns those of some files that models can look at. The gateway reads their content.
func mediaOf(files []*corev1.File) []*modelv1.Media {
	var media []*modelv1.Media
	for _, file := range files {
		if slices.Contains(shownTypes, file.GetMimeType()) && len(media) < mostMedia {
			media = append(media, &modelv1.Media{FileId: file.GetId(), Name: file.GetName(), MimeType: file.GetMimeType()})
		}
	}
	return media
}

// show adds to a message those of some files that models can look at.
func show(message *modelv1.Message, files []*corev1.File) {
	for _, media := range mediaOf(files) {
		message.Parts = append(message.Parts, &modelv1.Part{Content: &modelv1.Part_Media{Media: media}})
	}
}
