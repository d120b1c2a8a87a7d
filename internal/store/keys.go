package store

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
)

// Durable keys. They are all hashes, and everything else can be rebuilt from them.
const (
	keyFormat          = "oar:format"
	keySettings        = "oar:settings"
	keyRecipients      = "oar:recipients"
	keyOutbox          = "oar:outbox"
	keyCleanUps        = "oar:clean-ups"
	prefixConversation = "oar:conversation:"
	prefixTable        = "oar:table:"
)

// Fields of a conversation's hash. The scripts spell some of them too.
const (
	fieldState = "state"
	// fieldPartial is a journal's checkpoint of the streaming reply.
	fieldPartial = "partial"
	// fieldRevision holds the nonces of the latest commits, newest first.
	fieldRevision = "rev"
	// fieldFence is the token that may append to the reply.
	fieldFence = "fence"
	// fieldChunk is the number of the last chunk that it appended.
	fieldChunk = "chunk"
	// fieldEvent is the id of the latest event.
	fieldEvent = "event"
)

func fieldMessage(seq int) string { return "m:" + strconv.Itoa(seq) }
func fieldActivity(seq, index int) string {
	return "a:" + strconv.Itoa(seq) + ":" + strconv.Itoa(index)
}
func fieldReceipt(key string) string { return "k:" + digest(key) }

// Indexes, derived from the conversations. Unless noted, a sorted set in order of its members.
const (
	keyByCreation = "oar:by-creation"
	keyByUpdate   = "oar:by-update"
	keyActive     = "oar:active"
	keyDeadlines  = "oar:deadlines" // conversations, scored by when the janitor must look
	keyReported   = "oar:reported"  // tokens of running attempts, scored by their last report
	keyCounts     = "oar:counts"    // hash
	keyPoolLoad   = "oar:pool-load" // hash: unfinished messages by pool
)

func keyByLabel(name, value string) string { return "oar:by-label:" + digest(name+"\x00"+value) }
func keyBusyIn(pool, folder string) string { return "oar:busy-in:" + digest(pool+"\x00"+folder) }

// Keys that only matter while the relay runs.
const (
	keyRelay        = "oar:relay"   // hash
	keyWorkers      = "oar:workers" // hash
	keyGaps         = "oar:gaps"    // list
	keyMetrics      = "oar:metrics" // hash
	prefixHeartbeat = "oar:heartbeat:"
	prefixAnswer    = "oar:answer:"
	prefixReply     = "oar:reply:"
	prefixLog       = "oar:log:"
	prefixOldLog    = "oar:old-log:"
)

// Fields of keyRelay.
const (
	// fieldEpoch changes with the settings, the workers, the recipients and the gaps.
	fieldEpoch = "epoch"
	// fieldSwept is the latest epoch that every active conversation was brought in line with.
	fieldSwept = "swept"
)

// Channels ignore Redis's database number, so their names carry it.
func (s *Store) channelEvents() string          { return s.channelPrefix + "events" }
func (s *Store) channelAnswers() string         { return s.channelPrefix + "answers" }
func (s *Store) channelWorker(id string) string { return s.channelPrefix + "worker:" + id }

// digest keeps text from users out of keys and fields.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
