package cli

import (
	"context"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/pkg/client"
)

func sandboxesLsCommand(c console) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{Use: "ls ID [FOLDER]", Short: "List a folder of a sandbox", Args: between(1, 2, "the sandbox")}
	addJSONFlag(command, &asJSON)
	l := listing[*sandboxv1.FolderEntry]{empty: "the folder is empty", header: []string{"SIZE", "NAME"}, rows: entryRows}
	return c.onSandbox(command, func(ctx context.Context, _ server, sandbox client.DirectSandbox, args []string) error {
		entries, err := sandbox.ListFiles(ctx, append(args, "")[0])
		if err != nil {
			return err
		} else if asJSON {
			return c.writeJSON(&sandboxv1.ListSandboxFilesResponse{Entries: entries})
		}
		l.show(c, entries)
		return nil
	})
}

func entryRows(entry *sandboxv1.FolderEntry) [][]string {
	size := map[sandboxv1.EntryKind]string{
		sandboxv1.EntryKind_ENTRY_KIND_FILE:   strconv.FormatInt(entry.GetSize(), 10),
		sandboxv1.EntryKind_ENTRY_KIND_FOLDER: "folder", sandboxv1.EntryKind_ENTRY_KIND_LINK: "link",
	}
	return [][]string{{cell(size[entry.GetKind()]), cell(entry.GetName())}}
}

func sandboxesGetCommand(c console) *cobra.Command {
	command := &cobra.Command{Use: "get ID PATH", Short: "Write a sandbox's file to standard output", Args: between(2, 2, "the sandbox and a path in it")}
	return c.onSandbox(command, func(ctx context.Context, _ server, sandbox client.DirectSandbox, args []string) error {
		return sandbox.ReadFile(ctx, args[0], c.raw)
	})
}

func sandboxesPutCommand(c console) *cobra.Command {
	command := &cobra.Command{
		Use: "put ID PATH [FILE]", Short: "Write FILE, or standard input, to a path in a sandbox", Args: between(2, 3, "the sandbox and a path in it"),
	}
	return c.onSandbox(command, func(ctx context.Context, _ server, sandbox client.DirectSandbox, args []string) error {
		if len(args) == 1 {
			return sandbox.WriteFile(ctx, args[0], os.Stdin)
		}
		content, err := os.Open(args[1])
		if err != nil {
			return badFile(err)
		}
		defer content.Close()
		return sandbox.WriteFile(ctx, args[0], content)
	})
}

func sandboxesRmCommand(c console) *cobra.Command {
	command := &cobra.Command{Use: "rm ID PATH", Short: "Delete a sandbox's file, or a folder and all below it", Args: between(2, 2, "the sandbox and a path in it")}
	return c.onSandbox(command, func(ctx context.Context, _ server, sandbox client.DirectSandbox, args []string) error {
		return sandbox.DeleteFile(ctx, args[0])
	})
}

func sandboxesScreenshotCommand(c console) *cobra.Command {
	command := &cobra.Command{Use: "screenshot ID FILE", Short: "Save a sandbox's screen as a PNG", Args: between(2, 2, "the sandbox and a file to write")}
	return c.onSandbox(command, func(ctx context.Context, _ server, sandbox client.DirectSandbox, args []string) error {
		png, err := sandbox.Desktop().Screenshot(ctx)
		if err != nil {
			return err
		} else if err := os.WriteFile(args[0], png, 0o666); err != nil {
			return badFile(err)
		}
		return nil
	})
}
