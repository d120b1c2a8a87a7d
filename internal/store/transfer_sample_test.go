package store_test

import (
	"bytes"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// The sample's conversations, oldest first.
const (
	finishedID = "c0000000000000000000a"
	runningID  = "c0000000000000000000b"
	retryingID = "c0000000000000000000c"
	emptyID    = "c0000000000000000000d"
)

var sampleDeadline = time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)

// fillSample stores every kind of record.
func (b *bench) fillSample() {
	b.t.Helper()
	b.fillFinished()
	b.fillRunning()
	b.apply(retryingID, turn.Create{Profile: turn.Profile{ID: retryingID, Provider: "demo"}})
	b.send(retryingID, "try again")
	b.apply(retryingID, turn.Finish{Attempt: b.claim(retryingID).Attempt, Reply: "so far", Fault: turn.Faultf(turn.CodeAgentError, "Overloaded.")})
	b.apply(emptyID, turn.Create{Profile: turn.Profile{ID: emptyID, Provider: "demo", Workspace: "/srv/shop"}})
	require.NoError(b.t, b.ChangeSettings(b.t.Context(), store.SettingsChange{MaxTurn: new(90 * time.Minute), BackgroundTimeout: new(time.Duration(0)), Paused: new(false)}))
}

func (b *bench) fillFinished() {
	const id = finishedID
	b.apply(id, turn.Create{Request: "request", Profile: turn.Profile{
		ID: id, Provider: "demo", Title: "Shop", Repo: "https://example.com/shop.git", Ref: "main", Mode: turn.ModeAsk, Model: "large",
		Labels: map[string]string{"team": "a"}, MaxAttempts: 3, CardTimeoutSeconds: new(600),
	}})
	b.apply(id, turn.Send{Key: "first", Text: "Fix <the> bug ✓\nplease"})
	attempt := b.claim(id).Attempt
	seat := turn.SeatID(b.state(id).Seat.ID)
	b.apply(id, turn.Record{SeatID: seat, Workspace: "/srv/workspaces/shop", Branch: "oar/shop", Handle: "session-1", Process: "process-4242", Launched: true})
	b.apply(id, turn.Prepared{Attempt: attempt, Snapshot: "tree"})
	b.apply(id, turn.OpenTool{Attempt: attempt, Call: turn.Call{ID: "t", Name: "Bash", Summary: "make", Input: `{"command":"make"}`}})
	permission := turn.Request{Kind: turn.CardPermission, Permission: &turn.Permission{Tool: "Bash", Effect: turn.EffectOther, Command: "make"}}
	b.apply(id, turn.OpenCard{Attempt: attempt, ID: "k1-a", Request: permission})
	b.apply(id, turn.AnswerCard{ID: "k1-a", Allow: new(true), Remember: true})
	b.apply(id, turn.CloseTool{Attempt: attempt, Result: turn.Result{ID: "t", Output: "built"}})
	b.apply(id, turn.Note{Attempt: attempt, Offset: 2, Remark: turn.Remark{Text: "A notice."}})
	b.apply(id, turn.StartTask{SeatID: seat, ID: "task", Description: "watch"})
	b.apply(id, turn.Send{Key: "steer", Text: "and the docs"})
	b.apply(id, turn.Sync{Attempt: attempt, Offer: true})
	b.apply(id, turn.Fold{Attempt: attempt, Steer: 2})
	usage := turn.Usage{InputTokens: new(int64(100)), OutputTokens: new(int64(20)), CostUSD: new(0.25)}
	b.apply(id, turn.Spend{SeatID: seat, Number: 1, MessageID: turn.MessageID(b.state(id).Turn.MessageID), Usage: usage})
	b.apply(id, turn.Finish{Attempt: attempt, Reply: "Fixed."})
	b.apply(id, turn.Finalize{SeatID: seat, Token: attempt.Token, Files: []turn.FileChange{{Path: "main.go", Change: "modified"}}})
	b.apply(id, turn.EndTask{SeatID: seat, ID: "task", Status: turn.TaskCompleted})
	b.apply(id, turn.Continue{SeatID: seat, Token: "continued"})
	b.apply(id, turn.Finish{Attempt: turn.Attempt{Seq: 3, Token: "continued"}, Reply: "The task is done."})
	b.apply(id, turn.Cancel{MessageID: turn.MessageID(b.send(id, "never mind").ID)})
	b.send(id, "launch")
	b.apply(id, turn.Finish{Attempt: b.claim(id).Attempt, Fault: turn.Faultf(turn.CodeLaunchFailed, "It did not start."), Aftermath: turn.Aftermath{AgentGone: true}})
}

