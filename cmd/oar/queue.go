package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/oar-relay/oar/openapi"
)

func queueCommand(environ map[string]string) *cobra.Command {
	cmd := &cobra.Command{
		Use: "queue", Short: "Count the unfinished messages; pause, resume or empty the queue", Args: cobra.NoArgs,
		Long: `Counts the unfinished messages of all conversations. Pending ones wait for their turn or their retry,
processing ones are running or wait for an answer, and parked ones are held back.`,
	}
	out := newOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		relay, err := connect(environ)
		if err != nil {
			return err
		}
		counts, err := relay.GetQueue(cmd.Context())
		if err != nil {
			return err
		}
		return out.result(counts, "pending=%d, processing=%d, parked=%d", counts.Pending, counts.Processing, counts.Parked)
	}
	cmd.AddCommand(
		pauseCommand(environ, true, "pause", "Hold back the queued messages of the relay, or of one conversation", "Paused"),
		pauseCommand(environ, false, "resume", "Lift the pause of the relay, or of one conversation", "Resumed"),
		emptyCommand(environ),
	)
	return cmd
}

func pauseCommand(environ map[string]string, paused bool, name, short, done string) *cobra.Command {
	cmd := &cobra.Command{Use: name + " [conversation]", Short: short, Args: idArgs(1), ValidArgsFunction: completeConversations(environ)}
	out := newOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		relay, err := connect(environ)
		if err != nil {
			return err
		}
		var changed any
		subject := "the relay"
		if len(args) == 0 {
			changed, err = relay.UpdateSettings(cmd.Context(), openapi.SettingsChange{Paused: &paused})
		} else {
			subject = strings.TrimSpace(args[0])
			changed, err = relay.UpdateConversation(cmd.Context(), subject, openapi.ConversationChange{Paused: &paused})
		}
		if err != nil {
			return err
		}
		return out.result(changed, "%s %s.", done, subject)
	}
	return cmd
}

func emptyCommand(environ map[string]string) *cobra.Command {
	cmd := &cobra.Command{
		Use: "empty", Short: "Drop every unfinished message, after a confirmation", Args: cobra.NoArgs,
		Long: "Cancels every queued message in every conversation. A running turn runs to its end, and is never retried.",
	}
	out := newOutput(cmd)
	confirmed := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		relay, err := connect(environ)
		if err != nil {
			return fmt.Errorf("%s: %w", failedToEmpty, err)
		}
		if !*confirmed {
			keyboard := openKeyboard()
			if keyboard == nil {
				return exit(exitUsage, "there is no terminal to ask at; add --yes to empty the queue, which cannot be undone")
			}
			out.prompt("Drop all queue rows in pending, processing, and parked states?\nThis is a local maintenance action and cannot be undone. [y/N] ")
			if !isYes(<-keyboard.next()) {
				return errors.New("the queue was left as it is")
			}
		}
		emptied, err := relay.EmptyQueue(cmd.Context())
		if err != nil {
			return fmt.Errorf("%s: %w", failedToEmpty, err)
		}
		return out.result(emptied, "%s", emptied.Notice)
	}
	return cmd
}

const failedToEmpty = "Failed to empty queue"
