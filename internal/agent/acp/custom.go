package acp

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"

	"github.com/oar-relay/oar/internal/agent"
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
		greeted:  recognizeCopilot,
	}}
}

var (
	assignment = regexp.MustCompile(`(?s)^([A-Za-z_]\w*)=(.*)$`)
	secretName = regexp.MustCompile(`(?i)key|token|secret|pass|auth`)
	// grantsAll matches the well-known ways to stop an agent from asking, which no request undoes.
	grantsAll = regexp.MustCompile(`^(--(allow-all|allow-all-tools|always-approve|yolo|dangerously-skip-permissions)|COPILOT_ALLOW_ALL=true)$`)
)

// locateCustom quotes no unknown word of the command line in its errors: after a typo, any word may be a key.
func locateCustom(machine agent.Machine) (program, error) {
	parser := shellwords.NewParser()
	parser.ParseEnv, parser.ParseBacktick = false, false
	words, err := parser.Parse(machine.CommandLine(commandVariable))
	if err != nil || parser.Position >= 0 {
		return program{}, turn.Faultf(turn.CodeNotInstalled,
			"Correct %s: it has an open quote, or one of ; & | < > ( ) outside quotes. No shell runs it.", commandVariable)
	}
	if i := slices.IndexFunc(words, grantsAll.MatchString); i >= 0 {
		name, _, _ := strings.Cut(words[i], "=")
		return program{}, turn.Faultf(turn.CodeLaunchFailed,
			"Remove %s from %s: an agent that does not ask keeps to no mode. Use the mode autopilot instead.", name, commandVariable)
	}

	p := program{env: machine.Environ()}
	search := agent.NewMachine(map[string]string{}, "")
	maps.Copy(search.Env, machine.Env)
	for ; len(words) > 0 && assignment.MatchString(words[0]); words = words[1:] {
		name, value, _ := strings.Cut(words[0], "=")
		p.env, search.Env[name] = append(p.env, words[0]), value
		// Striking out short settings such as "true" would only garble messages.
		if len(value) >= 8 || secretName.MatchString(name) {
			p.secrets = append(p.secrets, value)
		}
	}
	if len(words) == 0 {
		return program{}, turn.Faultf(turn.CodeNotInstalled,
			"Install an agent that speaks the Agent Client Protocol and set %s to its command line, such as \"copilot --acp\".", commandVariable)
	}
	if p.path, p.args = search.Find("", words[0]), words[1:]; p.path == "" {
		return program{}, turn.Faultf(turn.CodeNotInstalled,
			"Install the program that %s names, or give its full path there.", commandVariable)
	}
	return p, nil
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
