package mesh

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/runmesh/runmesh/services/internal/certs"
	"github.com/runmesh/runmesh/services/internal/replica"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// The files at the top of a data folder.
const (
	lockFile      = "lock"
	endpointsFile = "endpoints.json"
	tokenFile     = "token"
	secretFile    = "secret"
	replicaFile   = "replica"
	formatFile    = "format"
	natsFolder    = "nats"
)

// ErrInUse means that another process has the data folder.
var ErrInUse = errors.New("another runmesh is using the data folder")

// Endpoints is how to reach a mesh that runs in one process.
type Endpoints struct {
	// HTTP and GRPC are HOST:PORT, and NATS is a URL.
	HTTP  string `json:"http"`
	GRPC  string `json:"grpc"`
	NATS  string `json:"nats"`
	Token string `json:"token"`
	// TokenFile is empty when the token came from RUNMESH_TOKEN.
	TokenFile string `json:"token_file"`
	// Root is set when the ports have TLS. It is the certificate of the mesh's own authority, in DER.
	Root []byte `json:"root,omitempty"`
	// ConfigFile is the absolute path of the file that the mesh loaded, if any.
	ConfigFile string `json:"config_file,omitempty"`
	// Embedded is set when the mesh lives only as long as one command.
	Embedded bool `json:"embedded"`
}

// Address returns the gRPC address as clients write it.
func (e Endpoints) Address() string {
	if e.Root == nil {
		return e.GRPC
	}
	return "https://" + e.GRPC
}

// URL returns where REST is served.
func (e Endpoints) URL() string {
	if e.Root == nil {
		return "http://" + e.HTTP
	}
	return "https://" + e.HTTP
}

// TLS returns how to reach the gRPC port from this machine, or nil for plain text.
func (e Endpoints) TLS() (*tls.Config, error) {
	if e.Root == nil {
		return nil, nil
	}
	root, err := x509.ParseCertificate(e.Root)
	if err != nil {
		return nil, fmt.Errorf("the data folder's %s is damaged (%w); restart the server", endpointsFile, err)
	}
	return certs.Expect(root, APIGateway), nil
}

// DefaultDataDir returns RUNMESH_DATA, or else runmesh's folder in the user's data folder.
func DefaultDataDir() (string, error) {
	if dir := os.Getenv("RUNMESH_DATA"); dir != "" {
		return dir, nil
	}
	if base := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "runmesh"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("there is no default data folder (%w); name one with --data or RUNMESH_DATA", err)
	}
	return filepath.Join(home, ".local", "share", "runmesh"), nil
}

// Find returns the mesh that is running on a data folder, if one is.
func Find(dataDir string) (Endpoints, bool) {
	var endpoints Endpoints
	data, err := os.ReadFile(filepath.Join(dataDir, endpointsFile))
	if err != nil || json.Unmarshal(data, &endpoints) != nil {
		return Endpoints{}, false
	}
	// The file outlives a mesh that was killed, but the lock does not.
	lock := flock.New(filepath.Join(dataDir, lockFile))
	defer lock.Close()
	free, err := lock.TryRLock()
	return endpoints, err == nil && !free
}

// IsDataDir reports whether a mesh keeps its data in a folder.
func IsDataDir(path string) bool {
	_, lockErr := os.Stat(filepath.Join(path, lockFile))
	_, natsErr := os.Stat(filepath.Join(path, natsFolder))
	return lockErr == nil && natsErr == nil
}

// dataDir is a data folder that this process has to itself.
type dataDir struct {
	path string
	lock *flock.Flock
}

func claimDataDir(path string) (*dataDir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	version, err := os.ReadFile(filepath.Join(path, formatFile))
	if err == nil {
		if err := topology.CheckFormat("the data folder "+path, strings.TrimSpace(string(version))); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("making the data folder: %w", err)
	}
	dir := &dataDir{path, flock.New(filepath.Join(path, lockFile))}
	// A few tries, because Find takes the lock for an instant.
	trying, cancel := context.WithTimeout(context.Background(), 250*time.Millisecond)
	defer cancel()
	if _, err := dir.lock.TryLockContext(trying, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%w %s; stop it, or choose another folder with --data", ErrInUse, path)
	} else if err != nil {
		return nil, fmt.Errorf("locking the data folder: %w", err)
	}
	_ = os.Remove(dir.file(endpointsFile))
	if own := fmt.Sprintln(topology.Format); string(version) != own {
		// A full disk must not keep a mesh from saying so, and the next start tries again.
		_ = WriteFile(dir.file(formatFile), []byte(own))
	}
	return dir, nil
}

func (d *dataDir) file(name string) string {
	return filepath.Join(d.path, name)
}

func (d *dataDir) release() {
	_ = os.Remove(d.file(endpointsFile))
	_ = d.lock.Close()
}

func (d *dataDir) announce(endpoints Endpoints) error {
	data, err := json.Marshal(endpoints)
	if err != nil {
		return err
	}
	return WriteFile(d.file(endpointsFile), data)
}

// credential returns a variable's value, or else what a file holds, which is made on first use.
func (d *dataDir) credential(variable, name string) (string, error) {
	if value := os.Getenv(variable); value != "" {
		return value, nil
	}
	return d.keep(name, rand.Text()+rand.Text())
}

// replicaID stands for the folder, so a broker that has lost its disk is another one.
func (d *dataDir) replicaID() (string, error) {
	id, err := d.keep(replicaFile, rand.Text()[:replica.IDLength])
	if err == nil && (len(id) != replica.IDLength || !topology.ValidName(id)) {
		err = fmt.Errorf("%s is damaged; delete it, and the service starts as a new replica", d.file(replicaFile))
	}
	return id, err
}

// keep returns what a file holds, and first writes one that is missing.
func (d *dataDir) keep(name, first string) (string, error) {
	stored, err := os.ReadFile(d.file(name))
	if !errors.Is(err, os.ErrNotExist) {
		return strings.TrimSpace(string(stored)), err
	}
	value := strings.ToLower(first)
	return value, WriteFile(d.file(name), []byte(value+"\n"))
}

// WriteFile replaces a file whole and durably, for its owner alone to read.
func WriteFile(path string, data []byte) error {
	draft, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return Rename(draft.Name(), path)
}

// Rename moves a file within its folder, durably.
func Rename(draft, path string) error {
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
