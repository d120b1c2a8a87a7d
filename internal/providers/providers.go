// Package providers is the table of providers, and a worker's knowledge of which are ready.
package providers

import (
	"slices"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/acp"
	"github.com/oar-relay/oar/internal/agent/claude"
	"github.com/oar-relay/oar/internal/agent/cloud"
	"github.com/oar-relay/oar/internal/agent/copilot"
	"github.com/oar-relay/oar/internal/agent/demo"
	"github.com/oar-relay/oar/internal/launcher"
	"github.com/oar-relay/oar/internal/turn"
)

// A Provider is one row of the table.
type Provider struct {
	ID, Title, Description string
	New                    func(agent.Machine) agent.Driver
	Variables              Variables
	Traits                 turn.Traits
}

// Variables are a provider's part of the worker's environment.
type Variables struct {
	// Owned starts the names of those that no program gets unless its own row passes them.
	Owned []string
	// Passed starts the names of the owned ones that this provider's program gets.
	Passed []string
	// Secret names those whose values are struck from every error.
	Secret []string
	// MoreSecrets, if set, finds the secrets that are only a part of some variable.
	MoreSecrets func(agent.Machine) []string
}

var (
	anthropicVariables = []string{"ANTHROPIC_", "CLAUDE_CODE_OAUTH_"}
	// claudeModels choose models and hold no credential.
	claudeModels = []string{"ANTHROPIC_MODEL", "ANTHROPIC_DEFAULT_", "ANTHROPIC_SMALL_FAST_MODEL"}

	copilotVariables = Variables{
		Owned: []string{"COPILOT_"}, Passed: []string{"COPILOT_"},
		Secret: []string{"COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN", "COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"},
	}
)

// All lists every provider. Nothing else in the relay tells providers apart.
var All = []Provider{
	{
		"claude", "Claude", "Claude Code, on its login.", claude.Login,
		Variables{Owned: anthropicVariables, Passed: append([]string{"CLAUDE_CODE_OAUTH_"}, claudeModels...), Secret: []string{"CLAUDE_CODE_OAUTH_TOKEN"}},
		turn.Traits{Name: "Claude", Steers: true, ReturnsSteers: true, Watch: turn.WatchObserve},
	},
	{
		"claude-api", "Claude API", "Claude Code, on an Anthropic API key.", claude.APIKey,
		Variables{Owned: anthropicVariables, Passed: append([]string{"ANTHROPIC_CUSTOM_HEADERS"}, claudeModels...), Secret: []string{"ANTHROPIC_API_KEY"}},
		turn.Traits{Name: "Claude", Steers: true, ReturnsSteers: true, Watch: turn.WatchObserve},
	},
	{
		"deepseek", "DeepSeek", "Claude Code, on DeepSeek's endpoint.", claude.DeepSeek,
		Variables{Owned: []string{"DEEPSEEK_"}, Secret: []string{"DEEPSEEK_API_KEY"}},
		turn.Traits{Name: "DeepSeek", Steers: true, ReturnsSteers: true, Watch: turn.WatchObserve, TopUpURL: "https://platform.deepseek.com/top_up"},
	},
	{
		"copilot", "Copilot", "Copilot's SDK engine, on its login.", copilot.Login,
		copilotVariables,
		turn.Traits{Name: "Copilot", Steers: true, HoldsSteersInTools: true, ReturnsSteers: true, Watch: turn.WatchPhases},
	},
	{
		"openai", "OpenAI", "Copilot's SDK engine, on an OpenAI-compatible endpoint.", copilot.OpenAI,
		Variables{Owned: []string{"OPENAI_"}, Passed: []string{"COPILOT_HOME"}, Secret: []string{"OPENAI_API_KEY"}},
		turn.Traits{Name: "OpenAI", Runtime: "Copilot", Steers: true, HoldsSteersInTools: true, ReturnsSteers: true, Watch: turn.WatchPhases},
	},
	{
		"copilot-extension", "Copilot extension", "An extension inside Copilot's own CLI.", copilot.Extension,
		copilotVariables,
		turn.Traits{Name: "Copilot", TurnCap: 2 * time.Hour},
	},
	{
		"claude-cloud", "Claude Cloud", "A remote session at Anthropic.", cloud.New,
		Variables{Owned: anthropicVariables, Secret: []string{"ANTHROPIC_API_KEY"}},
		turn.Traits{Name: "Claude", StartsOnDemand: true},
	},
	{
		"cursor", "Cursor", "Cursor's CLI.", acp.Cursor,
		Variables{Owned: []string{"CURSOR_"}, Passed: []string{"CURSOR_"}, Secret: []string{"CURSOR_API_KEY", "CURSOR_AUTH_TOKEN"}},
		turn.Traits{Name: "Cursor", Watch: turn.WatchRun},
	},
	{
		"grok", "Grok", "Grok's CLI.", acp.Grok,
		Variables{Owned: []string{"XAI_", "GROK_"}, Passed: []string{"XAI_", "GROK_"}, Secret: []string{"XAI_API_KEY"}},
		turn.Traits{Name: "Grok", Watch: turn.WatchRun, AlwaysWatched: true, Ceiling: true, Fixable: true},
	},
	{
		"acp", "ACP agent", "The Agent Client Protocol agent that the operator names.", acp.Custom,
		Variables{MoreSecrets: acp.CommandSecrets},
		turn.Traits{Name: "ACP", Watch: turn.WatchRun},
	},
	{
		"demo", "Demo", "A built-in scripted agent. It calls no model.", demo.New,
		Variables{},
		turn.Traits{Name: "Demo", Runtime: "demo", Steers: true, ReturnsSteers: true, Watch: turn.WatchPhases, StartsOnDemand: true},
	},
}

// Traits returns the table as the rules read it.
func Traits() map[string]turn.Traits {
	traits := make(map[string]turn.Traits, len(All))
	for _, provider := range All {
		traits[provider.ID] = provider.Traits
	}
	return traits
}

// Launcher returns a machine's launcher as no provider has it: it withholds the variables of all.
func Launcher(machine agent.Machine) launcher.Launcher {
	l := launcher.Launcher{Env: machine.Env}
	for _, provider := range All {
		l.Withheld = append(l.Withheld, provider.Variables.Owned...)
		l.Secrets = append(l.Secrets, l.Values(provider.Variables.Secret...)...)
		if more := provider.Variables.MoreSecrets; more != nil {
			l.Secrets = append(l.Secrets, more(machine)...)
		}
	}
	return l
}

// Driver returns the provider's driver, whose programs get the variables that its row passes.
func (p Provider) Driver(machine agent.Machine) agent.Driver {
	machine.Launcher = Launcher(machine)
	machine.Passed = p.Variables.Passed
	return p.New(machine)
}

// Find returns the row with an id, which must exist.
func Find(id string) Provider {
	return All[slices.IndexFunc(All, func(p Provider) bool { return p.ID == id })]
}

// Drivers returns a driver for each provider.
func Drivers(machine agent.Machine) map[string]agent.Driver {
	drivers := make(map[string]agent.Driver, len(All))
	for _, provider := range All {
		drivers[provider.ID] = provider.Driver(machine)
	}
	return drivers
}