func (b *bench) fillRunning() {
	const id = runningID
	b.apply(id, turn.Create{Profile: turn.Profile{ID: id, Provider: "demo", Labels: map[string]string{"team": "b"}}})
	b.send(id, "running")
	running := b.claim(id)
	attempt, seat := running.Attempt, turn.SeatID(b.state(id).Seat.ID)
	b.apply(id, turn.Record{SeatID: seat, Process: "process-4242", Launched: true})
	b.apply(id, turn.Prepared{Attempt: attempt, Snapshot: "tree"})
	b.apply(id, turn.StartTask{SeatID: seat, ID: "task", Description: "serve"})
	b.apply(id, turn.Send{Key: "steer", Text: "offered"})
	b.apply(id, turn.Sync{Attempt: attempt, Offer: true})
	b.apply(id, turn.Send{Key: "later", Text: "queued", Delivery: turn.DeliverQueue, Deadline: sampleDeadline})
	b.apply(id, turn.OpenTool{Attempt: attempt, Call: turn.Call{ID: "t", Name: "Read"}})
	question := turn.Request{Kind: turn.CardQuestion, Questions: []turn.Question{{Text: "Which?", Choices: []turn.Choice{{Label: "This"}}}}}
	b.apply(id, turn.OpenCard{Attempt: attempt, ID: "k1-b", Request: question})
	b.stream(id, running, 0, "half a reply")
}

// hasFinishedSample checks what is the same wherever the sample is.
func (b *bench) hasFinishedSample() {
	t, state, messages := b.t, b.state(finishedID), b.page(finishedID, "", 10).Items
	t.Helper()
	assert.Equal(t,
		[]string{"demo", "Shop", "pool", "/srv/workspaces/shop", "https://example.com/shop.git", "main", "oar/shop", "ask", "large", "auto", "failed", "session-1"},
		[]string{state.Provider, state.Title, state.Pool, state.Workspace, state.Repo, state.Ref, state.Branch, string(state.Mode), state.Model, string(state.Delivery), string(state.LastTurn), state.Handle})
	assert.NotEmpty(t, state.Home)
	assert.False(t, state.Paused)
	assert.Equal(t, 3, state.MaxAttempts)
	assert.Equal(t, new(600), state.CardTimeoutSeconds)
	assert.Equal(t, 3, state.Totals.Turns)
	assert.Equal(t, turn.Usage{InputTokens: new(int64(100)), OutputTokens: new(int64(20)), CostUSD: new(0.25)}, state.Totals.Usage)
	assert.Equal(t, turn.TaskCompleted, state.Tasks[0].Status)
	granted := turn.Request{Kind: turn.CardPermission, Permission: &turn.Permission{Tool: "Bash", Effect: turn.EffectOther, Command: "make"}}
	assert.Equal(t, &turn.Answer{Verdict: turn.Allowed}, state.Decide(granted), "the grant still covers its call")

	require.Equal(t, []string{"Fix <the> bug ✓\nplease", "and the docs", "", "never mind", "launch"}, texts(messages))
	assert.Equal(t, []turn.MessageState{turn.Done, turn.Steered, turn.Done, turn.Cancelled, turn.Failed}, statesOf(messages))
	assert.Equal(t, "Fixed.", messages[0].Reply)
	assert.Equal(t, []turn.FileChange{{Path: "main.go", Change: "modified"}}, messages[0].ChangedFiles)
	assert.Equal(t, granted, messages[0].Cards[0].Request)
	assert.Equal(t, turn.Allowed, messages[0].Cards[0].Answer.Verdict)
	assert.Equal(t, messages[0].ID, messages[1].SteeredInto)
	assert.True(t, messages[2].Continuation)
	assert.Equal(t, turn.CodeLaunchFailed, messages[4].Failure.Code)
	activity := b.activityOf(messages[0])
	require.Len(t, activity, 2)
	assert.Equal(t, []string{"Bash", "make", `{"command":"make"}`, "built", "done", "A notice."},
		[]string{activity[0].Tool, activity[0].Summary, activity[0].Input, activity[0].Output, activity[0].Status, activity[1].Summary})

	assert.Equal(t, messages[0].ID, b.apply(finishedID, turn.Send{Key: "first", Text: messages[0].Text}).Message.ID, "a repeated send is recognised")
	b.apply(finishedID, turn.Create{Request: "request"}) // and so is a repeated create
	assert.Equal(t, []string{finishedID}, b.listed(store.Query{Labels: map[string]string{"team": "a"}}))
	assert.ElementsMatch(t, []string{finishedID, runningID, retryingID, emptyID}, b.listed(store.Query{}))
	assert.Len(t, b.listed(store.Query{ByUpdate: true}), 4)
	assert.Equal(t, "/srv/shop", b.state(emptyID).Workspace)
	relay, err := b.Relay(t.Context())
	require.NoError(t, err)
	assert.Equal(t, turn.Settings{MaxTurn: new(90 * time.Minute), BackgroundTimeout: new(time.Duration(0))}, relay.Settings)
}

