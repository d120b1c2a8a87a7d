package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/oar-relay/oar/openapi"
)

func stopCommand(environ map[string]string) *cobra.Command {
	cmd := &cobra.Command{
		Use: "stop [conversation [message]]", Short: "Stop a turn, or cancel a queued message",
		Long: `Stops a conversation's running turn and keeps its partial reply. The next queued message then starts.
Without an id it takes the conversation that was last used in the current folder.
With a message's id it ends that message, running or queued, and no other.`,
		Example:           "  oar stop\n  oar stop --pause c3f1a9c0d2b47e6a85c10",
		Args:              idArgs(2),
		ValidArgsFunction: completeConversations(environ),
	}
	out := newOutput(cmd)
	pause := cmd.Flags().Bool("pause", false, "also pause the conversation's queue; oar queue resume lifts that")
	kill := cmd.Flags().Bool("kill", false, "kill the session: the agent and every process that it started")
	cmd.MarkFlagsMutuallyExclusive("pause", "kill")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *kill && len(args) == 2 {
			return exit(exitUsage, "--kill ends a conversation's agent, so it takes no message")
		}
		ctx := cmd.Context()
		relay, err := connect(environ)
		if err != nil {
			return err
		}
		id, err := namedConversation(ctx, relay, args)
		if err != nil {
			return err
		}
		if *kill {
			conversation, err := relay.KillSession(ctx, id)
			if err != nil {
				return err
			}
			return out.result(conversation, "Killed the session. The next message starts a new agent.")
		}
		var named string
		if len(args) == 2 {
			named = strings.TrimSpace(args[1])
		}
		message, err := stopTurn(ctx, relay, id, named, *pause)
		switch {
		case err != nil:
			return err
		case message.Cancelling:
			return out.result(message, "Asked the agent to give the message back; it has not yet.")
		case !message.Final():
			return out.result(message, "Told the agent to stop; it has not yet.")
		}
		return out.result(message, "Message %s is %s.", message.ID, message.State)
	}
	return cmd
}

// stopTurn ends a message whether or not its turn has begun. Without one, it ends the running turn.
func stopTurn(ctx context.Context, relay *openapi.Relay, conversation, message string, pause bool) (*openapi.Message, error) {
	if message == "" {
		found, err := relay.GetConversation(ctx, conversation)
		if err != nil {
			return nil, err
		}
		if message = found.Turn; message == "" {
			return nil, fmt.Errorf("no turn is running in %s, and %d messages are queued", conversation, found.Queued)
		}
	} else if !pause {
		cancelled, refusal := relay.CancelMessage(ctx, conversation, message)
		if !isConflict(refusal) {
			return cancelled, refusal
		}
		if found, err := relay.GetMessage(ctx, conversation, message, nil); err == nil && found.Offered {
			return nil, refusal // it has no turn to stop
		}
	}
	return relay.StopMessage(ctx, conversation, message, openapi.StopOptions{Pause: pause})
}
