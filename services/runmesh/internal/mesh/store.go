package mesh

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/certs"
	"github.com/runmesh/runmesh/services/internal/natsd"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/runmesh/internal/backup"
)

// Store is where a mesh keeps its streams: in an outside NATS if one is named, and else in a data folder.
type Store struct {
	Outside
	DataDir string
	Log     *slog.Logger
}

// Backup writes a backup, whether or not the mesh is running. With credentials, it has those that the
// data folder keeps.
func (s Store) Backup(ctx context.Context, to io.Writer, credentials bool) (*backup.Manifest, error) {
	if s.NATS == "" && !IsDataDir(s.DataDir) {
		return nil, fmt.Errorf("there is no mesh in %s; name its folder with --data, or its NATS with --nats", s.DataDir)
	}
	manifest := &backup.Manifest{Secret: s.kept("RUNMESH_SECRET", secretFile), Token: s.kept("RUNMESH_TOKEN", tokenFile)}
	keys, secret, err := keysOf(manifest.Secret)
	if err != nil {
		return nil, fmt.Errorf("%w; a backup needs the mesh's, to record which one a restore will need", err)
	}
	if manifest.Mesh = keys.Signer().DID; !credentials {
		manifest.Secret, manifest.Token = "", ""
	}
	take := func(js jetstream.JetStream) error { return backup.Take(ctx, js, to, manifest) }
	running, found := Find(s.DataDir)
	if s.NATS != "" || !found {
		return manifest, s.open(keys, take)
	}
	options := []nats.Option{natsd.Credentials(keys)}
	if running.Root != nil {
		options = append(options, nats.Secure(certs.Expect(certs.NewAuthority(secret).Root, natsName)))
	}
	return manifest, s.use(running.NATS, options, take)
}

// kept returns what a data folder has for a variable that is not set.
func (s Store) kept(variable, name string) string {
	if s.NATS != "" || os.Getenv(variable) != "" {
		return ""
	}
	stored, _ := os.ReadFile(filepath.Join(s.DataDir, name))
	return strings.TrimSpace(string(stored))
}

// keysOf prefers RUNMESH_SECRET. No operator's token is used.
func keysOf(fallback string) (keys *auth.Keyring, secret string, err error) {
	secret = cmp.Or(os.Getenv("RUNMESH_SECRET"), fallback)
	keys, err = auth.NewKeyring(rand.Text(), secret)
	return keys, secret, err
}

// Restore fills an empty store from a backup. The count of replicas is that of config.Cluster.
func (s Store) Restore(ctx context.Context, from *backup.File, replicas int) error {
	// A data folder takes the backup's credentials, but outside services have only their environment.
	kept := map[string]string{}
	if s.NATS == "" {
		kept[secretFile], kept[tokenFile] = from.Secret, from.Token
	}
	keys, _, err := keysOf(cmp.Or(kept[secretFile], s.kept("RUNMESH_SECRET", secretFile)))
	if err != nil || keys.Signer().DID != from.Mesh {
		hint := "the backup does not hold it"
		if from.Secret != "" {
			hint = "`runmesh restore FILE --show-secret` prints it"
		}
		return fmt.Errorf("RUNMESH_SECRET must be that of the mesh which was backed up, for this command and for every service, or no stored secret or API key would work; %s", hint)
	}
	if err := from.Verify(); err != nil {
		return err
	}
	return s.open(keys, func(js jetstream.JetStream) error {
		return from.Restore(ctx, js, replicas, func() (err error) {
			for name, value := range kept {
				if value != "" {
					err = errors.Join(err, WriteFile(filepath.Join(s.DataDir, name), []byte(value+"\n")))
				}
			}
			return err
		})
	})
}

// open connects to the outside NATS, or else starts one on the data folder, with no service.
func (s Store) open(keys *auth.Keyring, work func(jetstream.JetStream) error) error {
	if s.NATS != "" {
		options, err := s.natsOptions(s.Log)
		if err != nil {
			return err
		}
		return s.use(s.NATS, options, work)
	}
	dir, err := claimDataDir(s.DataDir)
	if err != nil {
		return err
	}
	defer dir.release()
	server, err := natsd.Start("127.0.0.1:0", dir.file(natsFolder), keys, nil, s.Log)
	if err != nil {
		return err
	}
	defer server.Close()
	return server.Blame(s.use(server.URL(), []nats.Option{server.Credentials()}, work))
}

func (s Store) use(url string, options []nats.Option, work func(jetstream.JetStream) error) error {
	js, err := topology.Dial(url, s.Log, options...)
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	return work(js)
}
