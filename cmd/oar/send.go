package main

import (
	"context"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/oar-relay/oar/internal/providers"
	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/openapi"
)

// A sender holds the flags of oar send.
type sender struct {
	*followOptions
	cmd *cobra.Command

	conversation, key string
	continues, noWait bool
	delivery, mode    *choice
	cardTimeout       time.Duration
	create            openapi.NewConversation
}

func sendCommand(environ map[string]string) *cobra.Command {
	cmd := &cobra.Command{
		Use: "send [flags] [prompt...]", Short: "Send a prompt and print the reply",
		Long: `Sends a prompt and prints the reply. Without a prompt, or for a "-", it reads standard input.

It starts a new conversation that works in the current folder, unless flags say otherwise.
At a terminal the reply streams, cards are asked, and Ctrl-C offers to stop the turn.
A pipe or a file gets the final reply, once.

` + exitCodes,
		Example: `  oar send --provider demo hello
  oar send --provider claude "Why does the cart test fail?"
  oar send --continue "Fix it."
  git diff | oar send --provider claude --mode plan "Review this:" -
  oar send --provider claude --repo . --ref main --no-wait "Update the dependencies."`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	s := &sender{cmd: cmd, create: openapi.NewConversation{Labels: labels{}}}
	s.addCreateFlags()
	flags := cmd.Flags()
	flags.BoolVarP(&s.continues, "continue", "c", false, "send to the conversation that was last used in this folder")
	flags.StringVar(&s.conversation, "conversation", "", "send to the conversation with this `id`")
	s.delivery = choiceFlag(cmd, "delivery", turn.DeliverQueue, "what to do if a turn is running; auto steers it", turn.Delivery("").Values()...)
	flags.StringVar(&s.key, "key", "", "an idempotency key: the same command with the same key sends nothing twice")
	flags.BoolVar(&s.noWait, "no-wait", false, "print the conversation's and the message's id, and leave")
	s.followOptions = newFollowOptions(cmd)
	flags.SortFlags = false
	cmd.MarkFlagsMutuallyExclusive("continue", "conversation")
	completeFlag(cmd, "conversation", completeConversations(environ))

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		debug.SetGCPercent(400) // a long prompt comes back in each event, and collecting those took a third of the time
		if err := s.checkFlags(); err != nil {
			return err
		}
		text, err := readPrompt(args, os.Stdin, s.out)
		if err != nil {
			return err
		}
		relay, err := connect(environ)
		if err != nil {
			return err
		}
		return s.send(cmd.Context(), relay, text)
	}
	return cmd
}

var createFlags = []string{"provider", "workspace", "repo", "ref", "mode", "model", "title", "label", "pool", "card-timeout", "pause-on-failure"}

