//go:build unix

package main_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

// transfer runs oar export or oar import on a host.
func transfer(host *rt.Host, stdin string, args ...string) (stdout, stderr string, code int) {
	var out, errs strings.Builder
	cmd := host.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &errs
	_ = cmd.Run() // the code tells
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func TestABackupMovesARelayFromTheEmbeddedStoreToRedis(t *testing.T) {
	old := rt.NewHost(t, rt.Env{"OAR_POOL": "old", "OAR_SHUTDOWN_GRACE": "0"})
	c := old.Start("serve").Create(nil)
	done := c.Reach(c.Send("before"), turn.Done)
	cut := c.Reach(c.Send("/ask"), turn.Waiting)
	last := c.Queue("after")

	path := filepath.Join(t.TempDir(), "backup.jsonl")
	require.NoError(t, os.WriteFile(path, []byte("an older backup"), 0o644)) //nolint:gosec // the new one must not inherit this
	_, stderr, code := transfer(old, "", "export", path)
	require.Zero(t, code, stderr)
	assert.Contains(t, stderr, "Exported 1 conversation with 3 messages")
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.NotContains(t, string(file), rt.Token)

	url := rt.StartRedis(t).URL
	host := rt.NewHost(t, rt.Env{"OAR_POOL": "new", "OAR_REDIS_URL": url})
	c = host.Start("serve").Conversation(c.ID)
	stdout, stderr, code := transfer(host, "", "import", "--pool", "new", path)
	require.Zero(t, code, stderr)
	assert.Contains(t, stdout, "Imported 1 conversation with 3 messages.\nPaused, with unfinished messages that may have run since the export: "+c.ID)
	assert.Equal(t, done, c.Reread(done))
	assert.Equal(t, turn.ParkConversationPaused, c.Reread(cut).Parked.Reason)

	c.Update(rt.JSON{"paused": false})
	c.Answer(c.Reach(cut, turn.Waiting), rt.JSON{"text": "yes"})
	assert.Equal(t, "echo: after", c.Reach(last, turn.Done).Reply)
	stdout, _, code = transfer(host, string(file), "import", "--json")
	assert.Zero(t, code)
	assert.Contains(t, stdout, `"existing":["`+c.ID+`"]`)
}

func TestImportNamesWhatIsWrongWithAFile(t *testing.T) {
	host := rt.NewHost(t, nil)
	relay := host.Start("serve")
	file := generatedExport(2, 2)
	for want, damaged := range map[string]string{
		"has format 2":                     strings.Replace(generatedExport(1, 20_000), `"format":1`, `"format":2`, 1),
		"at line 2: model takes":           strings.ReplaceAll(file, `"provider"`, `"model":"--option","provider"`),
		"Also at line 7: ref needs a repo": strings.ReplaceAll(file, `"provider"`, `"ref":"main","provider"`),
		"at line 3: the file is cut off":   strings.Join(strings.SplitAfter(file, "\n")[:3], ""),
	} {
		_, stderr, code := transfer(host, damaged, "import")
		assert.Equal(t, 1, code)
		assert.Contains(t, stderr, want)
	}
	assert.NotContains(t, string(relay.Do(http.MethodGet, "/v1/conversations", nil).Body), `"id"`)
	assert.Equal(t, http.StatusUnauthorized, relay.Do(http.MethodGet, "/v1/export", nil, "Authorization", "").Status)
	assert.Equal(t, http.StatusUnauthorized, relay.Do(http.MethodPost, "/v1/import", file, "Authorization", "").Status)
}

func keepsBackup(t *testing.T, export func(path string)) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "backup.jsonl")
	require.NoError(t, os.WriteFile(path, []byte("a good backup"), 0o600))
	export(path)
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "a good backup", string(content))
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, files, 1)
}

func TestAnExportThatTheRelayCannotFinishKeepsTheOldBackup(t *testing.T) {
	redis := rt.StartRedis(t)
	host := rt.NewHost(t, rt.Env{"OAR_REDIS_URL": redis.URL})
	host.Start("serve")
	_, stderr, code := transfer(host, generatedExport(2, 2), "import")
	require.Zero(t, code, stderr)
	require.NoError(t, redis.Client.HSet(t.Context(), "oar:conversation:c1", "m:2", "{").Err())
	keepsBackup(t, func(path string) {
		_, stderr, code := transfer(host, "", "export", path)
		assert.Equal(t, 1, code)
		assert.Contains(t, stderr, "the export broke off: The stored data for this request is damaged")
	})
}

