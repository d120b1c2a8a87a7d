package demo

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func FuzzAScriptIsWithinItsLimitsAndMeansWhatItSays(f *testing.F) {
	for _, text := range []string{
		"hello", "first\r\n\ufeff /SLEEP 1S task 7\n/fail", "/stream 1000000 24h", "/stream 0", "/limit -1s", "/compact 9999999h",
		"/permission  echo\t'a b'", "/\xff" + strings.Repeat("x", 500),
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := parse(text)
		if err != nil {
			assert.Less(t, len(err.Error()), 500, "a mistake is quoted in part")
			return
		}
		assert.True(t, 0 <= s.duration && s.duration <= maxDuration && 0 <= s.chunks && s.chunks <= maxChunks && len(s.command) <= maxCommand, "%+v", s)
		arguments := s.duration.String()
		switch s.name {
		case "/stream":
			arguments = fmt.Sprint(s.chunks, " ", s.duration)
		case "/permission":
			arguments = s.command
		}
		again, err := parse("a line before\n" + s.name + " " + arguments + "\n")
		require.NoError(t, err)
		assert.Equal(t, s, again)
	})
}
