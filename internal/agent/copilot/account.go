package copilot

import (
	"cmp"
	"net/url"
	"strconv"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	openAIURL  = "https://api.openai.com/v1"
	signInHint = "Run `copilot login` on the worker, or set COPILOT_GITHUB_TOKEN."
)

// An account says whose models the CLI uses.
type account struct {
	// variables are the changes to the CLI's environment.
	variables map[string]string
	// endpoint is nil for the models of a Copilot subscription.
	endpoint *sdk.ProviderConfig
	// model is the one for a conversation that names none.
	model string
	// The variables to name when the key or the model is at fault.
	keyVariable, modelVariable string
	// lacks says what has to be set before the account can work.
	lacks error
}

func loginAccount(machine agent.Machine) account {
	a := account{
		// These would let the CLI act without asking.
		variables:     map[string]string{"COPILOT_ALLOW_ALL": "", "COPILOT_ASSISTED_APPROVAL": "", "COPILOT_PLAN_THEN_AUTOPILOT": ""},
		model:         machine.Get("COPILOT_MODEL"),
		keyVariable:   "COPILOT_PROVIDER_API_KEY",
		modelVariable: "COPILOT_MODEL",
	}
	// Only the interactive CLI reads these variables by itself.
	if base := machine.Get("COPILOT_PROVIDER_BASE_URL"); base != "" {
		maxPrompt, _ := strconv.Atoi(machine.Get("COPILOT_PROVIDER_MAX_PROMPT_TOKENS")) // 0 is the CLI's default
		a.endpoint = &sdk.ProviderConfig{
			Type:            cmp.Or(machine.Get("COPILOT_PROVIDER_TYPE"), "openai"),
			WireAPI:         machine.Get("COPILOT_PROVIDER_WIRE_API"),
			BaseURL:         base,
			APIKey:          machine.Get(a.keyVariable),
			BearerToken:     machine.Get("COPILOT_PROVIDER_BEARER_TOKEN"),
			MaxPromptTokens: maxPrompt,
		}
	}
	return a
}

func openAIAccount(machine agent.Machine) account {
	key, base := machine.Get("OPENAI_API_KEY"), cmp.Or(machine.Get("OPENAI_BASE_URL"), openAIURL)
	a := account{
		// Offline, the CLI talks to the endpoint alone. It then insists on this second variable.
		variables:     map[string]string{"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": base},
		endpoint:      &sdk.ProviderConfig{Type: "openai", BaseURL: base, APIKey: key},
		model:         machine.Get("OPENAI_MODEL"),
		keyVariable:   "OPENAI_API_KEY",
		modelVariable: "OPENAI_MODEL",
	}
	switch address, err := url.Parse(base); {
	case err != nil || address.Host == "" || address.User != nil || address.Scheme != "http" && address.Scheme != "https":
		a.lacks = turn.Faultf(turn.CodeRejected, "Set OPENAI_BASE_URL to an http or https address with no password in it, such as %s.", openAIURL)
	case address.Hostname() != "api.openai.com": // a compatible server speaks chat completions, and may need no key
	case key == "":
		a.lacks = turn.Faultf(turn.CodeBadKey, "Set OPENAI_API_KEY, or set OPENAI_BASE_URL to an endpoint that needs no key.")
	default:
		a.endpoint.WireAPI = "responses" // which OpenAI's newer models need
	}
	return a
}

func (a account) hosted() bool { return a.endpoint == nil }
