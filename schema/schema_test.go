package schema_test

import (
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/picketmesh/picket/schema"
)

func FuzzDecodeSurvivesAnyBytes(f *testing.F) {
	f.Add(schema.Append(nil, &schema.GuardJob{Guards: []string{"a"}, Input: []byte("{}"), Evidence: []schema.JournalEntry{{Tool: "t"}}}))
	f.Add(schema.Append(nil, &schema.GuardReply{Verdicts: []schema.Verdict{{Hold: &schema.Hold{Approvers: []string{"a"}}}}}))
	f.Add(schema.Append(nil, &schema.Record{Job: &schema.JobRecord{Guards: []schema.GuardRecord{{Guard: "g"}}}}))
	f.Add(schema.Append(nil, &schema.Token{Lineage: []schema.Link{{FlowID: "f"}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		readsBack[schema.GuardJob](t, data)
		readsBack[schema.GuardReply](t, data)
		readsBack[schema.Job](t, data)
		readsBack[schema.Result](t, data)
		readsBack[schema.Record](t, data)
		readsBack[schema.Token](t, data)
	})
}

type codec[T any] interface {
	schema.Message[T]
	MarshalMsg([]byte) ([]byte, error)
}

func readsBack[T any, P codec[T]](t *testing.T, data []byte) {
	message, err := schema.Decode[T, P](data)
	if err != nil {
		return
	}
	encoded := schema.Append(nil, P(message))
	again, err := schema.Decode[T, P](encoded)
	if err != nil || !reflect.DeepEqual(schema.Append(nil, P(again)), encoded) {
		t.Fatalf("%T changed on its way through the wire (%v)", message, err)
	}
}

func TestAClaimedLengthAllocatesNothing(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := schema.Decode[schema.GuardReply]([]byte("\x81\xa8verdicts\xdc\xff\xff"))
	runtime.ReadMemStats(&after)
	if grown := after.TotalAlloc - before.TotalAlloc; err == nil || grown > 1<<16 {
		t.Errorf("got %v after allocating %d bytes", err, grown)
	}
}

func TestIDsSortByTimeAndReadBack(t *testing.T) {
	now := time.Now().Truncate(time.Millisecond)
	early, late := schema.NewID(now), schema.NewID(now.Add(time.Millisecond))
	if parsed, ok := schema.ParseID(early.String()); !ok || parsed != early || !parsed.Time().Equal(now) || early.String() >= late.String() {
		t.Errorf("%s and %s; read back as %s", early, late, parsed)
	}
}

func TestTheLargestBodyCrossesTheWire(t *testing.T) {
	body := make([]byte, schema.MaxBody)
	job, err := schema.Decode[schema.GuardJob](schema.Append(nil, &schema.GuardJob{
		Input: body, Output: body, Definitions: [][]byte{body}, Evidence: []schema.JournalEntry{{Result: body, Task: string(body)}},
	}))
	if err != nil || len(job.Input) != len(body) {
		t.Fatal(err)
	}
	if _, err := schema.Decode[schema.Result](schema.Append(nil, &schema.Result{Output: body})); err != nil {
		t.Fatal(err)
	}
}
