package agent_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oar-relay/oar/internal/agent"
)

func FuzzADraftActsAsItsText(f *testing.F) {
	f.Add("", "", "whole")
	f.Add("he", "l", "hello")
	f.Add("he", "l", "heap")
	f.Add("hello", strings.Repeat("o", 300), "hell")
	f.Add("a", strings.Repeat("b", 300), "a"+strings.Repeat("b", 301))
	f.Fuzz(func(t *testing.T, first, second, finished string) {
		var draft agent.Draft
		draft.Add("forgotten")
		draft.Reset()
		draft.Add(first)
		draft.Add(second)
		rest, continues := draft.Rest(finished)
		wantRest, want := strings.CutPrefix(finished, first+second)
		assert.Equal(t, []any{wantRest, want, len(first + second)}, []any{rest, continues, draft.Len()})
	})
}
