package store

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/internal/wake"
)

// ErrNoAnswer means that a worker did not answer a call.
var ErrNoAnswer = errors.New("the worker did not answer")

// A Call asks one worker for something that only its machine knows. It is not stored, so it is for
// what may simply be asked again.
type Call struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Argument string `json:"argument,omitempty"`
}

type answer struct {
	Result  json.RawMessage `json:"result,omitempty"`
	Refusal *turn.Refusal   `json:"refusal,omitempty"`
}

// An Inbox is what a worker does with the messages that are addressed to it.
type Inbox struct {
	// Wake says that a conversation changed, and WakeAll that any may have. They must not block.
	Wake    func(conversation string)
	WakeAll func()
	Answer  func(ctx context.Context, call Call) (any, error)
}

// Listen serves a worker's inbox until ctx ends.
func (s *Store) Listen(ctx context.Context, worker string, inbox Inbox) {
	var calls sync.WaitGroup
	defer calls.Wait()
	s.subscribe(ctx, s.channelWorker(worker), inbox.WakeAll, func(payload string) {
		var call Call
		if !strings.HasPrefix(payload, "{") {
			inbox.Wake(payload)
		} else if decode(payload, &call) == nil {
			calls.Go(func() {
				if err := s.answer(ctx, call, inbox); err != nil && ctx.Err() == nil {
					s.log.Warn("cannot answer a call", "call", call.Name, "error", err)
				}
			})
		}
	})
}

func (s *Store) answer(ctx context.Context, call Call, inbox Inbox) error {
	var reply answer
	result, err := inbox.Answer(ctx, call)
	if err == nil {
		reply.Result, err = json.Marshal(result)
	}
	if err != nil && !errors.As(err, &reply.Refusal) {
		reply.Refusal = &turn.Refusal{Kind: turn.Invalid, Notice: err.Error()}
	}
	encoded, err := json.Marshal(reply)
	if err != nil {
		return err
	}
	key := prefixAnswer + call.ID
	return s.writeWith(ctx, nil, command{"RPUSH", key, encoded}, command{"EXPIRE", key, 60}, command{"PUBLISH", s.channelAnswers(), call.ID})
}

// Call asks a worker and decodes its answer into result. It waits until ctx ends.
func (s *Store) Call(ctx context.Context, worker, name, argument string, result any) error {
	call := Call{ID: Nonce(), Name: name, Argument: argument}
	encoded, err := json.Marshal(call)
	if err != nil {
		return err
	}
	answered, stop := s.awaitAnswer(call.ID)
	defer stop()
	listeners, err := s.redis.Publish(ctx, s.channelWorker(worker), encoded).Result()
	if err != nil {
		return err
	}
	for listeners > 0 && ctx.Err() == nil {
		select {
		case <-answered:
		case <-time.After(answerCheck):
		case <-ctx.Done():
		}
		// A read, unlike a pop, can be repeated if its reply is lost. The key expires.
		stored, err := s.redis.LIndex(context.WithoutCancel(ctx), prefixAnswer+call.ID, 0).Result()
		if errors.Is(err, redis.Nil) {
			continue
		} else if err != nil {
			return err
		}
		var reply answer
		if err := decode(stored, &reply); err != nil {
			return err
		}
		if reply.Refusal != nil {
			return reply.Refusal
		}
		return decode(string(reply.Result), result)
	}
	return ErrNoAnswer
}

// answerCheck is how late an answer can be if nothing announces it, as with a worker of an earlier build.
const answerCheck = time.Second

// callers are a process's calls that wait for an answer. They share one subscription, because a
// blocking command for each would take the connections that commits need.
type callers struct {
	start   sync.Once
	mu      sync.Mutex
	waiting map[string]chan struct{} // by the call's id
}

// awaitAnswer returns a channel that is signalled when a call's answer may have been stored.
func (s *Store) awaitAnswer(id string) (answered <-chan struct{}, stop func()) {
	c := &s.callers
	c.start.Do(func() {
		c.waiting = map[string]chan struct{}{}
		s.background.Go(func() { s.subscribe(s.ctx, s.channelAnswers(), c.wakeAll, c.wake) })
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting[id] = make(chan struct{}, 1)
	return c.waiting[id], func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiting, id)
	}
}

func (c *callers) wake(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if answered, ours := c.waiting[id]; ours {
		wake.Signal(answered)
	}
}

func (c *callers) wakeAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, answered := range c.waiting {
		wake.Signal(answered)
	}
}