func TestAnExportThatIsCutOffOrInterruptedKeepsTheOldBackup(t *testing.T) {
	serve := func(t *testing.T, then func(*http.Request)) *rt.Host {
		t.Helper()
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, `{"oar_export":{"format":1}}`+"\n")
			if r.URL.Path == "/v1/export" {
				then(r)
			}
		}))
		t.Cleanup(proxy.Close)
		return rt.NewHost(t, rt.Env{"OAR_URL": proxy.URL})
	}
	keepsBackup(t, func(path string) {
		_, stderr, code := transfer(serve(t, func(*http.Request) {}), "", "export", path)
		assert.Equal(t, 1, code)
		assert.Contains(t, stderr, "before its end marker")
	})
	keepsBackup(t, func(path string) {
		begun := make(chan struct{})
		cmd := serve(t, func(r *http.Request) { close(begun); <-r.Context().Done() }).Command("export", path)
		require.NoError(t, cmd.Start())
		rt.Eventually(t, "the export begins", func() bool {
			select {
			case <-begun:
				return true
			default:
				return false
			}
		})
		require.NoError(t, cmd.Process.Signal(syscall.SIGINT))
		require.Error(t, cmd.Wait())
		assert.Equal(t, 130, cmd.ProcessState.ExitCode())
	})
}

// generatedExport gives each message a reply of 1 KiB and a receipt.
func generatedExport(conversations, messages int) string {
	const at = `"2026-01-02T03:04:05Z"`
	var file strings.Builder
	file.WriteString(`{"oar_export":{"format":1}}` + "\n")
	for c := range conversations {
		fmt.Fprintf(&file, `{"conversation":{"id":"c%d","provider":"demo","mode":"agent","delivery":"auto","home":"h","created_at":%s,"updated_at":%[2]s,`+
			`"last_seq":%d,"receipts":%[3]d}}`+"\n", c, at, messages)
		for seq := 1; seq <= messages; seq++ {
			fmt.Fprintf(&file, `{"message":{"id":"m%d-x","conversation_id":"c%d","seq":%[1]d,"state":"done","text":"hi","reply":%[3]q,"finished_at":%s}}`+"\n",
				seq, c, strings.Repeat("r", 1024), at)
		}
		for seq := 1; seq <= messages; seq++ {
			fmt.Fprintf(&file, `{"receipt":{"key":"%032x","seq":%[1]d,"digest":"d"}}`+"\n", seq)
		}
	}
	fmt.Fprintf(&file, `{"end":{"conversations":%d,"messages":%d}}`+"\n", conversations, conversations*messages)
	return file.String()
}

// BenchmarkTransfer times the two commands, by store and by conversations × messages in each.
func BenchmarkTransfer(b *testing.B) {
	for _, store := range []string{"embedded", "redis"} {
		for _, size := range [][2]int{{1, 1000}, {1, 10_000}, {1, 100_000}, {1000, 1}, {10_000, 1}} {
			b.Run(fmt.Sprintf("%s/%dx%d", store, size[0], size[1]), func(b *testing.B) {
				file, seconds := generatedExport(size[0], size[1]), map[string]float64{}
				for range b.N {
					env := rt.Env{}
					if store == "redis" {
						env["OAR_REDIS_URL"] = rt.StartRedis(b).URL
					}
					host := rt.NewHost(b, env)
					host.Start("serve")
					for _, args := range [][]string{{"import"}, {"export", filepath.Join(b.TempDir(), "backup.jsonl")}} {
						start := b.Elapsed()
						_, stderr, code := transfer(host, file, args...)
						require.Zero(b, code, stderr)
						seconds[args[0]] += (b.Elapsed() - start).Seconds()
					}
				}
				b.ReportMetric(0, "ns/op")
				for command, total := range seconds {
					b.ReportMetric(total/float64(b.N), command+"-s")
				}
			})
		}
	}
}
