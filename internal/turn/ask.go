package turn

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// maxRequestBytes bounds a card. A larger one is denied, since a clipped card would not show
	// what it grants.
	maxRequestBytes = 1 << 20
	maxOpenCards    = 50
	maxCards        = 200
	// closedDiffBytes is what a card keeps of a diff once it is decided.
	closedDiffBytes = 4 << 10
)

func (c Card) open() bool { return c.Answer == nil }

func (c *Card) close(answer Answer, now time.Time) {
	c.Answer, c.ClosedAt = &answer, now
	if c.Permission != nil {
		kept := *c.Permission
		kept.Diff, kept.Input = Clip(kept.Diff, closedDiffBytes), Clip(kept.Input, closedDiffBytes)
		c.Permission = &kept
	}
}

// CardID makes the id of a card from its attempt and a value that the worker does not repeat.
func CardID(attempt Attempt, nonce string) string { return fmt.Sprintf("k%d-%s", attempt.Seq, nonce) }

// OpenCard puts a request to the user, unless the mode or a grant answers it.
type OpenCard struct {
	Attempt
	ID      string
	Request Request
}

func (c OpenCard) apply(m *machine) error {
	if err := m.checkFence(c.Attempt); err != nil {
		return err
	}
	message := m.read(m.Turn.Seq)
	if m.out.Card = message.FindCard(c.ID); m.out.Card != nil {
		return nil // a repeat, after a lost reply
	}
	card := Card{ID: c.ID, Request: c.Request, OpenedAt: m.env.Now}
	if card.Answer = m.answerUnasked(message, c.Request); card.Answer != nil {
		m.out.Card = &card
		return nil
	}
	if m.cardTimeout() == 0 {
		// It never waited, so it restarts no watch: an agent that keeps asking must not run for ever.
		card.close(m.Unanswered(c.Request), m.env.Now)
	}
	if len(message.Cards) >= maxCards {
		oldest := slices.IndexFunc(message.Cards, func(c Card) bool { return !c.open() })
		message.Cards = slices.Delete(message.Cards, oldest, oldest+1)
	}
	message.Cards = append(message.Cards, card)
	m.out.Card = message.FindCard(c.ID)
	m.countCards(m.change(message.Seq))
	if card.open() {
		m.reach(Milestone{Kind: CardOpened, Message: message, Card: c.ID})
	}
	return nil
}

// answerUnasked answers a request that need not or cannot be shown, or returns nil.
func (m *machine) answerUnasked(message *Message, request Request) *Answer {
	if m.Turn.Stopping() {
		return &Answer{Verdict: Withdrawn, Text: "The user stopped the turn."}
	}
	if answer := m.Decide(request); answer != nil {
		return answer
	}
	encoded, _ := json.Marshal(request) // plain strings and slices always encode
	open := 0
	for _, card := range message.Cards {
		if card.open() {
			open++
		}
	}
	switch {
	case len(encoded) > maxRequestBytes:
		return &Answer{Verdict: Denied, Text: "This request is over 1 MiB, too large to show to the user. Split it up."}
	case open >= maxOpenCards:
		return &Answer{Verdict: Denied, Text: "Too many requests are waiting for the user. Ask again when they are answered."}
	}
	return nil
}

// FindCard returns the card with an id, or nil.
func (m *Message) FindCard(id string) *Card {
	if i := slices.IndexFunc(m.Cards, func(c Card) bool { return c.ID == id }); i >= 0 {
		return &m.Cards[i]
	}
	return nil
}

// AnswerCard closes a card with the user's answer. The first answer wins.
type AnswerCard struct {
	ID string
	// Text answers a question, or tells the agent why a request was denied.
	Text string
	// Selections answers each question of a card separately.
	Selections [][]string
	Allow      *bool
	// Remember allows the same call for the rest of the conversation.
	Remember bool
}

// Reads names the message that the command needs.
func (c AnswerCard) Reads() (seq int, key string) { return SeqOf(c.ID), "" }

func (c AnswerCard) apply(m *machine) error {
	var card *Card
	seq := SeqOf(c.ID)
	if seq >= 1 && seq <= m.LastSeq {
		card = m.read(seq).FindCard(c.ID)
	}
	switch {
	case card == nil:
		return Refuse(NotFound, "This conversation has no card with this id.")
	case card.open():
	case card.Answer.Verdict == Unanswered || card.Answer.Verdict == Withdrawn:
		return Refuse(Conflict, "This card was closed before your answer came.")
	default:
		return Refuse(Conflict, "This card was already answered.")
	}
	answer, err := c.answerTo(card)
	if err != nil {
		return err
	}
	if c.Remember {
		if err := m.grant(card, answer); err != nil {
			return err
		}
	}
	if m.Mode == ModePlan {
		m.Mode = card.ModeAfter(answer, m.Mode)
	}
	m.closeCard(m.change(seq), card, answer)
	m.decideOpenCards()
	m.out.Card = card
	return nil
}

