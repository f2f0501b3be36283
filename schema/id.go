package schema

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"strconv"
	"time"
)

// ID is the id of a flow, a job or an approval: six bytes of Unix milliseconds, then
// random ones. Its text, 32 characters, sorts by time.
type ID [20]byte

var idEncoding = base32.NewEncoding("0123456789abcdefghijklmnopqrstuv").WithPadding(base32.NoPadding)

// NewID returns a fresh id for something that began at t.
func NewID(t time.Time) ID {
	id := FirstID(t)
	rand.Read(id[6:])
	return id
}

// FirstID returns the lowest id of t's millisecond, to bound a range of ids by time.
func FirstID(t time.Time) (id ID) {
	binary.BigEndian.PutUint64(id[:], uint64(t.UnixMilli())<<16)
	return id
}

// ParseID reads an id's text.
func ParseID(text string) (id ID, ok bool) {
	if len(text) != idEncoding.EncodedLen(len(id)) {
		return id, false
	}
	n, err := idEncoding.Decode(id[:], []byte(text))
	return id, err == nil && n == len(id)
}

func (id ID) String() string { return idEncoding.EncodeToString(id[:]) }

// Time returns the millisecond in which the id was made.
func (id ID) Time() time.Time { return time.UnixMilli(int64(binary.BigEndian.Uint64(id[:]) >> 16)) }

// GuardJobID returns the id of a job's guard job at a position, counted from zero.
func GuardJobID(jobID string, position int) string { return jobID + "." + strconv.Itoa(position+1) }

// ToolJobID returns the id of a job's tool job.
func ToolJobID(jobID string) string { return jobID + ".tool" }

// SpanID returns the trace span of a job, a guard job or a tool job. It follows from
// the id, so a worker can name its span before the recorder exports it.
func SpanID(id string) [8]byte {
	sum := sha256.Sum256([]byte(id))
	return [8]byte(sum[:8])
}
