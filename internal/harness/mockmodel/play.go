package mockmodel

import (
	"maps"
	"slices"
)

// DefaultReply is what a Play says when it has nothing else.
const DefaultReply = "Nothing to add."

// A Play gives, for each phrase, the model's replies: one more after each tool result.
type Play map[string][]Reply

// Script answers the phrase that was said last.
func (p Play) Script(request Request) Reply {
	if phrase, results := request.Latest(slices.Collect(maps.Keys(p))...); len(results) < len(p[phrase]) {
		return p[phrase][len(results)]
	}
	return Say(DefaultReply)
}
