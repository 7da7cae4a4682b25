package bundle

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/plaintext"
	"github.com/runmesh/runmesh/sdk"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// The library's trace.ts knows these two, by which it tells the author's frames from others.
const (
	libraryNamespace = "runmesh"
	sourceRoot       = "program:"
)

// entryName is that of the few lines from which a build starts.
const entryName = libraryNamespace + ":entry"

// project is a TypeScript or JavaScript program on the disk.
type project struct {
	// path is as the user gave it. folder has no links in it, so that esbuild's relative paths stay inside it.
	path, folder string
}

func readTypeScript(path string) (*program, error) {
	folder, err := filepath.Abs(filepath.Dir(path))
	if err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	if err != nil {
		return nil, err
	}
	p := project{path, folder}
	read, err := p.readSettings()
	if err != nil {
		return nil, err
	}
	external, err := packagesIn(read.settings.take("external"))
	if err != nil {
		return nil, err
	}
	entry := `import { serve } from "runmesh/code/serve";
require.cache[__filename].paths.push(process.cwd() + "/node_modules");
serve(() => require(%s));`
	script, origins, err := p.build(entry, api.BuildOptions{
		Format: api.FormatCommonJS, External: external, Engines: []api.Engine{{Name: api.EngineNode, Version: "18"}},
		MinifyWhitespace: true,
		// Packages give this to createRequire, and CommonJS has none.
		Define: map[string]string{"import.meta.url": `"file:///program.js"`},
	})
	if err != nil {
		return nil, err
	}
	// A package's map is larger than its code, and traces leave its frames out.
	origins.thin(func(source string) bool { return strings.Contains(source, "node_modules/") })
	read.bundle = script + origins.comment(sourceRoot)
	return read, nil
}

func packagesIn(external *value) (names []string, _ error) {
	if external == nil {
		return nil, nil
	}
	if external.kind != yamldoc.List || slices.ContainsFunc(external.items, func(item *value) bool { return item.kind != yamldoc.String }) {
		return nil, external.place.mistake(`expected a list of packages, like ["sharp"]`)
	}
	for _, item := range external.items {
		names = append(names, item.text)
	}
	return names, nil
}

// build takes the text of an entry, in which %s stands for the program's file.
func (p project) build(entry string, options api.BuildOptions) (script string, origins *sourceMap, err error) {
	options.Stdin = &api.StdinOptions{
		Contents: fmt.Sprintf(entry, jsontext.Of("./"+filepath.Base(p.path))), ResolveDir: p.folder, Sourcefile: entryName,
	}
	options.Bundle, options.Platform, options.AbsWorkingDir, options.Outfile = true, api.PlatformNode, p.folder, "bundle.js"
	options.Sourcemap, options.SourcesContent, options.LegalComments = api.SourceMapExternal, api.SourcesContentExclude, api.LegalCommentsEndOfFile
	options.Plugins = []api.Plugin{{Name: "runmesh", Setup: addLoaders}}
	result := api.Build(options)
	var mistakes Mistakes
	for _, message := range result.Errors {
		mistakes = append(mistakes, p.mistakeOf(message)...)
	}
	if mistakes != nil {
		return "", nil, mistakes
	}
	for _, file := range result.OutputFiles {
		switch filepath.Base(file.Path) {
		case options.Outfile:
			script = string(file.Contents)
		case options.Outfile + ".map":
			origins, err = readSourceMap(file.Contents)
		}
	}
	return script, origins, err
}

func (p project) mistakeOf(message api.Message) Mistakes {
	at, text := message.Location, message.Text
	switch {
	case strings.HasPrefix(text, "Could not resolve") && !strings.Contains(text, `".`):
		text += "; install the package, or list it in the setting `external`"
	case strings.HasPrefix(text, "Top-level await"), strings.Contains(text, "contains a top-level await"):
		text = "a program can have no await at the top level; move it into the workflow's function"
	}
	if at == nil {
		return startOf(p.path).mistake("%s", text)
	} else if strings.HasSuffix(at.File, entryName) {
		if strings.HasPrefix(text, "No matching export") {
			text = noDefaultExport
		}
		return startOf(p.path).mistake("%s", text)
	}
	column := utf8.RuneCountInString(at.LineText[:min(at.Column, len(at.LineText))]) + 1
	return p.placeIn(at.File, yamldoc.Position{Line: at.Line, Column: column}).mistake("%s", text)
}

// placeIn takes a path as esbuild gives it.
func (p project) placeIn(file string, at yamldoc.Position) place {
	return place{filepath.Join(filepath.Dir(p.path), filepath.FromSlash(file)), at}
}

// addLoaders serves runmesh/code from the binary, whether or not it is installed, so that it always fits the mesh.
func addLoaders(build api.PluginBuild) {
	inLibrary := func(file string) (api.OnResolveResult, error) {
		return api.OnResolveResult{Path: file + ".ts", Namespace: libraryNamespace}, nil
	}
	build.OnResolve(api.OnResolveOptions{Filter: `^runmesh/code$`}, func(api.OnResolveArgs) (api.OnResolveResult, error) {
		return inLibrary("code/index")
	})
	build.OnResolve(api.OnResolveOptions{Filter: `^runmesh/code/serve$`}, func(api.OnResolveArgs) (api.OnResolveResult, error) {
		return inLibrary("code/serve")
	})
	build.OnResolve(api.OnResolveOptions{Filter: `^\.`, Namespace: libraryNamespace}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
		return inLibrary(path.Join(path.Dir(args.Importer), strings.TrimSuffix(args.Path, ".js")))
	})
	build.OnLoad(api.OnLoadOptions{Filter: `.`, Namespace: libraryNamespace}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
		text, err := sdk.Sources.ReadFile("typescript/src/" + args.Path)
		return api.OnLoadResult{Contents: new(string(text)), Loader: api.LoaderTS}, err
	})
	build.OnLoad(api.OnLoadOptions{Filter: `\.([cm]?[jt]sx?|json)$`, Namespace: "file"}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
		if strings.Contains(args.Path, "node_modules") {
			return api.OnLoadResult{}, nil
		}
		text, err := plaintext.Read(args.Path, largestFile)
		return api.OnLoadResult{Contents: &text, Loader: api.LoaderDefault}, err
	})
}
