package turn_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

func TestATurnWaitsUntilItsLastCardIsClosed(t *testing.T) {
	w := busyWorld(t, "demo")
	first, second := w.ask(question()), w.ask(plan())
	w.are(turn.Waiting)
	require.True(t, w.view().Busy)
	require.Equal(t, first.ID, w.get(1).Card.ID)
	require.Equal(t, []string{"w1"}, w.do(turn.AnswerCard{ID: first.ID, Text: "This."}).Wake)
	require.Equal(t, second.ID, w.get(1).Card.ID)
	w.do(turn.WithdrawCard{Attempt: w.attempt(), ID: second.ID})
	w.are(turn.Running)
	require.Nil(t, w.get(1).Card)
}

func TestOfTwoAnswersTheFirstWins(t *testing.T) {
	w := busyWorld(t, "demo")
	card := w.ask(call(turn.EffectOther, "make"))
	w.do(turn.AnswerCard{ID: card.ID, Allow: new(false)})
	w.refuses(turn.AnswerCard{ID: card.ID, Allow: new(true)}, turn.Conflict, "already answered")
	require.Equal(t, &turn.Answer{Verdict: turn.Denied, Text: "The user said no."}, w.get(1).Cards[0].Answer)
	again := w.do(turn.OpenCard{Attempt: w.attempt(), ID: card.ID, Request: card.Request})
	require.Equal(t, turn.Denied, again.Card.Answer.Verdict, "a worker's repeat finds the answer")
}

func TestAQuestionTakesChoicesSeveralOfThemOrFreeText(t *testing.T) {
	w := busyWorld(t, "demo")
	require.Equal(t, "Red", w.do(turn.AnswerCard{ID: w.ask(question("Red")).ID, Text: " red\n"}).Card.Answer.Text)

	request := question("Red", "Blue")
	request.Questions = append(request.Questions, turn.Question{Text: "Sizes?", MultiSelect: true, Choices: []turn.Choice{{Label: "S"}}})
	id := w.ask(request).ID
	w.refuses(turn.AnswerCard{ID: id, Allow: new(true)}, turn.Invalid, "Question 1 has no answer")
	w.refuses(turn.AnswerCard{ID: id, Selections: [][]string{{"Red"}}}, turn.Invalid, "has 2 questions")
	w.refuses(turn.AnswerCard{ID: id, Selections: [][]string{{"Red", "Blue"}, {"S"}}}, turn.Invalid, "takes one answer")
	answer := w.do(turn.AnswerCard{ID: id, Selections: [][]string{{"Green"}, {"s", "XXL"}}}).Card.Answer
	require.Equal(t, &turn.Answer{Verdict: turn.Answered, Selections: [][]string{{"Green"}, {"S", "XXL"}}, Text: "Green\nS, XXL"}, answer)
}

func TestTextAloneGrantsNothing(t *testing.T) {
	w := busyWorld(t, "demo")
	for _, request := range []turn.Request{plan(), call(turn.EffectOther, "make")} {
		w.refuses(turn.AnswerCard{ID: w.ask(request).ID, Text: "yes"}, turn.Invalid, `takes "allow"`)
	}
}

func TestAfterEightHoursTheAgentIsToldThatNobodyAnswered(t *testing.T) {
	for _, test := range []struct {
		mode    turn.Mode
		request turn.Request
		told    string
	}{
		{turn.ModeAgent, call(turn.EffectOther, "make"), "The permission is not granted."},
		{turn.ModePlan, plan(), "The plan is not approved."},
		{turn.ModePlan, question(), "Finish the plan"},
		{turn.ModeAsk, question(), "Do not guess"},
		{turn.ModeAgent, question(), "Go on with your best judgement"},
		{turn.ModeAutopilot, question(), "Go on with your best judgement"},
	} {
		w := busyWorld(t, "demo")
		w.do(turn.Update{Mode: &test.mode})
		w.ask(test.request)
		w.takes(8*time.Hour, func() bool { return w.get(1).State == turn.Running })
		answer := w.get(1).Cards[0].Answer
		require.Equal(t, turn.Unanswered, answer.Verdict)
		require.Contains(t, answer.Text, "Nobody answered. "+test.told)
		require.Equal(t, test.mode, w.view().Mode)
	}
}

