package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/oar-relay/oar/openapi"
)

func lsCommand(environ map[string]string) *cobra.Command {
	cmd := &cobra.Command{
		Use: "ls", Aliases: []string{"list"}, Short: "List conversations, the last used first", Args: cobra.NoArgs,
		Example: "  oar ls --here\n  oar ls --label team=shop --limit 0 --json",
	}
	out, wanted := newOutput(cmd), labels{}
	cmd.Flags().VarP(wanted, "label", "l", "only those with this label; can be repeated")
	here := cmd.Flags().Bool("here", false, "only those of the current folder")
	limit := cmd.Flags().UintP("limit", "n", 20, "how many to list; 0 is all")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		relay, err := connect(environ)
		if err != nil {
			return err
		}
		folder := absolute(".")
		conversations, err := recent(cmd.Context(), relay, wanted, *limit, func(c openapi.Conversation) bool { return !*here || worksIn(c, folder) })
		switch {
		case err != nil:
			return err
		case out.json:
			return out.printJSON(conversations)
		case len(conversations) == 0:
			out.note("No conversations. Start one with: oar send --provider demo hello")
			return nil
		}
		rows := [][]string{{"ID", "PROVIDER", "STATE", "QUEUED", "USED", "TITLE"}}
		for _, c := range conversations {
			rows = append(rows, []string{c.ID, c.Provider, stateOf(c), strconv.FormatInt(c.Queued, 10), ago(time.Since(c.UpdatedAt)), excerpt(c.Title, 60)})
		}
		if err := out.table(rows); err == nil && uint(len(conversations)) == *limit {
			out.aside("There may be more; --limit 0 lists all.")
		}
		return out.err
	}
	return cmd
}

// recent returns up to limit conversations that match, the last used first. A limit of 0 is none.
func recent(ctx context.Context, relay *openapi.Relay, wanted labels, limit uint, match func(openapi.Conversation) bool) ([]openapi.Conversation, error) {
	params := &openapi.ListConversationsParams{Sort: new(openapi.ListConversationsParamsSortUpdated), Limit: new(int64(50))}
	if len(wanted) > 0 {
		params.Label = new([]string{})
		for name, value := range wanted {
			*params.Label = append(*params.Label, name+"="+value)
		}
	}
	found := []openapi.Conversation{}
	for {
		page, err := relay.ListConversations(ctx, params)
		if err != nil {
			return nil, err
		}
		for _, conversation := range page.Items {
			if match(conversation) {
				if found = append(found, conversation); uint(len(found)) == limit {
					return found, nil
				}
			}
		}
		if page.NextCursor == nil {
			return found, nil
		}
		params.Cursor, params.Limit = page.NextCursor, new(int64(500))
	}
}

func worksIn(c openapi.Conversation, folder string) bool {
	return c.Workspace == folder || c.Repo == folder
}

// latestHere returns the id of the conversation that was last used in the current folder.
func latestHere(ctx context.Context, relay *openapi.Relay) (string, error) {
	folder := absolute(".")
	found, err := recent(ctx, relay, nil, 1, func(c openapi.Conversation) bool { return worksIn(c, folder) })
	if len(found) == 0 {
		return "", cmp.Or(err, fmt.Errorf("no conversation works in %s; name one of those that `oar ls` lists", folder))
	}
	return found[0].ID, nil
}

// namedConversation returns the first argument, or else the conversation last used in the current folder.
func namedConversation(ctx context.Context, relay *openapi.Relay, args []string) (string, error) {
	if len(args) == 0 {
		return latestHere(ctx, relay)
	}
	return strings.TrimSpace(args[0]), nil
}

// idArgs takes up to limit ids.
func idArgs(limit int) cobra.PositionalArgs {
	return cobra.MatchAll(cobra.MaximumNArgs(limit), func(_ *cobra.Command, args []string) error {
		for _, arg := range args {
			if strings.Trim(arg, ". \t\r\n") == "" {
				return errors.New("an id is empty; `oar ls` lists the conversations")
			}
		}
		return nil
	})
}

func stateOf(c openapi.Conversation) string {
	switch {
	case c.Waiting:
		return "needs answer"
	case c.Phase != nil && *c.Phase == openapi.PhasePrepare:
		return "preparing"
	case c.Phase != nil && *c.Phase == openapi.PhaseFinalize:
		return "listing changes"
	case c.Busy:
		return "running"
	case c.Paused:
		return "paused"
	case c.Queued > 0 && c.Parked != nil:
		return "parked"
	case c.WaitsForAgent:
		return "waits for agent"
	case c.Queued > 0:
		return "queued"
	case c.LastTurn != nil:
		return string(*c.LastTurn)
	}
	return "new"
}

func ago(d time.Duration) string {
	switch {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%dm ago", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh ago", d/time.Hour)
	}
	return fmt.Sprintf("%dd ago", d/(24*time.Hour))
}
