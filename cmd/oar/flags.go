package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/oar-relay/oar/openapi"
)

// A choice is a flag that takes one of a few words.
type choice struct {
	value string
	words []string
}

func choiceFlag[T ~string](cmd *cobra.Command, name string, initial T, usage string, words ...T) *choice {
	c := &choice{value: string(initial)}
	for _, word := range words {
		c.words = append(c.words, string(word))
	}
	cmd.Flags().Var(c, name, usage)
	completeFlag(cmd, name, cobra.FixedCompletions(c.words, cobra.ShellCompDirectiveNoFileComp))
	return c
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.words, "|") }

func (c *choice) Set(word string) error {
	if c.value = strings.ToLower(strings.TrimSpace(word)); !slices.Contains(c.words, c.value) {
		return fmt.Errorf("it takes one of %s", strings.Join(c.words, ", "))
	}
	return nil
}

// labels is a flag that can be repeated. Unlike pflag's own map, it lets a value hold commas and quotes.
type labels map[string]string

func (labels) String() string { return "" }
func (labels) Type() string   { return "name=value" }

func (l labels) Set(label string) error {
	name, value, ok := strings.Cut(label, "=")
	if _, repeated := l[name]; !ok || repeated {
		return errors.New("it takes name=value, with each name once")
	}
	l[name] = value
	return nil
}

// absoluteRepo resolves a --repo that git would take for a relative path: one that exists, or that
// has no colon before its first slash. It need not exist, as git also tries it with .git at its end.
func absoluteRepo(repo string) string {
	first, _, _ := strings.Cut(repo, "/")
	if _, err := os.Stat(repo); err != nil && (repo == "" || repo[0] == '~' || strings.Contains(first, ":")) {
		return repo
	}
	return absolute(repo)
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}

func completeFolders(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

// completeConversations offers the conversations that were used last.
func completeConversations(environ map[string]string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		relay, err := connect(environ)
		if err != nil || len(args) > 0 && cmd.Name() != "send" {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		var found []cobra.Completion
		conversations, _ := recent(cmd.Context(), relay, nil, 50, func(openapi.Conversation) bool { return true }) // a shell has no place for errors
		for _, c := range conversations {
			found = append(found, cobra.CompletionWithDesc(harmless(c.ID), harmless(excerpt(c.Title, 60))))
		}
		return found, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}
