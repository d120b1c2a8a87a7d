package functions

import (
	"context"
	"time"

	"github.com/oar-relay/oar/internal/store"
)

// Settings are what can change while the relay runs.
type Settings struct {
	MaxTurnMinutes           float64 `json:"max_turn_minutes" example:"60" doc:"The max turn duration. 0 is no limit."`
	BackgroundTimeoutMinutes float64 `json:"background_timeout_minutes" example:"240" doc:"The background task timeout. 0 is no limit."`
	Paused                   bool    `json:"paused" doc:"While set, every queued message is parked. Running turns go on."`
}

// SettingsChange changes the fields that it names.
type SettingsChange struct {
	MaxTurnMinutes           *int  `json:"max_turn_minutes,omitempty" minimum:"0" maximum:"600" multipleOf:"5"`
	BackgroundTimeoutMinutes *int  `json:"background_timeout_minutes,omitempty" minimum:"0" maximum:"600" multipleOf:"5"`
	Paused                   *bool `json:"paused,omitempty"`
}

func (a *API) addSettings() {
	handle(a, operation{
		id: "getSettings", route: "GET /v1/settings", tag: "Settings", summary: "Get the settings",
		description: "A setting that was never changed shows the environment's value.",
	}, func(ctx context.Context, _ *struct{}) (*body[Settings], error) {
		return a.settings(ctx)
	})

	handle(a, operation{
		id: "updateSettings", route: "PATCH /v1/settings", tag: "Settings", summary: "Change the settings",
		description: "The durations go from 0 to 10 hours in steps of 5 minutes, and apply to turns that are already running.",
	}, func(ctx context.Context, in *body[SettingsChange]) (*body[Settings], error) {
		minutes := func(n int) time.Duration { return time.Duration(n) * time.Minute }
		change := store.SettingsChange{
			MaxTurn: optional(in.Body.MaxTurnMinutes, minutes), BackgroundTimeout: optional(in.Body.BackgroundTimeoutMinutes, minutes), Paused: in.Body.Paused,
		}
		if err := a.Store.ChangeSettings(ctx, change); err != nil {
			return nil, err
		}
		return a.settings(ctx)
	})
}

func (a *API) settings(ctx context.Context) (*body[Settings], error) {
	relay, err := a.Store.Relay(ctx)
	if err != nil {
		return nil, err
	}
	maxTurn, background := relay.Settings.Limits(a.Store.Rules())
	return respond(Settings{MaxTurnMinutes: maxTurn.Minutes(), BackgroundTimeoutMinutes: background.Minutes(), Paused: relay.Settings.Paused}, nil)
}