func (s *sender) addCreateFlags() {
	cmd, flags := s.cmd, s.cmd.Flags()
	flags.StringVarP(&s.create.Provider, "provider", "p", "", "the agent; needed unless just one real agent is ready")
	flags.StringVarP(&s.create.Workspace, "workspace", "w", "", "work in this `folder` on the worker; \"\" makes a new one")
	flags.StringVar(&s.create.Repo, "repo", "", "work in a new worktree of this git repository, a path or a URL")
	flags.StringVar(&s.create.Ref, "ref", "", "the branch, tag or commit of --repo to start from")
	s.mode = choiceFlag(cmd, "mode", turn.ModeAgent, "how much the agent may do unasked", turn.Mode("").Values()...)
	flags.StringVarP(&s.create.Model, "model", "m", "", "the model, if not the provider's default")
	flags.StringVar(&s.create.Title, "title", "", "the title, if not the start of the prompt")
	flags.VarP(labels(s.create.Labels), "label", "l", "a label to find it by; can be repeated")
	flags.StringVar(&s.create.Pool, "pool", "", "the pool of workers, if not the least loaded")
	flags.DurationVar(&s.cardTimeout, "card-timeout", 0, "how long a card waits, if less than the relay allows; with 0 none does")
	flags.BoolVar(&s.create.PauseOnFailure, "pause-on-failure", false, "pause the conversation's queue when a turn fails")
	cmd.MarkFlagsMutuallyExclusive("workspace", "repo")

	var ids []cobra.Completion
	for _, provider := range providers.All {
		ids = append(ids, cobra.CompletionWithDesc(provider.ID, provider.Description))
	}
	completeFlag(cmd, "provider", cobra.FixedCompletions(ids, cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "workspace", completeFolders)
	completeFlag(cmd, "repo", completeFolders)
}

func (s *sender) checkFlags() error {
	given := s.cmd.Flags().Changed
	for _, name := range createFlags {
		if given(name) && (s.continues || given("conversation")) {
			return exit(exitUsage, "--%s is for a new conversation, so it cannot go with --continue or --conversation", name)
		}
	}
	switch s.conversation = strings.TrimSpace(s.conversation); {
	case given("conversation") && s.conversation == "": // an unset variable in a script must not start a new one
		return exit(exitUsage, "--conversation takes an id; oar ls lists them")
	case given("ref") && !given("repo"):
		return exit(exitUsage, "--ref needs --repo")
	case s.cardTimeout < 0:
		return exit(exitUsage, "--card-timeout takes a duration of 0 or more")
	}
	return nil
}

func (s *sender) send(ctx context.Context, relay *openapi.Relay, text string) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	switch {
	case s.continues:
		s.conversation, err = latestHere(ctx, relay)
	case s.conversation == "":
		s.conversation, err = s.newConversation(ctx, relay)
	}
	var f *follower
	if err == nil && !s.noWait {
		f, err = s.follow(ctx, relay, s.conversation, "") // before the send, so that it misses nothing
	}
	if err != nil {
		return err
	}
	message, err := relay.Send(ctx, s.conversation, openapi.NewMessage{Text: text, Delivery: openapi.Delivery(s.delivery.value)}, openapi.Key(s.key))
	switch {
	case err != nil:
		return err
	case s.noWait:
		return s.out.result(message, "%s %s", s.conversation, message.ID)
	}
	return f.toTheEnd(message)
}

func (s *sender) newConversation(ctx context.Context, relay *openapi.Relay) (id string, err error) {
	create, given := s.create, s.cmd.Flags().Changed
	create.Mode = openapi.Mode(s.mode.value)
	if given("card-timeout") {
		create.CardTimeoutSeconds = new(int64(s.cardTimeout.Seconds()))
	}
	if create.Provider == "" {
		if create.Provider, err = onlyProvider(ctx, relay); err != nil {
			return "", err
		}
	}
	if sharesFiles(relay) {
		if !given("workspace") && !given("repo") {
			create.Workspace = "."
		}
		if create.Workspace != "" && !strings.HasPrefix(create.Workspace, "~") {
			create.Workspace = absolute(create.Workspace)
		}
		create.Repo = absoluteRepo(create.Repo)
	}
	conversation, err := relay.Create(ctx, create, openapi.Key(s.key))
	if err != nil {
		return "", err
	}
	place := "a new folder"
	if conversation.Repo != "" {
		place = "a worktree of " + conversation.Repo
	} else if conversation.Workspace != "" {
		place = conversation.Workspace
	}
	s.out.aside("Conversation %s, with %s in %s", conversation.ID, conversation.Provider, place)
	return conversation.ID, nil
}

// onlyProvider returns the one real agent that is ready. Among several it does not guess, as turns cost money.
func onlyProvider(ctx context.Context, relay *openapi.Relay) (string, error) {
	list, err := relay.ListProviders(ctx)
	if err != nil {
		return "", err
	}
	var ready []string
	for _, provider := range list.Items {
		if provider.Ready && provider.ID != "demo" {
			ready = append(ready, provider.ID)
		}
	}
	switch len(ready) {
	case 0:
		return "", exit(exitUsage, "no real agent is ready; `oar doctor` says what each lacks. "+
			"Name one with --provider to try it anyway, or try the relay with --provider demo.")
	case 1:
		return ready[0], nil
	}
	return "", exit(exitUsage, "choose an agent with --provider: %s", strings.Join(ready, ", "))
}

// absolute spells a path as a worker does. What it cannot resolve, the worker refuses with the cause.
func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		path = full
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return path
}
