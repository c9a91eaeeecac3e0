package main

import (
	"testing"

	pb "github.com/pgresidue/pgresidue/clients/go/pgresiduev1"
	"google.golang.org/protobuf/encoding/prototext"
)

func TestTheTreeHasEachShardOnce(t *testing.T) {
	for _, count := range []int{1, 2, 31, 32, 33, 64, 65, 1023, 1024, 1025, 1057, maxShards} {
		next := 1
		var visit func(Part)
		visit = func(part Part) {
			pieces := part.split()
			if len(pieces) > fanOut {
				t.Fatalf("%s has %d pieces", part.id(), len(pieces))
			}
			for _, piece := range pieces {
				if piece.First != next {
					t.Fatalf("%s follows shard %d", piece.id(), next-1)
				} else if piece.First == piece.Last {
					next++
				} else {
					visit(piece)
				}
			}
		}
		if visit(Part{First: 1, Last: count}); next != count+1 {
			t.Errorf("%d shards of %d", next-1, count)
		}
	}
}

func TestOnlyTheMachinesFailuresAreRetried(t *testing.T) {
	const inconclusive = "verdict: VERDICT_INCONCLUSIVE "
	for text, want := range map[string]bool{
		inconclusive + `reason: "the worker died"`:                                              true,
		inconclusive + `target {} evidence {shortfall: "no space"}`:                             true,
		inconclusive + `target {} evidence {shortfall: "a" shortfall_cause: CAUSE_TROUBLE}`:     true,
		inconclusive + `target {} evidence {shortfall: "a" shortfall_cause: CAUSE_UNSUPPORTED}`: false,
		inconclusive + `target {} reason: "only 3 commits were checked"`:                        false,
		inconclusive + `cancelled: true`:                                                        false,
		`verdict: VERDICT_FAIL evidence {shortfall: "no space"}`:                                false,
		`state: STATE_REFUSED`: false,
		`state: STATE_RUNNING`: false,
	} {
		run := &pb.Run{}
		check(prototext.Unmarshal([]byte(text), run))
		if brokeDown(run) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}
