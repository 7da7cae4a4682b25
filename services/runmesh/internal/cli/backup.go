package cli

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/services/runmesh/internal/backup"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

// storeFlags choose between a data folder and an outside NATS.
type storeFlags struct {
	place
	outside mesh.Outside
}

func (f *storeFlags) add(command *cobra.Command) {
	f.addFlags(command)
	addNATSFlags(command, &f.outside)
	command.Flags().BoolVar(&f.outside.Insecure, "insecure", false, "allow plain text to a NATS beyond loopback")
	command.MarkFlagsMutuallyExclusive("data", "nats")
}

func (f *storeFlags) store() (store mesh.Store, err error) {
	store = mesh.Store{Outside: f.outside, Log: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))}
	if f.dataFlag == "" {
		store.NATS = cmp.Or(store.NATS, os.Getenv("RUNMESH_NATS"))
	}
	if store.NATS == "" {
		store.DataDir, err = f.dataDir()
	}
	return store, err
}

func backupCommand(c console) *cobra.Command {
	var (
		flags         storeFlags
		withoutSecret bool
	)
	command := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy all that a mesh stores to a file, while it runs",
		Long: `Copy all that a mesh stores to a file, or with - to standard output. The mesh may be running.

It reads the NATS of --nats or RUNMESH_NATS, or else the data folder. The file is not encrypted.
It includes the secret and the token that a data folder keeps, and never those of the environment.`,
		Example: "  runmesh backup monday.zip",
		Args:    exactlyOne("the file to write"),
		RunE: func(command *cobra.Command, args []string) error {
			store, err := flags.store()
			if err != nil {
				return err
			}
			var manifest *backup.Manifest
			write := func(to io.Writer) (err error) {
				manifest, err = store.Backup(command.Context(), to, !withoutSecret)
				return err
			}
			if args[0] == standardOutput {
				err = write(c.raw)
			} else {
				err = writeWhole(args[0], 0o600, write)
			}
			if err != nil {
				return err
			}
			c.note("Backed up " + describeBackup(manifest))
			if manifest.Secret == "" {
				c.note("A restore also needs this mesh's secret, which the file does not hold.")
			} else {
				c.note("The file holds the mesh's secret, so guard it as you do the data folder.")
			}
			return nil
		},
	}
	flags.add(command)
	_ = command.Flags().MarkHidden("config")
	command.Flags().BoolVar(&withoutSecret, "without-secret", false, "leave out the data folder's secret and token")
	return command
}

func describeBackup(manifest *backup.Manifest) string {
	messages, size := manifest.Totals()
	return fmt.Sprintf("%s messages (%s), as of %s", humanize.Comma(int64(messages)), humanize.IBytes(size), manifest.Time.Local().Format(time.DateTime))
}

func restoreCommand(c console) *cobra.Command {
	var (
		flags             storeFlags
		check, showSecret bool
	)
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup into a new data folder or an empty NATS",
		Long: `Put a backup into the NATS of --nats or RUNMESH_NATS, or else into the data folder.

That must hold no data, and no service may be running on it. Once they start, every run goes on from
where the backup has it, and so repeats whatever it did after that.`,
		Example: "  runmesh restore monday.zip --data restored",
		Args:    exactlyOne("a file that `runmesh backup` wrote"),
		RunE: func(command *cobra.Command, args []string) error {
			file, err := backup.Open(args[0])
			if err != nil {
				return badFile(err)
			}
			defer file.Close()
			switch {
			case showSecret && file.Secret == "":
				return exitf(exitNotFound, "%s does not hold its mesh's secret", args[0])
			case showSecret:
				_, err = fmt.Fprintln(c.raw, file.Secret)
			case check:
				if err = file.Verify(); err == nil {
					c.note("The file is whole: " + describeBackup(&file.Manifest))
				}
			default:
				if err = flags.restore(command, file); err == nil {
					c.note("Restored " + describeBackup(&file.Manifest))
				}
			}
			return err
		},
	}
	flags.add(command)
	command.Flags().BoolVar(&check, "check", false, "only read the whole file, and say whether it is damaged")
	command.Flags().BoolVar(&showSecret, "show-secret", false, "only print the mesh's secret, for RUNMESH_SECRET")
	return command
}

func (f *storeFlags) restore(command *cobra.Command, file *backup.File) error {
	settings, err := f.loadConfig()
	if err != nil {
		return err
	}
	store, err := f.store()
	if err != nil {
		return err
	}
	return store.Restore(command.Context(), file, settings.Cluster.Replicas)
}
