package bundle

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/runmesh/runmesh/internal/plaintext"
	"github.com/runmesh/runmesh/sdk"
)

const pythonLibrary, pythonStart = "python/src/runmesh/code", "_bundle.py"

// folder is that of a Python program, in which its imports are looked for.
type folder struct {
	path string
	// modules has those that the program comes to import, by their paths from here, with slashes.
	modules map[string]*module
}

func readPython(file string) (*program, error) {
	f, entry := &folder{path: filepath.Dir(file), modules: map[string]*module{}}, filepath.Base(file)
	if err := f.add(entry); err != nil {
		return nil, err
	}
	if mistakes := f.check(); mistakes != nil {
		return nil, mistakes
	}
	read, function, err := f.modules[entry].readSettings()
	if err != nil {
		return nil, err
	}
	read.bundle, err = f.bundle(entry, function)
	return read, err
}

// add reads a file, and those here that it imports. Any other import is left to the sandbox's Python.
func (f *folder) add(file string) error {
	if file == "" || f.modules[file] != nil {
		return nil
	}
	text, err := plaintext.Read(f.onDisk(file), largestFile)
	if err != nil {
		return err
	}
	m := readModule(f, file, text)
	f.modules[file] = m
	for _, name := range m.imports {
		// Importing a.b runs a first.
		parts := strings.Split(name, ".")
		for i := range parts {
			if err := f.add(f.fileOf(strings.Join(parts[:i+1], "."))); err != nil {
				return err
			}
		}
	}
	return nil
}

// fileOf returns that of the module with a full name, or nothing if it is not here.
func (f *folder) fileOf(name string) string {
	stem := strings.ReplaceAll(name, ".", "/")
	for _, file := range []string{stem + "/__init__.py", stem + ".py"} {
		if info, err := os.Stat(f.onDisk(file)); err == nil && info.Mode().IsRegular() && stem != "" && !strings.HasPrefix(name+".", "runmesh.") {
			return file
		}
	}
	return ""
}

func (f *folder) onDisk(file string) string {
	return filepath.Join(f.path, filepath.FromSlash(file))
}

func (f *folder) texts() map[string]string {
	texts := map[string]string{}
	for file, m := range f.modules {
		texts[file] = m.text
	}
	return texts
}

// check returns the mistakes of syntax, as far as they can be known here, and those of imports.
func (f *folder) check() Mistakes {
	mistakes, compiled := f.compile()
	for _, file := range slices.Sorted(maps.Keys(f.modules)) {
		if !compiled {
			mistakes = append(mistakes, f.modules[file].unbalanced...)
		}
		mistakes = append(mistakes, f.modules[file].badImports...)
	}
	return mistakes
}

// bundle returns one script that has the library and the modules as text.
func (f *folder) bundle(entry, function string) (string, error) {
	entries, err := fs.ReadDir(sdk.Sources, pythonLibrary)
	library := map[string]string{}
	for _, file := range entries {
		text, failure := sdk.Sources.ReadFile(path.Join(pythonLibrary, file.Name()))
		library["runmesh/code/"+file.Name()], err = string(text), cmp.Or(err, failure)
	}
	start := library["runmesh/code/"+pythonStart]
	delete(library, "runmesh/code/"+pythonStart)
	return fmt.Sprintf("%s\n\nrun(%q, %q, %s, %s)\n", start, entry, function, dictionary(library), dictionary(f.texts())), err
}

// dictionary relies on Python's having all the escapes of Go.
func dictionary(texts map[string]string) string {
	var entries strings.Builder
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		entries.WriteString("    " + strconv.Quote(key) + ": " + strconv.Quote(texts[key]) + ",\n")
	}
	return "{\n" + entries.String() + "}"
}
