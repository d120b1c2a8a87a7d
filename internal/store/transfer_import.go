package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/oar-relay/oar/internal/turn"
)

// ImportOptions say how conversations are taken in.
type ImportOptions struct {
	// Pool, if set, takes the place of each conversation's own.
	Pool string
	// Resume lets queued messages run, where the import would pause their conversation.
	Resume bool
	// Check, if set, may refuse a conversation's options with a *turn.Refusal.
	Check func(*turn.State) error
}

// An ImportReport says what an import did.
type ImportReport struct {
	Conversations int      `json:"conversations" example:"12" doc:"How many conversations were imported."`
	Messages      int      `json:"messages" example:"340" doc:"How many messages they have."`
	Existing      []string `json:"existing" doc:"The conversations that were left alone, as the relay has them already."`
	Paused        []string `json:"paused" doc:"The imported conversations whose unfinished messages wait until they are resumed."`
	Unserved      []string `json:"unserved_pools" doc:"The pools of imported conversations in which no worker runs."`
	Settings      []string `json:"settings" doc:"The settings that were restored. One that was ever changed on this relay is left alone."`
	// Damage lists the first places where the file is wrong.
	Damage []Damage `json:"-"`
}

// Damage is one place where a file is wrong.
type Damage struct {
	Line int
	// Conversation is the one that was not imported because of it, if that is known.
	Conversation string
	Detail       string
}

const maxDamage = 100

// Import reads an export. Each conversation becomes visible whole or not at all. Damage costs only
// the conversation that it is in, and is in the report. The error is a *turn.Refusal if the file
// cannot be read at all; after another error, the import can be repeated.
func (s *Store) Import(ctx context.Context, r io.Reader, options ImportOptions) (ImportReport, error) {
	m := &importer{
		store: s, options: options, lines: newLineReader(r), seen: map[string]bool{}, pools: map[string]bool{},
		report: ImportReport{Existing: []string{}, Paused: []string{}, Unserved: []string{}, Settings: []string{}},
	}
	settings, err := m.readHeader()
	if err != nil {
		return m.report, err
	}
	if err := m.restoreSettings(ctx, settings); err != nil {
		return m.report, err
	}
	// A client that leaves must not take the conversations that it has sent whole with it.
	commits, working := errgroup.WithContext(context.WithoutCancel(ctx))
	commits.SetLimit(fanOut) // so that the embedded store writes many in one sync
	m.commits = commits
	err = m.readRecords(working)
	m.abandon(ctx)
	if err := cmp.Or(commits.Wait(), err); err != nil {
		return m.report, err
	}
	relay, err := s.Relay(context.WithoutCancel(ctx))
	if err != nil {
		return m.report, err
	}
	for _, worker := range relay.Workers {
		delete(m.pools, worker.Pool)
	}
	m.report.Unserved = append(m.report.Unserved, slices.Sorted(maps.Keys(m.pools))...)
	slices.Sort(m.report.Existing)
	slices.Sort(m.report.Paused)
	return m.report, nil
}

type importer struct {
	store   *Store
	options ImportOptions
	lines   *lineReader
	commits *errgroup.Group

	// current is nil between conversations, and while the rest of a damaged one is passed over.
	current  *incoming
	skipping bool
	seen     map[string]bool
	read     contents

	mu     sync.Mutex // guards what the commits add to
	report ImportReport
	pools  map[string]bool
}

// An incoming conversation is one that is being read.
type incoming struct {
	*turn.Arrival
	*stage
	receipts    int
	lastReceipt string
}

func (m *importer) readHeader() (turn.Settings, error) {
	line, err := m.lines.next()
	if errors.Is(err, io.EOF) {
		return turn.Settings{}, flaw("The file is empty.")
	} else if err != nil {
		return turn.Settings{}, flaw("The file cannot be read: %v.", err)
	}
	// Nothing else is known of a newer format.
	var version struct {
		Header struct{ Format int } `json:"oar_export"`
	}
	if json.Unmarshal(line, &version) != nil || version.Header.Format < 1 {
		return turn.Settings{}, flaw("Line %d is not the header of an export. If the file is compressed, unpack it first.", m.lines.number)
	}
	if format := version.Header.Format; format > ExportFormat {
		return turn.Settings{}, flaw("The export has format %d, and this build of OAR knows only format %d. Run a newer build; nothing was changed.", format, ExportFormat)
	}
	r, err := parseRecord(line)
	if err != nil || r.Header == nil {
		return turn.Settings{}, flaw("Line %d: %v.", m.lines.number, cmp.Or(err, errors.New("it is not a header")))
	}
	settings := r.Header.Settings
	for _, limit := range []*time.Duration{settings.MaxTurn, settings.BackgroundTimeout} {
		if limit != nil && (*limit < 0 || *limit > 10*time.Hour || *limit%time.Minute != 0) {
			return turn.Settings{}, flaw("Line %d: a setting is not a whole number of minutes up to 10 hours, in nanoseconds.", m.lines.number)
		}
	}
	return settings, nil
}

// restoreSettings leaves alone those that were ever set, so a repeat undoes no change made since.
func (m *importer) restoreSettings(ctx context.Context, settings turn.Settings) error {
	set, err := m.store.redis.HKeys(ctx, keySettings).Result()
	if err != nil {
		return err
	}
	restores := func(field string, exported bool) bool {
		if !exported || slices.Contains(set, field) {
			return false
		}
		m.report.Settings = append(m.report.Settings, field)
		return true
	}
	var change SettingsChange
	if restores("max_turn", settings.MaxTurn != nil) {
		change.MaxTurn = settings.MaxTurn
	}
	if restores("background_timeout", settings.BackgroundTimeout != nil) {
		change.BackgroundTimeout = settings.BackgroundTimeout
	}
	if restores("paused", settings.Paused) {
		change.Paused = &settings.Paused
	}
	if len(m.report.Settings) == 0 {
		return nil
	}
	return m.store.ChangeSettings(ctx, change)
}