func TestEachCardHasItsOwnTimeoutWhichAConversationCanShorten(t *testing.T) {
	w := busyWorld(t, "demo")
	w.ask(question())
	w.wait(time.Minute)
	w.ask(question())
	w.refuses(turn.Update{CardTimeoutSeconds: new(8*3600 + 1)}, turn.Invalid, "can only shorten")
	w.do(turn.Update{CardTimeoutSeconds: new(120)})
	for i := range 2 {
		w.takes(time.Minute, func() bool { return w.get(1).Cards[i].Answer != nil })
	}
	w.do(turn.Update{CardTimeoutSeconds: new(0)})
	require.Equal(t, turn.Unanswered, w.ask(call(turn.EffectOther, "make")).Answer.Verdict)
	require.Len(t, w.get(1).Cards, 3, "the transcript shows what was asked")
	w.are(turn.Running)
	w.do(turn.Update{CardTimeoutSeconds: new(-1)})
	require.Nil(t, w.ask(question()).Answer)
}

// asks is the verdict on a request that the user has to decide.
const asks turn.Verdict = ""

func (w *world) verdict(request turn.Request) turn.Verdict {
	if card := w.ask(request); card.Answer != nil {
		return card.Answer.Verdict
	}
	return asks
}

func TestTheModeDecidesWhatNeedsACard(t *testing.T) {
	const yes, no = turn.Allowed, turn.Denied
	requests := []turn.Request{
		call(turn.EffectRead, ""), call(turn.EffectLookup, ""), call(turn.EffectEdit, ""), call(turn.EffectOther, ""), plan(), question(),
	}
	for mode, want := range map[turn.Mode][]turn.Verdict{
		turn.ModePlan:      {yes, asks, no, no, asks, asks},
		turn.ModeAsk:       {yes, asks, asks, asks, asks, asks},
		turn.ModeAgent:     {yes, asks, yes, asks, asks, asks},
		turn.ModeAutopilot: {yes, yes, yes, yes, yes, asks},
	} {
		w := busyWorld(t, "demo")
		w.do(turn.Update{Mode: &mode})
		var got []turn.Verdict
		for _, request := range requests {
			got = append(got, w.verdict(request))
		}
		require.Equal(t, want, got, mode)
		require.Contains(t, mode.Guidance(), string(mode)+" mode")
	}
}

func TestOnlyAnApprovedPlanEndsPlanMode(t *testing.T) {
	w := busyWorld(t, "demo")
	w.do(turn.Update{Mode: new(turn.ModePlan)})
	rejected := w.do(turn.AnswerCard{ID: w.ask(plan()).ID, Allow: new(false), Text: "Shorter."})
	require.Equal(t, "Shorter.", rejected.Card.Answer.Text)
	require.Equal(t, turn.Denied, w.verdict(call(turn.EffectEdit, "")))
	w.do(turn.AnswerCard{ID: w.ask(plan()).ID, Allow: new(true)})
	require.Equal(t, turn.ModeAgent, w.view().Mode)
}

func TestANewModeDecidesTheOpenCardsThatItCovers(t *testing.T) {
	for mode, want := range map[turn.Mode]turn.Verdict{turn.ModeAutopilot: turn.Allowed, turn.ModePlan: turn.Denied} {
		w := busyWorld(t, "demo")
		w.ask(call(turn.EffectOther, "make"))
		w.ask(question())
		w.do(turn.Update{Mode: &mode})
		require.Equal(t, want, w.get(1).Cards[0].Answer.Verdict)
		require.Nil(t, w.get(1).Cards[1].Answer)
	}
}

