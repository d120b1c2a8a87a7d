// Oar is a relay for coding agents: it queues prompts per conversation, runs them in order, streams
// the replies, and notices a turn that is stuck.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/caarlos0/env/v11"
	"github.com/spf13/cobra"

	"github.com/oar-relay/oar/internal/agent/proc"
)

func main() {
	proc.Main()
	if err := newRoot(env.ToMap(os.Environ())).ExecuteContext(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "oar:", err)
		os.Exit(1)
	}
}

func newRoot(environ map[string]string) *cobra.Command {
	root := serveCommand(environ, roleServe)
	root.Use, root.Short = "oar", "A relay for coding agents"
	root.Long = "OAR queues prompts for coding agents, runs them in order and streams the replies.\nWithout a command it runs the relay, as oar serve does."
	root.SilenceErrors, root.SilenceUsage = true, true
	root.AddCommand(serveCommand(environ, roleServe), serveCommand(environ, roleAPI), serveCommand(environ, roleWorker))
	return root
}
