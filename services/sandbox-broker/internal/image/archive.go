package image

import (
	"archive/tar"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	library "github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/runmesh/runmesh/internal/units"
)

const (
	mostMembers = 10_000
	// deepestIndex is how far indexes may nest.
	deepestIndex = 4
)

// archive is the files of a tar, read where they lie. The library's own reader takes no OCI layout,
// and loads a config of any size.
type archive map[string]*io.SectionReader

// openArchive reads what `docker save` wrote, or a tar of an OCI layout.
func openArchive(name string) (found *content, err error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	members, err := index(file)
	switch {
	case err != nil:
		err = fmt.Errorf("the archive is not a whole, uncompressed tar: %w", err)
	case members["manifest.json"] != nil:
		found, err = members.dockerImage()
	case members["index.json"] != nil:
		found, err = members.layoutImage("index.json", deepestIndex)
	default:
		err = errors.New("the archive has neither manifest.json nor index.json; make it with `docker save`, or as a tar of an OCI layout")
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	found.close = func() { _ = file.Close() }
	return found, nil
}

func index(file *os.File) (archive, error) {
	members, links := archive{}, map[string]string{}
	for reader, count := tar.NewReader(file), 0; count < mostMembers; count++ {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			// Docker writes a layer that comes twice as a link.
			for name, target := range links {
				members[name] = members[target]
			}
			return members, nil
		}
		offset, unplaced := file.Seek(0, io.SeekCurrent)
		if err := cmp.Or(err, unplaced); err != nil {
			return nil, err
		}
		switch name := path.Clean(header.Name); header.Typeflag {
		case tar.TypeReg:
			members[name] = io.NewSectionReader(file, offset, header.Size)
		case tar.TypeSymlink:
			links[name] = path.Join(path.Dir(name), header.Linkname)
		}
	}
	return nil, fmt.Errorf("it has %d files or more", mostMembers)
}

func (a archive) dockerImage() (*content, error) {
	var images tarball.Manifest
	if err := a.decode("manifest.json", &images); err != nil {
		return nil, err
	} else if len(images) != 1 {
		return nil, fmt.Errorf("the archive has %d images; save exactly one", len(images))
	}
	return a.image(images[0].Config, images[0].Layers)
}

// layoutImage follows an index to the one image that it has for this host.
func (a archive) layoutImage(name string, depth int) (*content, error) {
	var document struct {
		Manifests, Layers []v1.Descriptor
		Config            *v1.Descriptor
	}
	if err := a.decode(name, &document); err != nil {
		return nil, err
	}
	if document.Config != nil {
		var layers []string
		for _, layer := range document.Layers {
			layers = append(layers, blobPath(layer))
		}
		return a.image(blobPath(*document.Config), layers)
	}
	fitting := slices.DeleteFunc(document.Manifests, func(d v1.Descriptor) bool { return d.Platform != nil && !d.Platform.Satisfies(platform) })
	fitting = slices.CompactFunc(fitting, func(a, b v1.Descriptor) bool { return a.Digest == b.Digest })
	if len(fitting) != 1 {
		return nil, fmt.Errorf("the archive has %d images for %s; save exactly one", len(fitting), platform)
	} else if depth == 0 {
		return nil, fmt.Errorf("the archive's indexes nest more than %d deep", deepestIndex)
	}
	return a.layoutImage(blobPath(fitting[0]), depth-1)
}

func blobPath(described v1.Descriptor) string {
	return path.Join("blobs", described.Digest.Algorithm, described.Digest.Hex)
}

func (a archive) image(config string, names []string) (*content, error) {
	var layers []layer
	for _, name := range names {
		member, err := a.find(name)
		if err != nil {
			return nil, err
		}
		found, err := library.CompressedToLayer(blob{member: member})
		if err != nil {
			return nil, err
		}
		layers = append(layers, found.Uncompressed)
	}
	settings, err := a.read(config)
	if err != nil {
		return nil, err
	}
	return newContent(settings, layers)
}

// blob is as much of a layer as the library needs to tell gzip, zstd and a plain tar apart.
type blob struct {
	library.CompressedLayer
	member *io.SectionReader
}

func (b blob) Compressed() (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(b.member, 0, b.member.Size())), nil
}

func (a archive) find(name string) (*io.SectionReader, error) {
	if member := a[path.Clean(name)]; member != nil {
		return member, nil
	}
	return nil, fmt.Errorf("the archive lacks %.200q", name)
}

func (a archive) read(name string) ([]byte, error) {
	member, err := a.find(name)
	if err != nil {
		return nil, err
	} else if member.Size() > largestDocument {
		return nil, fmt.Errorf("%.200q in the archive is over %s", name, units.Size(largestDocument))
	}
	return io.ReadAll(io.NewSectionReader(member, 0, member.Size()))
}

func (a archive) decode(name string, into any) error {
	data, err := a.read(name)
	if err != nil {
		return err
	} else if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%.200q in the archive is damaged: %w", name, err)
	}
	return nil
}
