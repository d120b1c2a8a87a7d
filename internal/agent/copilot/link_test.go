package copilot

import (
	"bufio"
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAClientWithTheTokenIsAdmitted(t *testing.T) {
	greet := func(message string) ([]byte, bool) {
		var client bytes.Buffer
		require.NoError(t, writeFrame(&client, []byte(message)))
		return admit(bufio.NewReader(&client), "secret")
	}
	for _, message := range []string{`{"params":{"token":"guess"}}`, `{"params":{"token":7}}`, `{"params":[]}`, `null`, `garbage`} {
		_, admitted := greet(message)
		assert.False(t, admitted, message)
	}

	greeting, admitted := greet(`{"id":"1","method":"connect","params":{"token":"secret","other":true}}`)
	assert.True(t, admitted)
	assert.JSONEq(t, `{"id":"1","method":"connect","params":{"other":true}}`, string(greeting))
}
