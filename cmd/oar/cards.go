package main

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/oar-relay/oar/openapi"
)

var (
	errCardClosed = errors.New("the card was closed")
	errEndOfInput = errors.New("end of input")
)

// meetCard shows a card, and asks it if someone is there. Meanwhile events go to take.
func (f *follower) meetCard(card *openapi.Card, take func(received) error) error {
	waiting := exit(exitWaiting, "The turn waits for an answer. Give it in the browser, or at a terminal with: %s", f.resume())
	if f.keyboard == nil || f.cards.value != cardsAsk {
		f.out.note("Waiting for your answer\n%s", describeCard(card))
		if f.cards.value == cardsWait {
			return nil
		}
		return waiting
	}
	if err := f.keyboard.dropTypeahead(); err != nil {
		return fmt.Errorf("cannot use the terminal: %w", err)
	}
	f.out.note("Waiting for your answer")
	answer, err := dialog{out: f.out, ask: func(prompt string) (string, error) { return f.readLine(card, prompt, take) }}.answer(card)
	if err == nil {
		_, err = f.relay.AnswerCard(f.ctx, f.conversation, card.ID, answer)
	}
	switch {
	case errors.Is(err, errEndOfInput):
		return waiting
	case errors.Is(err, errCardClosed):
		f.out.note("\nThe card was answered elsewhere, or withdrawn.")
	case isConflict(err):
		f.out.note("%v", err)
	default:
		return err
	}
	return nil
}

func isConflict(err error) bool {
	problem, ok := errors.AsType[*openapi.Problem](err)
	return ok && problem.Status == http.StatusConflict
}

// readLine waits for a line for as long as the card is open.
func (f *follower) readLine(card *openapi.Card, prompt string, take func(received) error) (string, error) {
	// Reply text must not push the card out of sight, or pass for a part of it.
	defer func(streams bool) { f.printer.streams = streams }(f.printer.streams)
	f.printer.streams = false

	f.out.prompt(prompt)
	for f.message.Card != nil && f.message.Card.ID == card.ID {
		select {
		case line, open := <-f.keyboard.next():
			if !open {
				f.out.prompt("\n")
				return "", errEndOfInput
			}
			f.keyboard.received()
			return line, nil
		case <-f.interrupts:
			return "", errInterrupted
		case r := <-f.events:
			if _, activity := r.event.Data.(*openapi.Activity); activity {
				continue
			}
			if err := take(r); err != nil {
				return "", err
			}
		}
	}
	return "", errCardClosed
}

// A dialog gets a card's answer from a person.
type dialog struct {
	out *output
	// ask shows a prompt and returns the line that was typed.
	ask func(prompt string) (string, error)
}

func (d dialog) answer(card *openapi.Card) (answer openapi.CardAnswer, err error) {
	if card.Kind != openapi.CardKindQuestion {
		d.out.note("%s", describeCard(card))
		return d.decide(card.Kind == openapi.CardKindPermission)
	}
	d.out.note("%s asks:", asker(card))
	for _, question := range card.Questions {
		d.out.note("%s", describeQuestion(question))
		if question.MultiSelect && len(question.Choices) > 0 {
			d.out.note("Type one or more numbers, or an answer of your own.")
		} else if len(question.Choices) > 0 {
			d.out.note("Type a number, or an answer of your own.")
		}
		var chosen []string
		for len(chosen) == 0 {
			line, err := d.ask("> ")
			if err != nil {
				return answer, err
			}
			chosen = choose(question, line)
		}
		answer.Selections = append(answer.Selections, chosen)
	}
	return answer, nil
}

func (d dialog) decide(permission bool) (openapi.CardAnswer, error) {
	prompt := "Approve? y = yes, n = no, or say what to change: "
	if permission {
		prompt = "Allow? y = yes, a = allow for this conversation, n = no, or say what to do instead: "
	}
	for {
		line, err := d.ask(prompt)
		switch word := strings.ToLower(line); {
		case err != nil:
			return openapi.CardAnswer{}, err
		case isYes(word):
			return openapi.CardAnswer{Allow: new(true)}, nil
		case word == "a" && permission:
			return openapi.CardAnswer{Allow: new(true), Remember: true}, nil
		case word == "n" || word == "no":
			return openapi.CardAnswer{Allow: new(false)}, nil
		case word != "":
			return openapi.CardAnswer{Allow: new(false), Text: line}, nil
		}
	}
}

// choose reads a line as the numbers of choices if it is nothing else, and otherwise as free text.
func choose(question openapi.Question, line string) []string {
	var chosen []string
	for field := range strings.FieldsSeq(strings.ReplaceAll(line, ",", " ")) {
		number, err := strconv.Atoi(field)
		if err != nil || number < 1 || number > len(question.Choices) || len(chosen) > 0 && !question.MultiSelect {
			return []string{line}
		}
		chosen = append(chosen, question.Choices[number-1].Label)
	}
	return chosen
}

func describeCard(card *openapi.Card) string {
	var parts []string
	if card.Kind == openapi.CardKindQuestion {
		parts = append(parts, asker(card)+" asks:")
	}
	for _, question := range card.Questions {
		parts = append(parts, describeQuestion(question))
	}
	if card.Kind == openapi.CardKindPlan {
		parts = append(parts, asker(card)+" proposes this plan:", quote(card.Plan))
	}
	if p := card.Permission; p != nil {
		parts = append(parts, fmt.Sprintf("%s asks to use %s:", asker(card), excerpt(p.Tool, 200)))
		for _, detail := range []string{p.Command, strings.Join(p.Paths, "\n"), p.Diff, p.Input} {
			if detail != "" {
				parts = append(parts, quote(detail))
			}
		}
	}
	return strings.Join(parts, "\n")
}

func asker(card *openapi.Card) string {
	if card.Subagent == "" {
		return "The agent"
	}
	return fmt.Sprintf("The subagent “%s”", excerpt(card.Subagent, 200))
}

func describeQuestion(question openapi.Question) string {
	lines := []string{quote(question.Text)}
	for i, choice := range question.Choices {
		lines = append(lines, strings.TrimSuffix(fmt.Sprintf("  %d. %s: %s", i+1, excerpt(choice.Label, 500), excerpt(choice.Description, 500)), ": "))
	}
	return strings.Join(lines, "\n")
}

// quote marks every line as the agent's, so that none can pass for the program's own.
func quote(text string) string {
	return "  │ " + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n  │ ")
}
