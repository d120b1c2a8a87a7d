// Package providers is the table of providers, and a worker's knowledge of which are ready.
package providers

import (
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/acp"
	"github.com/oar-relay/oar/internal/agent/claude"
	"github.com/oar-relay/oar/internal/agent/cloud"
	"github.com/oar-relay/oar/internal/agent/copilot"
	"github.com/oar-relay/oar/internal/agent/demo"
	"github.com/oar-relay/oar/internal/turn"
)

// A Provider is one row of the table.
type Provider struct {
	ID, Title, Description string
	New                    func(agent.Machine) agent.Driver
	Traits                 turn.Traits
}

// All lists every provider. Nothing else in the relay tells providers apart.
var All = []Provider{
	{
		"claude", "Claude", "Claude Code, on its login.", claude.Login,
		turn.Traits{Name: "Claude", Steers: true, Watch: turn.WatchObserve},
	},
	{
		"claude-api", "Claude API", "Claude Code, on an Anthropic API key.", claude.APIKey,
		turn.Traits{Name: "Claude", Steers: true, Watch: turn.WatchObserve},
	},
	{
		"deepseek", "DeepSeek", "Claude Code, on DeepSeek's endpoint.", claude.DeepSeek,
		turn.Traits{Name: "DeepSeek", Steers: true, Watch: turn.WatchObserve, TopUpURL: "https://platform.deepseek.com/top_up"},
	},
	{
		"copilot", "Copilot", "Copilot's SDK engine, on its login.", copilot.Login,
		turn.Traits{Name: "Copilot", Steers: true, HoldsSteersInTools: true, Watch: turn.WatchPhases},
	},
	{
		"openai", "OpenAI", "Copilot's SDK engine, on an OpenAI-compatible endpoint.", copilot.OpenAI,
		turn.Traits{Name: "OpenAI", Runtime: "Copilot", Steers: true, HoldsSteersInTools: true, Watch: turn.WatchPhases},
	},
	{
		"copilot-extension", "Copilot extension", "An extension inside Copilot's own CLI.", copilot.Extension,
		turn.Traits{Name: "Copilot", TurnCap: 2 * time.Hour},
	},
	{
		"claude-cloud", "Claude Cloud", "A remote session at Anthropic.", cloud.New,
		turn.Traits{Name: "Claude", StartsOnDemand: true},
	},
	{
		"cursor", "Cursor", "Cursor's CLI.", acp.Cursor,
		turn.Traits{Name: "Cursor", Watch: turn.WatchRun},
	},
	{
		"grok", "Grok", "Grok's CLI.", acp.Grok,
		turn.Traits{Name: "Grok", Watch: turn.WatchRun, AlwaysWatched: true, Ceiling: true, Fixable: true},
	},
	{
		"acp", "ACP agent", "The Agent Client Protocol agent that the operator names.", acp.Custom,
		turn.Traits{Name: "ACP", Watch: turn.WatchRun},
	},
	{
		"demo", "Demo", "A built-in scripted agent. It calls no model.", demo.New,
		turn.Traits{Name: "Demo", Runtime: "demo", Steers: true, Watch: turn.WatchPhases, StartsOnDemand: true},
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

// Drivers returns a driver for each provider.
func Drivers(machine agent.Machine) map[string]agent.Driver {
	drivers := make(map[string]agent.Driver, len(All))
	for _, provider := range All {
		drivers[provider.ID] = provider.New(machine)
	}
	return drivers
}
