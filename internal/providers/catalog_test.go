package providers_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/launcher"
	"github.com/oar-relay/oar/internal/providers"
	"github.com/oar-relay/oar/internal/turn"
)

type signedIn struct {
	agent.Driver
	login string
}

func (signedIn) Check(context.Context) agent.Status { return agent.Status{Ready: true} }
func (d signedIn) Watched() []string                { return []string{d.login} }

func TestARefusalHoldsForTheLoginThatWasRefusedAndNoLater(t *testing.T) {
	login := filepath.Join(t.TempDir(), "login")
	require.NoError(t, os.WriteFile(login, []byte("old"), 0o600))
	catalog := providers.NewCatalog(map[string]agent.Driver{"p": signedIn{login: login}}, launcher.Launcher{})
	catalog.Reports(t.Context(), false)
	require.NoError(t, os.WriteFile(login, []byte("new, and refused"), 0o600))
	catalog.Observe("p", turn.Faultf(turn.CodeNotSignedIn, "401"))
	assert.False(t, catalog.Reports(t.Context(), true)["p"].Ready)
	require.NoError(t, os.WriteFile(login, []byte("signed in once more"), 0o600))
	assert.True(t, catalog.Reports(t.Context(), true)["p"].Ready)
}
