package cli

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// findRecordings returns the files among paths, and the recordings in the folders and below them.
func findRecordings(paths []string) (recordings []string, _ error) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, badFile(err)
		}
		found := []string{path}
		if info.IsDir() {
			if found, err = recordingsIn(path); err != nil {
				return nil, badFile(err)
			}
		}
		if len(found) == 0 {
			return nil, usagef("%s: the folder has no *%s file; make one with `runmesh runs record ID`", path, recordingSuffix)
		}
		recordings = append(recordings, found...)
	}
	return recordings, nil
}

func recordingsIn(dir string) (recordings []string, _ error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case passedOver(path, entry):
		case entry.IsDir():
			below, err := recordingsIn(path)
			if err != nil {
				return nil, err
			}
			recordings = append(recordings, below...)
		case strings.HasSuffix(path, recordingSuffix) && entry.Type()&^fs.ModeSymlink == 0:
			recordings = append(recordings, path)
		}
	}
	return recordings, err
}

// sources finds the workflow files for one recording: its own, and those that lend to that.
type sources struct {
	// given is the file that stands for the recording's own workflow, or empty.
	recording, given string
	limits           config.Limits

	// own is the first file that was asked for, and err the first fault in any.
	own workflowFile
	err error
}

func (s *sources) read(name string) (string, error) {
	var file workflowFile
	if s.given != "" && s.own.path == "" {
		file = readWorkflow(s.given, s.limits)
	} else {
		file = s.find(name)
	}
	// Only here is it known which file a mistake is in.
	err := validate(file, s.limits)
	s.own, s.err = cmp.Or(s.own, file), cmp.Or(s.err, err)
	return file.source, err
}

func (s *sources) folders() (folders []string) {
	own := filepath.Dir(s.recording)
	candidates := []string{own, filepath.Join(own, "..")}
	if s.given != "" {
		candidates = append(candidates, filepath.Dir(s.given))
	}
	for _, folder := range candidates {
		if !slices.ContainsFunc(folders, func(other string) bool { return sameFile(folder, other) }) {
			folders = append(folders, folder)
		}
	}
	return folders
}

// find returns the one file that has the workflow with a name.
func (s *sources) find(name string) workflowFile {
	var (
		found            workflowFile
		named, illegible []string
	)
	for _, folder := range s.folders() {
		// A folder that cannot be read has no workflow to offer.
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			path := filepath.Join(folder, entry.Name())
			if passedOver(path, entry) || !mayBeWorkflow(path, entry) {
				continue
			}
			// A workflow with mistakes is still found, so that they are what is reported.
			file := readWorkflow(path, s.limits)
			if root := parseDocument(file.source, s.limits); file.err != nil || root == nil && strings.TrimSpace(file.source) != "" {
				illegible = append(illegible, path)
			} else if root != nil && isWorkflow(root) && nameOf(root) == name && !sameFile(path, found.path) {
				found, named = file, append(named, path)
			}
		}
	}
	advice := "; name its file with --workflow"
	if s.own.path != "" {
		advice = ", which " + s.own.path + " needs"
	}
	switch {
	case len(named) > 1:
		found.err = usagef("%s: several files (%s) have the workflow %q%s", s.recording, strings.Join(named, ", "), name, advice)
	case len(named) == 0 && len(illegible) > 0:
		found.err = usagef("%s: no file in its folder or the one above has the workflow %q, unless it is one that does not parse; see why with:\n  %s",
			s.recording, name, commandLine(append([]string{"validate"}, illegible...)...))
	case len(named) == 0:
		found.err = usagef("%s: no file in its folder or the one above has the workflow %q%s", s.recording, name, advice)
	}
	return found
}

func nameOf(root *yamldoc.Node) string {
	if name := root.Field("name").Value; name != nil {
		return name.Text
	}
	return ""
}
