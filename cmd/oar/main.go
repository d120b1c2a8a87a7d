// Oar is a relay for coding agents: it queues prompts per conversation, runs them in order, streams
// the replies, and notices a turn that is stuck.
package main

import (
	"context"
	"os"
	"strings"

	"github.com/caarlos0/env/v11"
	"github.com/spf13/cobra"

	"github.com/oar-relay/oar/internal/agent/proc"
)

func main() {
	proc.Main()
	os.Exit(report(os.Stderr, run(newRoot(env.ToMap(os.Environ())))))
}

// run tells a wrong command line from other errors by whether a command got to run.
func run(root *cobra.Command) error {
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateFlagGroups() // Cobra would check them only after this
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(context.Background())
	if err != nil && !started {
		return exit(exitUsage, "%s\nSee `%s --help`.", strings.TrimSpace(err.Error()), cmd.CommandPath())
	}
	return err
}

func newRoot(environ map[string]string) *cobra.Command {
	root := serveCommand(environ, roleServe)
	root.Use, root.Short, root.Version = "oar", "A relay for coding agents", currentVersion()
	root.Long = `OAR queues prompts for coding agents, runs them in order and streams the replies.
Without a command it runs the relay, as oar serve does.

The other commands find a relay on this machine by themselves. For one elsewhere, set OAR_URL and OAR_TOKEN.`
	root.Example = `  oar                               # run the relay
  oar send --provider demo hello    # in another terminal
  oar doctor                        # see which real agents are ready`
	root.Args = nil // so that a mistyped command gets a suggestion
	root.SilenceErrors, root.SilenceUsage = true, true
	cobra.EnableCommandSorting = false

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Run the relay", serveCommand(environ, roleServe), serveCommand(environ, roleAPI), serveCommand(environ, roleWorker))
	group("Work with agents", sendCommand(environ), lsCommand(environ), tailCommand(environ), stopCommand(environ))
	group("Look after the relay", doctorCommand(environ), urlCommand(environ), queueCommand(environ), exportCommand(environ), importCommand(environ))
	root.AddCommand(versionCommand())
	return root
}