func TestAGrantCoversJustTheCallThatWasShownUntilItIsRevoked(t *testing.T) {
	w := busyWorld(t, "demo")
	test := call(turn.EffectOther, "make test")
	card := w.ask(test)
	w.ask(test)
	w.do(turn.AnswerCard{ID: card.ID, Allow: new(true), Remember: true})
	w.are(turn.Running)
	w.succeed()
	w.send("next")
	w.claim()
	require.Equal(t, turn.Allowed, w.verdict(test))
	require.Equal(t, asks, w.verdict(call(turn.EffectOther, "make test; rm -r .")))

	w.do(turn.Update{Mode: new(turn.ModePlan)})
	require.Equal(t, turn.Denied, w.verdict(test), "plan mode outranks a grant")
	w.do(turn.Update{Mode: new(turn.ModeAgent)})

	grant := w.view().Grants[0]
	require.Equal(t, "make test", grant.Summary)
	w.do(turn.Revoke{ID: grant.ID})
	require.Equal(t, asks, w.verdict(test))
	w.refuses(turn.Revoke{ID: grant.ID}, turn.NotFound, "no grant")
}

func TestOnlyAnAllowedPermissionCanBeRemembered(t *testing.T) {
	w := busyWorld(t, "demo")
	w.refuses(turn.AnswerCard{ID: w.ask(plan()).ID, Allow: new(true), Remember: true}, turn.Invalid, "Only an allowed permission")
	w.refuses(turn.AnswerCard{ID: w.ask(call(turn.EffectOther, "make")).ID, Allow: new(false), Remember: true}, turn.Invalid, "Only an allowed permission")
}

func TestAConversationKeepsAHundredGrants(t *testing.T) {
	w := busyWorld(t, "demo")
	remember := func() turn.Command {
		return turn.AnswerCard{ID: w.ask(call(turn.EffectOther, w.nonce())).ID, Allow: new(true), Remember: true}
	}
	for range 100 {
		w.do(remember())
	}
	w.refuses(remember(), turn.Conflict, "already has 100 grants")
}

func TestARequestThatCannotBeShownIsDenied(t *testing.T) {
	w := busyWorld(t, "demo")
	require.Equal(t, turn.Denied, w.verdict(call(turn.EffectOther, strings.Repeat("x", 1<<20))))
	for range 50 {
		require.Equal(t, asks, w.verdict(question()))
	}
	require.Equal(t, turn.Denied, w.verdict(question()))
}

func TestAMessageKeepsItsOpenCardsAndTheLatestClosedOnes(t *testing.T) {
	w := busyWorld(t, "demo")
	open := w.ask(question())
	w.do(turn.Update{CardTimeoutSeconds: new(0)})
	for range 205 {
		w.ask(plan())
	}
	require.Len(t, w.get(1).Cards, 200)
	require.Equal(t, open.ID, w.get(1).Card.ID)
}

func TestADiffIsShownWholeWhileItsCardIsOpen(t *testing.T) {
	w := busyWorld(t, "demo")
	request := call(turn.EffectOther, "")
	request.Permission.Diff = strings.Repeat("+x\n", 10000)
	card := w.ask(request)
	require.Equal(t, request.Permission.Diff, w.get(1).Card.Permission.Diff)
	w.do(turn.AnswerCard{ID: card.ID, Allow: new(true), Remember: true})
	require.Len(t, w.get(1).Cards[0].Permission.Diff, 4<<10)
	require.Equal(t, turn.Allowed, w.verdict(request))
}

func TestAnAgentCannotPromptAConversationThatAllowsMore(t *testing.T) {
	w := newWorld(t, "demo")
	for _, sender := range []turn.Mode{turn.ModePlan, turn.ModeAsk} {
		w.refuses(turn.Send{Text: "a", Sender: sender}, turn.Conflict, "allows more than "+string(sender))
	}
	w.do(turn.Send{Text: "a", Sender: turn.ModeAgent})
	w.do(turn.Send{Text: "a", Sender: turn.ModeAutopilot})
}
