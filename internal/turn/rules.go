package turn

import "time"

// Limits that no setting changes.
const (
	MaxTextBytes = 1 << 20
	MaxQueued    = 1000
	// MaxReplyBytes is where a reply is clipped.
	MaxReplyBytes = 16 << 20
	// MaxActivity is how many tool calls and notices one message keeps.
	MaxActivity = 5000
	// MaxRelayWait is the longest that an agent may wait for another conversation in one call.
	MaxRelayWait = time.Hour
	// StopGrace is how long an agent has to obey a Stop before it is killed.
	StopGrace = 5 * time.Second

	earlyFailureWindow = 15 * time.Second
	// stopPatience is how long the relay waits for a worker to carry out a Stop.
	stopPatience = 3 * StopGrace
)

// Rules are the limits that a process is started with.
type Rules struct {
	MaxAttempts int
	Backoff     map[Cause]Backoff
	Inactivity  time.Duration
	CardTimeout time.Duration
	// MaxTurn and BackgroundTimeout hold until Settings sets them. Zero is no limit.
	MaxTurn, BackgroundTimeout time.Duration
	// DispatchCheck is how long a due task may go unclaimed before the janitor looks for it.
	DispatchCheck time.Duration
	Stall         Stall
	Providers     map[string]Traits
}

// Cause says why an attempt ended without an answer.
type Cause string

// The causes of a retry. The last two cost no attempt.
const (
	CauseStuck        Cause = "stuck"
	CauseWorkerDied   Cause = "worker_died"
	CauseFailure      Cause = "failure"
	CauseEarlyFailure Cause = "early_failure"
	CauseRestart      Cause = "restart"
	CauseUsageLimit   Cause = "usage_limit"
)

func (c Cause) costsAttempt() bool { return c != CauseRestart && c != CauseUsageLimit }

// Backoff is the wait before a retry.
type Backoff struct {
	First   time.Duration
	Doubles bool
}

// after returns the wait that follows the given number of attempts. Doubling stops at a day.
func (b Backoff) after(attempts int) time.Duration {
	wait := b.First
	for n := 1; b.Doubles && n < attempts && wait <= 12*time.Hour; n++ {
		wait *= 2
	}
	return wait
}

// Traits are all that the rules know of a provider.
type Traits struct {
	// Name is what notes and buttons call the provider.
	Name string
	// Runtime is what the silence watch calls its program, if not Name.
	Runtime string
	// Steers says that the agent takes messages during a turn, and HoldsSteersInTools that its
	// adapter keeps them back while a tool runs. They are offered meanwhile, as the tool's end is too late.
	Steers, HoldsSteersInTools bool
	// ReturnsSteers says that it can give back a steer that it has not taken in, so Cancel works.
	ReturnsSteers bool
	Watch         Watch
	// AlwaysWatched keeps the silence watch on when the operator turns it off.
	AlwaysWatched bool
	// Ceiling makes the max turn duration count from the start, cards included, and fail the turn.
	Ceiling bool
	// TurnCap, if set, ends an attempt as a failure, cards included. It also caps a card's wait.
	TurnCap time.Duration
	// StartsOnDemand says that nothing is gained by launching the agent before the first message.
	StartsOnDemand bool
	// TopUpURL is where a user adds to the account's balance.
	TopUpURL string
	// Fixable says that the relay can install the program and sign it in.
	Fixable bool
}
