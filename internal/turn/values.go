package turn

import (
	"maps"
	"slices"
)

// Values lists the modes, from the one that allows least to the one that allows most.
func (Mode) Values() []Mode { return []Mode{ModePlan, ModeAsk, ModeAgent, ModeAutopilot} }

// Values lists the deliveries.
func (Delivery) Values() []Delivery {
	return []Delivery{DeliverAuto, DeliverQueue, DeliverInterrupt, DeliverReject}
}

// Values lists the states.
func (MessageState) Values() []MessageState {
	return []MessageState{Queued, Running, Waiting, Done, Failed, Stopped, Cancelled, Steered}
}

// Values lists the phases, in order.
func (Phase) Values() []Phase { return []Phase{PhasePrepare, PhaseRun, PhaseFinalize} }

// Values lists the send modes.
func (SendMode) Values() []SendMode { return []SendMode{SendNow, SendSteer, SendQueue} }

// Values lists the causes.
func (Cause) Values() []Cause {
	return []Cause{CauseStuck, CauseWorkerDied, CauseFailure, CauseEarlyFailure, CauseRestart, CauseUsageLimit}
}

// Values lists the reasons.
func (ParkReason) Values() []ParkReason {
	return []ParkReason{ParkRelayPaused, ParkRestarting, ParkConversationPaused, ParkNoWorker, ParkUsageLimit}
}

// Values lists the codes that a message can fail with.
func (Code) Values() []Code { return slices.Sorted(maps.Keys(remedies)) }

// Values lists the kinds of button.
func (ActionKind) Values() []ActionKind {
	return []ActionKind{ActionRetry, ActionResend, ActionSettings, ActionTopUp, ActionInstall, ActionSignIn}
}

// Values lists the kinds of card.
func (CardKind) Values() []CardKind { return []CardKind{CardQuestion, CardPlan, CardPermission} }

// Values lists the effects.
func (Effect) Values() []Effect { return []Effect{EffectRead, EffectEdit, EffectLookup, EffectOther} }

// Values lists the verdicts.
func (Verdict) Values() []Verdict { return []Verdict{Answered, Allowed, Denied, Unanswered, Withdrawn} }

// Values lists the statuses.
func (TaskStatus) Values() []TaskStatus {
	return []TaskStatus{TaskRunning, TaskCompleted, TaskFailed, TaskStopped, TaskTimedOut, TaskLost}
}