func (c AnswerCard) answerTo(card *Card) (Answer, error) {
	text := strings.TrimSpace(Tidy(c.Text))
	switch {
	case card.Kind == CardQuestion:
		return c.answerQuestions(card.Questions, text)
	case c.Allow == nil:
		return Answer{}, Refuse(Invalid, "A %s card takes \"allow\": true or false.", card.Kind)
	case *c.Allow:
		return Answer{Verdict: Allowed, Text: text}, nil
	}
	return Answer{Verdict: Denied, Text: cmp.Or(text, "The user said no.")}, nil
}

func (c AnswerCard) answerQuestions(questions []Question, text string) (Answer, error) {
	if c.Selections != nil && len(c.Selections) != len(questions) {
		return Answer{}, Refuse(Invalid, "The card has %d questions, but \"selections\" has %d entries.", len(questions), len(c.Selections))
	}
	answer := Answer{Verdict: Answered}
	var lines []string
	for i, question := range questions {
		given := []string{text}
		if c.Selections != nil {
			given = c.Selections[i]
		}
		chosen := question.match(given)
		switch {
		case len(chosen) == 0:
			return Answer{}, Refuse(Invalid, "Question %d has no answer. A question card takes \"text\" or \"selections\".", i+1)
		case len(chosen) > 1 && !question.MultiSelect:
			return Answer{}, Refuse(Invalid, "Question %d takes one answer, not %d.", i+1, len(chosen))
		}
		answer.Selections = append(answer.Selections, chosen)
		lines = append(lines, strings.Join(chosen, ", "))
	}
	answer.Text = strings.Join(lines, "\n")
	return answer, nil
}

// match drops blank answers, and spells those that name a choice as the agent did.
func (q Question) match(given []string) []string {
	var chosen []string
	for _, text := range given {
		text = strings.TrimSpace(Tidy(text))
		if !slices.ContainsFunc(q.Choices, func(c Choice) bool { return c.Label == text }) {
			if i := slices.IndexFunc(q.Choices, func(c Choice) bool { return strings.EqualFold(c.Label, text) }); i >= 0 {
				text = q.Choices[i].Label
			}
		}
		if text != "" {
			chosen = append(chosen, text)
		}
	}
	return chosen
}

// OutlastsStop reports whether an answer is only that of a Stop which was meant for something else: a
// background subagent's request is then put to the user again, once the stopped turn has ended.
func (s *State) OutlastsStop(request Request, answer Answer) bool {
	return answer.Verdict == Withdrawn && request.Subagent != "" && s.RunsTasks() && s.Turn.Stopping() && !s.Turn.ForCards
}

// WithdrawCard closes a card that the agent no longer waits on.
type WithdrawCard struct {
	Attempt
	ID string
}

func (c WithdrawCard) apply(m *machine) error {
	if err := m.checkFence(c.Attempt); err != nil {
		return err
	}
	if card := m.read(m.Turn.Seq).FindCard(c.ID); card != nil && card.open() {
		m.closeCard(m.change(m.Turn.Seq), card, Answer{Verdict: Withdrawn, Text: "The agent withdrew the request."})
	}
	return nil
}

func (m *machine) closeCard(message *Message, card *Card, answer Answer) {
	card.close(answer, m.env.Now)
	m.Turn.ResumedAt, m.Turn.ReportedAt = m.env.Now, m.env.Now
	if !m.traits().Ceiling {
		m.Turn.Excused = 0
	}
	m.countCards(message)
	m.wake(m.Seat.Worker)
}

// closeOpenCards closes each open card for which decide has an answer.
func (m *machine) closeOpenCards(decide func(Card) *Answer) {
	if m.Turn == nil || !m.Turn.Waiting() {
		return
	}
	cards := m.read(m.Turn.Seq).Cards
	for i := range cards {
		if !cards[i].open() {
			continue
		}
		if answer := decide(cards[i]); answer != nil {
			m.closeCard(m.change(m.Turn.Seq), &cards[i], *answer)
		}
	}
}

func (m *machine) withdrawCards(why string) {
	m.closeOpenCards(func(Card) *Answer { return &Answer{Verdict: Withdrawn, Text: why} })
}

// decideOpenCards answers the cards that a new mode or grant covers.
func (m *machine) decideOpenCards() {
	m.closeOpenCards(func(card Card) *Answer { return m.Decide(card.Request) })
}

// countCards makes the message and the turn say whether a card is open.
func (m *machine) countCards(message *Message) {
	message.State, m.Turn.CardSince = Running, time.Time{}
	if i := slices.IndexFunc(message.Cards, Card.open); i >= 0 {
		message.State, m.Turn.CardSince = Waiting, message.Cards[i].OpenedAt
	}
}

func (m *machine) cardTimeout() time.Duration {
	timeout := m.env.Rules.CardTimeout
	if limit := m.traits().TurnCap; limit > 0 {
		timeout = min(timeout, limit)
	}
	if m.CardTimeoutSeconds != nil {
		timeout = min(timeout, time.Duration(*m.CardTimeoutSeconds)*time.Second)
	}
	return timeout
}
