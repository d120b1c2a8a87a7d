package claude

import (
	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// tokens are counts of input, output, cache reads and cache writes.
type tokens [4]int64

func (t tokens) plus(other tokens) tokens {
	for i := range t {
		t[i] += other[i]
	}
	return t
}

func (t tokens) minus(other tokens) tokens {
	for i := range t {
		t[i] -= other[i]
	}
	return t
}

func (t tokens) sum() int64 { return t[0] + t[1] + t[2] + t[3] }

func (t tokens) usage() turn.Usage {
	return turn.Usage{InputTokens: &t[0], OutputTokens: &t[1], CacheReadTokens: &t[2], CacheWriteTokens: &t[3]}
}

// requestUsage is what the API has counted for one request so far.
type requestUsage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
}

// usageByModel is what Claude Code has counted.
type usageByModel map[string]struct {
	InputTokens, OutputTokens, CacheReadInputTokens, CacheCreationInputTokens int64

	CostUSD   float64
	CostBasis string
}

// A bill is usage over all models.
type bill struct {
	tokens tokens
	cost   float64
	// guessed is set if Claude Code has priced some of it as if it were another model's.
	guessed bool
}

// since is what was added to earlier totals, which may be nil.
func (u usageByModel) since(earlier usageByModel) (b bill) {
	for name, now := range u {
		then := earlier[name]
		added := tokens{now.InputTokens, now.OutputTokens, now.CacheReadInputTokens, now.CacheCreationInputTokens}.
			minus(tokens{then.InputTokens, then.OutputTokens, then.CacheReadInputTokens, then.CacheCreationInputTokens})
		b.tokens, b.cost = b.tokens.plus(added), b.cost+now.CostUSD-then.CostUSD
		b.guessed = b.guessed || added != tokens{} && now.CostBasis == "unknown"
	}
	return b
}

// A ledger reports usage as early as it is known, and makes it add up to what each result says.
// The agent's own tokens come with its stream. The cost, and what subagents and compactions spend,
// show only in Claude Code's running totals, for which it is asked after each request.
type ledger struct {
	// base is the running totals at the last result, and reported what was emitted since then.
	base     usageByModel
	reported bill
	// streaming is the open request's part of that, which the totals do not have yet.
	streaming tokens
	// uncosted counts the agent's own tokens whose cost is still to be reported.
	uncosted int64
	// subagent is the Parent of what the agent did not spend itself: the last one heard from.
	subagent string
	// unshown was spent while there was no turn to show it.
	unshown turn.Usage
	// One question about the totals is open at a time. stale says that another has to follow.
	asking, stale bool
}

func (s *session) requestBegan(usage requestUsage) {
	s.ledger.streaming = tokens{}
	s.requestSpent(usage)
}

// requestSpent takes the counts so far, of which the API leaves out those that have not changed.
func (s *session) requestSpent(usage requestUsage) {
	l := &s.ledger
	var added tokens
	for i, count := range (tokens{usage.Input, usage.Output, usage.CacheRead, usage.CacheWrite}) {
		added[i] = max(count-l.streaming[i], 0)
	}
	if added != (tokens{}) {
		l.streaming, l.reported.tokens = l.streaming.plus(added), l.reported.tokens.plus(added)
		s.spend(added.usage(), "")
	}
}

func (s *session) requestEnded() {
	s.history.tokens = s.ledger.streaming.sum()
	s.ledger.uncosted += s.history.tokens
	s.ledger.streaming = tokens{}
	s.askUsage()
}

func (s *session) askTotals(then func(usageByModel)) {
	type answer struct {
		Session struct {
			Totals usageByModel `json:"model_usage"`
		}
	}
	l := &s.ledger
	l.asking, l.stale = true, false
	s.request(object{"subtype": "get_usage", "skip_behaviors": true}, func(r response) {
		if totals := body[answer](r).Session.Totals; totals != nil {
			then(totals)
		}
		if l.asking = false; l.stale {
			s.askUsage()
		}
	})
}

// askStartingTotals learns what a resumed session has brought along.
func (s *session) askStartingTotals() {
	s.askTotals(func(totals usageByModel) {
		if s.ledger.base == nil {
			s.ledger.base = totals
		}
	})
}

func (s *session) askUsage() {
	l := &s.ledger
	if l.asking {
		l.stale = true
		return
	}
	s.askTotals(func(totals usageByModel) {
		b := totals.since(l.base)
		b.tokens = b.tokens.plus(l.streaming)
		s.catchUp(b)
	})
}

func (s *session) resultSpent(result message) {
	l := &s.ledger
	l.uncosted += l.streaming.sum()
	s.catchUp(result.Spent.since(nil))
	l.base, l.reported, l.streaming = result.Totals, bill{}, tokens{}
	if len(s.subagents) == 0 {
		l.subagent = ""
	}
}

// catchUp reports what is missing from a bill. Its cost is shared out by tokens.
func (s *session) catchUp(b bill) {
	l := &s.ledger
	missing := b.tokens.minus(l.reported.tokens)
	var cost float64
	if s.account.models == nil && !b.guessed {
		cost, l.reported.cost = b.cost-l.reported.cost, b.cost
	}
	l.reported.tokens = b.tokens

	report := func(t tokens, cost float64, parent string) {
		const roundingError = 1e-12
		usage := t.usage()
		if cost > roundingError || cost < -roundingError {
			usage.CostUSD = &cost
		}
		if t != (tokens{}) || usage.CostUSD != nil {
			s.spend(usage, parent)
		}
	}
	if l.subagent != "" && missing.sum() > 0 {
		share := cost * float64(missing.sum()) / float64(missing.sum()+l.uncosted)
		report(missing, share, l.subagent)
		missing, cost = tokens{}, cost-share
	}
	report(missing, cost, "")
	l.uncosted = 0
}

func (s *session) spend(usage turn.Usage, parent string) {
	if parent == "" {
		if usage = usage.Plus(s.ledger.unshown); !s.inTurn() {
			s.ledger.unshown = usage
			return
		}
		s.ledger.unshown = turn.Usage{}
	}
	s.emit(agent.Spent{Usage: usage, Parent: parent})
}
