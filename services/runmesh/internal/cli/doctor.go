package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/services/internal/certs"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
	sandboxbroker "github.com/runmesh/runmesh/services/sandbox-broker"
)

func doctorCommand(c console) *cobra.Command {
	var p place
	command := &cobra.Command{
		Use:               "doctor",
		Short:             "Check that this machine can run workflows",
		Long:              "Check the config file, the data folder, the sandbox and the providers' keys on this machine.\nThe exit code is 1 when workflows could not use the default sandbox driver. Docker, E2B and Vercel are not called.",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			var report checkup
			err := report.examine(command.Context(), &p)
			c.out.Table(report)
			return err
		},
	}
	p.addFlags(command)
	return command
}

// checkup is the doctor's table: a mark and a name, then what was found.
type checkup [][]string

func (c *checkup) add(mark, name, detail string) {
	label := mark + " " + terminal.Line(name)
	for _, line := range terminal.Lines(cmp.Or(detail, " ")) {
		*c = append(*c, []string{label, line})
		label = ""
	}
}

func (c *checkup) examine(ctx context.Context, p *place) error {
	loaded, err := p.loadConfig()
	if err != nil {
		c.add(markBad, "config", err.Error())
		return errors.New("the config file cannot be loaded")
	}
	c.add(markGood, "config", p.describeConfig())
	c.examineTLS(loaded)

	dataDir, err := p.dataDir()
	if err == nil {
		err = checkWritable(dataDir)
	}
	if err != nil {
		c.add(markBad, "data folder", err.Error())
		return errors.New("the data folder cannot be used; name another with --data or RUNMESH_DATA")
	}
	c.add(markGood, "data folder", dataDir)
	if at, found := runningServer(p); found {
		c.add(markGood, "server", "commands use the one at "+at.address+", which these checks do not cover")
	}

	err = c.examineSandbox(ctx, dataDir, loaded.Sandboxes)
	c.examineKeys(loaded.Models)
	return err
}

// examineTLS only warns, since a command's own mesh needs no certificate.
func (c *checkup) examineTLS(loaded *config.Config) {
	if public, err := certs.Load(loaded, slog.New(slog.DiscardHandler)); err != nil {
		c.add(markWarning, "tls", err.Error())
	} else if public != nil {
		c.add(markGood, "tls", "the certificate is valid until "+public.End().Format(time.RFC3339))
	}
}

func checkWritable(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	probe, err := os.CreateTemp(dir, "doctor-")
	if err != nil {
		return err
	}
	_, err = probe.WriteString("runmesh")
	return errors.Join(err, probe.Close(), os.Remove(probe.Name()))
}

func (c *checkup) examineSandbox(ctx context.Context, dataDir string, sandboxes config.Sandboxes) error {
	native, findings := sandboxbroker.Diagnose(ctx, dataDir)
	for _, finding := range findings {
		mark, detail := markGood, finding.Detail
		if !finding.OK {
			mark = markWarning
			if !native && sandboxes.Default == "native" {
				mark = markBad
			}
		}
		if finding.Fix != "" {
			detail += "\nfix: " + finding.Fix
		}
		c.add(mark, finding.Name, detail)
	}
	return c.examineDrivers(sandboxes, native)
}

// examineDrivers calls no daemon and no vendor.
func (c *checkup) examineDrivers(sandboxes config.Sandboxes, nativeWorks bool) error {
	switch driver := sandboxes.Default; {
	case driver == config.NativeDriver && !nativeWorks:
		return errors.New("the default sandbox driver, native, cannot work on this machine")
	case driver == config.NativeDriver:
		c.add(markGood, "default driver", driver)
	case driver == config.LocalDriver:
		c.add(markWarning, "default driver", "local: commands run on this machine with no isolation")
	default:
		c.add(markWarning, "default driver", driver+" was not tried; `runmesh sandboxes providers` shows whether it answers")
	}
	switch {
	case sandboxes.E2B != nil && os.Getenv(sandboxes.E2B.APIKeyEnv) == "":
		return missingKey(config.E2BDriver, sandboxes.E2B.APIKeyEnv)
	case sandboxes.Vercel != nil && os.Getenv(sandboxes.Vercel.APIKeyEnv) == "":
		return missingKey(config.VercelDriver, sandboxes.Vercel.APIKeyEnv)
	default:
		return nil
	}
}

func missingKey(driver, variable string) error {
	return fmt.Errorf("the sandbox-broker cannot start without the key of %s; set %s, or remove sandboxes.%[1]s", driver, variable)
}

// examineKeys says which variables are set, and never what they hold.
func (c *checkup) examineKeys(models config.Models) {
	variables := map[string]string{config.ProviderAnthropic: "ANTHROPIC_API_KEY", config.ProviderOpenAI: "OPENAI_API_KEY", config.ProviderGemini: "GEMINI_API_KEY"}
	if os.Getenv("GEMINI_API_KEY") == "" && os.Getenv("GOOGLE_API_KEY") != "" {
		variables[config.ProviderGemini] = "GOOGLE_API_KEY"
	}
	for name, provider := range models.Providers {
		variables[name] = provider.APIKeyEnv
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		switch variable := variables[name]; {
		case variable == "":
			c.add(markGood, name+"/…", "needs no key")
		case os.Getenv(variable) != "":
			c.add(markGood, name+"/…", variable+" is set")
		default:
			c.add(markAbsent, name+"/…", variable+" is not set")
		}
	}
}