// hasImportedSample also checks what an import makes of the unfinished conversations.
func (b *bench) hasImportedSample() {
	t, state, messages := b.t, b.state(runningID), b.page(runningID, "", 10).Items
	t.Helper()
	b.hasFinishedSample()
	assert.Equal(t, turn.ParkConversationPaused, state.Parked.Reason)
	assert.Nil(t, state.Turn)
	assert.Nil(t, state.Dispatch)
	assert.Zero(t, state.Seat)
	assert.Empty(t, state.Process)
	assert.Equal(t, turn.TaskLost, state.Tasks[0].Status)
	assert.Equal(t, []turn.MessageState{turn.Queued, turn.Failed, turn.Queued}, statesOf(messages))
	assert.Equal(t, []*int{new(0), nil, new(1)}, []*int{messages[0].Position, messages[1].Position, messages[2].Position})
	assert.Zero(t, messages[0].Attempts, "the attempt that was cut off is free")
	assert.Equal(t, "half a reply", messages[0].Earlier[0].Reply)
	assert.Equal(t, turn.Withdrawn, messages[0].Cards[0].Answer.Verdict)
	assert.Equal(t, "interrupted", b.activityOf(messages[0])[0].Status)
	assert.Equal(t, turn.ActionResend, messages[1].Failure.Actions[0].Kind)
	assert.Equal(t, "so far", b.page(retryingID, "", 1).Items[0].Earlier[0].Reply)

	assert.Equal(t, turn.Counts{Parked: 3}, b.counts())
	load, err := b.PoolLoad(t.Context())
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"pool": 3}, load)
	active, err := b.Active(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{runningID, retryingID}, active)
	due, err := b.Due(t.Context(), sampleDeadline)
	require.NoError(t, err)
	assert.Equal(t, []string{runningID}, due)
}

func statesOf(messages []*turn.Message) (states []turn.MessageState) {
	for _, message := range messages {
		states = append(states, message.State)
	}
	return states
}

func (b *bench) activityOf(message *turn.Message) []*turn.Activity {
	b.t.Helper()
	page, err := b.Activity(b.t.Context(), message.ConversationID, message.ID, "", 10)
	require.NoError(b.t, err)
	return page.Items
}

func (b *bench) listed(query store.Query) (ids []string) {
	b.t.Helper()
	query.Limit = 500
	page, err := b.Conversations(b.t.Context(), query)
	require.NoError(b.t, err)
	for _, conversation := range page.Items {
		ids = append(ids, conversation.ID)
	}
	return ids
}

func (b *bench) export() string {
	b.t.Helper()
	var file bytes.Buffer
	require.NoError(b.t, b.Export(b.t.Context(), &file))
	return file.String()
}

func (b *bench) tryImport(file string) store.ImportReport {
	b.t.Helper()
	report, err := b.Import(b.t.Context(), strings.NewReader(file), store.ImportOptions{})
	require.NoError(b.t, err)
	return report
}

func (b *bench) mustImport(file string) store.ImportReport {
	b.t.Helper()
	report := b.tryImport(file)
	require.Empty(b.t, report.Damage)
	return report
}

func (b *bench) keys(pattern string) []string {
	b.t.Helper()
	client := b.backend.Connect()
	defer client.Close()
	keys, err := client.Keys(b.t.Context(), pattern).Result()
	require.NoError(b.t, err)
	return keys
}