func (m *importer) readRecords(ctx context.Context) error {
	for ctx.Err() == nil {
		line, err := m.lines.next()
		if errors.Is(err, io.EOF) {
			m.damaged(ctx, "the file is cut off here, as it has no end marker")
			return nil
		} else if err != nil {
			m.damaged(ctx, fmt.Sprintf("the file cannot be read past here (%v)", err))
			return nil
		}
		r, err := parseRecord(line)
		if err == nil && (r.Conversation != nil || r.End != nil) {
			if m.current != nil {
				m.damaged(ctx, m.current.Unexpected().Error())
			}
			m.skipping = false
		}
		switch {
		case err != nil:
		case r.End != nil:
			m.end(ctx, *r.End)
			return nil
		case !m.skipping:
			err = m.take(ctx, r)
		}
		if refusal, ok := errors.AsType[*turn.Refusal](err); ok {
			m.damaged(ctx, refusal.Notice)
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (m *importer) end(ctx context.Context, promised contents) {
	if len(m.report.Damage) == 0 && promised != m.read {
		m.damaged(ctx, fmt.Sprintf("the export had %d conversations with %d messages, but the file has %d with %d",
			promised.Conversations, promised.Messages, m.read.Conversations, m.read.Messages))
	}
	if _, err := m.lines.next(); err == nil {
		m.damaged(ctx, "the file goes on after its end marker")
	}
}

// damaged reports the line that was read last, and passes over the rest of its conversation.
func (m *importer) damaged(ctx context.Context, detail string) {
	damage := Damage{Line: m.lines.number, Detail: detail}
	if m.current != nil {
		damage.Conversation = m.current.state.ID
	}
	if len(m.report.Damage) < maxDamage {
		m.report.Damage = append(m.report.Damage, damage)
	}
	m.abandon(ctx)
	m.skipping = true
}

func (m *importer) abandon(ctx context.Context) {
	if m.current != nil {
		m.current.discard(ctx)
		m.current = nil
	}
}

// take adds a record to its conversation, and commits that as soon as it is whole.
func (m *importer) take(ctx context.Context, r record) (err error) {
	switch {
	case r.Conversation != nil:
		err = m.open(ctx, r.Conversation)
	case m.current == nil || r.Header != nil:
		err = flaw("the record belongs to no conversation")
	default:
		err = m.current.take(ctx, r)
	}
	if c := m.current; err == nil && c.Whole() && c.receipts == 0 {
		m.current = nil
		m.commits.Go(func() error { return m.commit(ctx, c) })
	}
	return err
}

func (m *importer) open(ctx context.Context, first *opening) error {
	state := &first.State
	state.Pool = cmp.Or(m.options.Pool, state.Pool)
	arrival, err := turn.Arrive(state, m.store.Now(), m.store.rules)
	if err == nil && m.options.Check != nil {
		err = m.options.Check(state)
	}
	switch {
	case err != nil:
		return err
	case m.seen[state.ID]:
		return flaw("conversation %s is in the file twice", state.ID)
	case first.Receipts < 0:
		return flaw(`"receipts" is not valid`)
	}
	if _, err := json.Marshal(state); err != nil { // a time can parse and yet not encode
		return flaw("%v", err)
	}
	stage, err := m.store.newStage(ctx, state)
	if err != nil {
		return err
	}
	m.current, m.seen[state.ID] = &incoming{Arrival: arrival, stage: stage, receipts: first.Receipts}, true
	m.read.Conversations++
	m.read.Messages += state.LastSeq
	return nil
}

var receiptKey = regexp.MustCompile(`^[0-9a-f]{32}$`)

func (c *incoming) take(ctx context.Context, r record) error {
	switch {
	case r.Message != nil:
		if err := c.Message(r.Message); err != nil {
			return err
		}
		return c.add(ctx, fieldMessage(r.Message.Seq), r.Message)
	case r.Activity != nil:
		if err := c.Activity(r.Activity); err != nil {
			return err
		}
		return c.add(ctx, fieldActivity(turn.SeqOf(r.Activity.MessageID), r.Activity.Index), r.Activity)
	}
	if err := c.Receipt(r.Receipt.Receipt); err != nil {
		return err
	}
	if !receiptKey.MatchString(r.Receipt.Key) || r.Receipt.Key <= c.lastReceipt {
		return flaw(`"key" is not valid, or out of order`)
	}
	c.receipts, c.lastReceipt = c.receipts-1, r.Receipt.Key
	return c.add(ctx, prefixReceiptField+r.Receipt.Key, r.Receipt.Receipt)
}

func (m *importer) commit(ctx context.Context, c *incoming) error {
	defer c.discard(ctx)
	state := c.state
	resumes := c.Complete() && m.options.Resume
	added, err := c.publish(ctx)
	if err == nil && added && resumes {
		_, err = m.store.Apply(ctx, state.ID, turn.Update{Paused: new(false)})
	}
	if err != nil && !errors.Is(err, turn.ErrNoConversation) { // it can be deleted as soon as it shows
		return fmt.Errorf("conversation %s: %w", state.ID, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !added {
		m.report.Existing = append(m.report.Existing, state.ID)
		return nil
	}
	m.report.Conversations++
	m.report.Messages += state.LastSeq
	if len(state.Queue) > 0 && !resumes {
		m.report.Paused = append(m.report.Paused, state.ID)
	}
	if state.Pool != "" {
		m.pools[state.Pool] = true
	}
	return nil
}
