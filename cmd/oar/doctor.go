package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/config"
	"github.com/oar-relay/oar/internal/providers"
	"github.com/oar-relay/oar/openapi"
)

// A diagnosis is what oar doctor finds.
type diagnosis struct {
	// Relay is empty if none answered. The one pool is then this machine, as a relay would find it.
	Relay    string          `json:"relay,omitempty"`
	Pools    []poolDiagnosis `json:"pools"`
	Warnings []string        `json:"warnings,omitempty"`
}

type poolDiagnosis struct {
	Name      string              `json:"name,omitempty"`
	Workers   int                 `json:"workers"`
	Providers []providerDiagnosis `json:"providers"`
}

type providerDiagnosis struct {
	ID string `json:"id"`
	agent.Status
}

func doctorCommand(environ map[string]string) *cobra.Command {
	cmd := &cobra.Command{
		Use: "doctor", Short: "Say which agents are ready, and what the others lack", Args: cobra.NoArgs,
		Long: `Says for each pool of workers which agents are ready, with their versions and models, and what to
install or set for the others. If no relay runs here, it checks this machine as a relay would.

It exits with 0 if the relay has a worker, 1 if it has none or refuses, and 6 if no relay answers.`,
	}
	out := newOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		d := &diagnosis{Pools: []poolDiagnosis{}, Warnings: config.Warnings(environ)}
		relay, verdict := connect(environ)
		var err error
		if status, ok := errors.AsType[*exitStatus](verdict); ok && status.code == exitUnreachable && config.Clean(environ["OAR_URL"]) == "" {
			err = d.examineMachine(cmd.Context(), environ)
		} else if err = verdict; err == nil {
			err = d.examineRelay(cmd.Context(), relay)
			if t, _ := findRelay(environ); t.Everywhere { // connect has just found it
				d.Warnings = append(d.Warnings, listensEverywhere)
			}
		}
		if err != nil {
			return err
		}
		if len(d.Pools) == 0 {
			verdict = errors.New("no worker is running, so messages are parked. Start one with `oar worker`")
		}
		return cmp.Or(d.print(out), verdict)
	}
	return cmd
}

func (d *diagnosis) examineRelay(ctx context.Context, relay *openapi.Relay) error {
	list, err := relay.ListProviders(ctx)
	if err != nil {
		return err
	}
	workers, err := relay.ListWorkers(ctx)
	if err != nil {
		return err
	}
	settings, err := relay.GetSettings(ctx)
	if err != nil {
		return err
	}
	if d.Relay = relay.URL(); settings.Paused {
		d.Warnings = append(d.Warnings, "The relay is paused. Lift that with: oar queue resume")
	}
	for _, worker := range workers.Items {
		d.pool(worker.Pool).Workers++
	}
	for _, provider := range list.Items {
		for _, report := range provider.Pools {
			status := agent.Status{Ready: report.Ready, Lacks: report.Lacks, Version: report.Version, Models: report.Models, Fix: agent.Fix(report.Fix)}
			pool := d.pool(report.Pool)
			pool.Providers = append(pool.Providers, providerDiagnosis{ID: provider.ID, Status: status})
		}
	}
	slices.SortFunc(d.Pools, func(a, b poolDiagnosis) int { return cmp.Compare(a.Name, b.Name) })
	return nil
}

func (d *diagnosis) pool(name string) *poolDiagnosis {
	i := slices.IndexFunc(d.Pools, func(p poolDiagnosis) bool { return p.Name == name })
	if i < 0 {
		i, d.Pools = len(d.Pools), append(d.Pools, poolDiagnosis{Name: name})
	}
	return &d.Pools[i]
}

func (d *diagnosis) examineMachine(ctx context.Context, environ map[string]string) error {
	c, err := config.Load(environ)
	if err != nil {
		return err
	}
	if err := c.MakeDataDir(); err != nil {
		return err
	}
	machine := agent.NewMachine(environ, c.DataDir)
	reports := providers.NewCatalog(providers.Drivers(machine), providers.Launcher(machine)).Reports(ctx, true)
	pool := d.pool("")
	for _, provider := range providers.All {
		pool.Providers = append(pool.Providers, providerDiagnosis{ID: provider.ID, Status: reports[provider.ID].Status})
	}
	return nil
}

func (d *diagnosis) print(out *output) error {
	if out.json {
		return out.printJSON(d)
	}
	if d.Relay != "" {
		out.print("The relay at " + d.Relay + " answers.\n\n")
	}
	for _, pool := range d.Pools {
		if d.Relay == "" {
			out.print("On this machine:\n")
		} else {
			out.print(fmt.Sprintf("Pool %s (workers: %d):\n", pool.Name, pool.Workers))
		}
		var rows [][]string
		for _, provider := range pool.Providers {
			rows = append(rows, provider.row())
		}
		_ = out.table(rows) // out.err has it
		out.print("\n")
	}
	for _, warning := range d.Warnings {
		out.print("Warning: " + warning + "\n")
	}
	return out.err
}

func (p providerDiagnosis) row() []string {
	const shown = 6
	state, details := "not ready", []string{p.Lacks}
	if p.Ready {
		state = "ready"
	}
	if p.Version != "" {
		details = append(details, "Version "+p.Version+".")
	}
	if len(p.Models) > shown {
		details = append(details, fmt.Sprintf("Models: %s and %d more, which --json lists.", strings.Join(p.Models[:shown], ", "), len(p.Models)-shown))
	} else if len(p.Models) > 0 {
		details = append(details, "Models: "+strings.Join(p.Models, ", ")+".")
	}
	return []string{"", p.ID, state, strings.Join(details, " ")}
}
