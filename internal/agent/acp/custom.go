package acp

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/launcher"
	"github.com/oar-relay/oar/internal/turn"
)

const commandVariable = "OAR_ACP_COMMAND"

// Custom drives the agent whose command line is in OAR_ACP_COMMAND.
func Custom(machine agent.Machine) agent.Driver {
	const handKey = "NAME=value at the start of " + commandVariable
	return driver{machine: machine, locate: locateCustom, dialect: dialect{
		name:     "The ACP agent",
		signIn:   "Sign it in on the worker, or give it a key with " + handKey + ".",
		checkKey: "Check its login, or the key that it gets from " + handKey + ".",
		greeted:  func(s *session) error { return recognize(s, machine) },
		// Which agent it is shows only later, and these do no harm to another.
		clientMeta: copilotSubscription, failsInReply: true,
	}}
}

// recognize adds what is particular to an agent that the relay knows.
func recognize(s *session, machine agent.Machine) error {
	switch {
	case s.greeting.AgentInfo.Name == "Copilot":
		s.dialect.addCopilot()
	case s.greeting.offers(cursorLogin):
		s.dialect.addCursor()
	case s.greeting.Meta.GrokShell:
		s.dialect.failsInReply = false
		return grokGreeted(s, machine)
	}
	return nil
}

var (
	assignment = regexp.MustCompile(`(?s)^([A-Za-z_]\w*)=(.*)$`)
	// grantsAll matches the well-known ways to stop an agent from asking, which no request undoes.
	grantsAll = regexp.MustCompile(`^(--(allow-all|allow-all-tools|always-approve|yolo|dangerously-skip-permissions)|COPILOT_ALLOW_ALL=true)$`)
)

// commandWords splits the command line as a shell would, and says whether it needs no shell to run.
func commandWords(machine agent.Machine) (words []string, plain bool) {
	parser := shellwords.NewParser()
	parser.ParseEnv, parser.ParseBacktick = false, false
	words, err := parser.Parse(machine.CommandLine(commandVariable))
	return words, err == nil && parser.Position < 0
}

// locateCustom quotes no unknown word of the command line in its errors: after a typo, any word may be a key.
func locateCustom(machine agent.Machine) (launcher.Command, error) {
	words, plain := commandWords(machine)
	if !plain {
		return launcher.Command{}, turn.Faultf(turn.CodeNotInstalled,
			"Correct %s: it has an open quote, or one of ; & | < > ( ) outside quotes. No shell runs it.", commandVariable)
	}
	if i := slices.IndexFunc(words, grantsAll.MatchString); i >= 0 {
		name, _, _ := strings.Cut(words[i], "=")
		return launcher.Command{}, turn.Faultf(turn.CodeLaunchFailed,
			"Remove %s from %s: an agent that does not ask keeps to no mode. Use the mode autopilot instead.", name, commandVariable)
	}

	command := launcher.Command{Set: map[string]string{}}
	for ; len(words) > 0 && assignment.MatchString(words[0]); words = words[1:] {
		name, value, _ := strings.Cut(words[0], "=")
		command.Set[name] = value
	}
	if len(words) == 0 {
		return launcher.Command{}, turn.Faultf(turn.CodeNotInstalled,
			"Install an agent that speaks the Agent Client Protocol and set %s to its command line, such as \"copilot --acp\".", commandVariable)
	}
	machine.Env = maps.Clone(machine.Env)
	maps.Copy(machine.Env, command.Set) // the line may set the PATH
	if command.Path, command.Args = machine.Find("", words[0]), words[1:]; command.Path == "" {
		return launcher.Command{}, turn.Faultf(turn.CodeNotInstalled,
			"Install the program that %s names, or give its full path there.", commandVariable)
	}
	return command, nil
}

var (
	secretName  = regexp.MustCompile(`(?i)key|token|secret|pass|auth`)
	settingName = regexp.MustCompile(`(?i)(model|home|dir|path|host|type|level|mode)$`)
	// plainURL has no login and no query.
	plainURL = regexp.MustCompile(`^https?://[^@?]*$`)
)

// CommandSecrets returns the values in OAR_ACP_COMMAND that may be keys. It spares short ones and
// plain settings, since striking those from every error would hide its cause.
func CommandSecrets(machine agent.Machine) (secrets []string) {
	const shortestKey, shortestUnnamed = 6, 8
	words, _ := commandWords(machine)
	for i, word := range words {
		name, value, joined := strings.Cut(word, "=")
		if !joined && strings.HasPrefix(word, "-") && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
			value = words[i+1]
		}
		unnamed := assignment.MatchString(word) && len(value) >= shortestUnnamed && !settingName.MatchString(name) && !plainURL.MatchString(value)
		if unnamed || secretName.MatchString(name) && len(value) >= shortestKey {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// qualifiedName matches the ways in which agents join a server's name to a tool's.
var qualifiedName = regexp.MustCompile(`^(?:mcp__)?` + agent.ToolServer + `(?:__|[-/.])(\w+)$`)

// relayToolByName is for agents that tell of an MCP call's server only in its name or title.
func relayToolByName(c *call) string {
	match := qualifiedName.FindStringSubmatch(cmp.Or(c.tool, c.ownTitle()))
	if match == nil || !strings.HasSuffix(c.title, match[1]) {
		return ""
	}
	return match[1]
}
