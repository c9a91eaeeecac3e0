//go:build temporal

package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strings"
	"syscall"
	"testing"

	pb "github.com/pgresidue/pgresidue/clients/go/pgresiduev1"
	"google.golang.org/protobuf/proto"
)

// counts is a run's statistics without those that depend on the machine.
func counts(run *pb.Run) *pb.Stats {
	stats := proto.CloneOf(run.Stats)
	stats.SearchSeconds, stats.TriageSeconds, stats.PeakMemoryBytes = 0, 0, 0
	stats.ViolationsNotShrunk = 0 // Shrinking has a share of the time.
	if trace := stats.GateTrace; trace != nil {
		// Which tables the filter matches by chance depends on their OIDs, and so on earlier scenarios.
		trace.Skipped, trace.FalsePositives = trace.Skipped+trace.FalsePositives, 0
		// The last bits of a sum depend on its order.
		trace.PredictedFalsePositives = math.Round(trace.PredictedFalsePositives * 1e6)
	}
	return stats
}

func TestKillingAWorkerAndAServiceChangesNoCount(t *testing.T) {
	entry := search("stock", 6, `"scenarios": 120`)
	p := newPool(t, 3)
	starter := p.start("15m", entry)
	eventually("machine 0", p.machines[0].isSearching)
	end(p.machines[0].worker, syscall.SIGKILL)
	eventually("machine 1", p.machines[1].isSearching)
	p.machines[1].Stop(syscall.SIGKILL)
	merged := p.result(starter, exitPass)["stock"]

	retried := 0
	for _, history := range histories(merged.Labels[campaignLabel]) {
		for _, event := range history.Events {
			if event.GetActivityTaskStartedEventAttributes().GetAttempt() > 1 {
				retried++
			}
		}
	}
	if retried < 2 {
		t.Errorf("%d shards were retried, so a kill missed", retried)
	}
	if stored := p.store.runs(); len(stored) != 1 || merged.Labels["night"] != "1" {
		t.Errorf("the store has %d runs, and the campaign's has the labels %v", len(stored), merged.Labels)
	}
	whole := must(p.store.Run(t.Context(), must(Part{Entry: must(parsePlan(planOf(entry)))[0]}.request())))
	if merged.Verdict != whole.Verdict || merged.Stats.Scenarios != 120 || !proto.Equal(counts(merged), counts(whole)) {
		t.Errorf("the campaign gave\n%v\nand one machine\n%v", merged, whole)
	}
}

// This builds PostgreSQL with the seeded faults, unless the cache has it.
func TestASeededFaultFailsAsOnOneMachine(t *testing.T) {
	faulty := func(name string, shards int, options string) string {
		return fmt.Sprintf(`{"name": %q, "shards": %d, "spec": {"verification": {"seed": 7, "jobs": 1, %s}, "subject": {
			"seededFaults": true, "targetSettings": [{"name": "seeded_fault", "value": "copy_not_recorded"}]}}}`, name, shards, options)
	}
	p := newPool(t, 2)
	entry := faulty("all", 3, `"scenarios": 90`)
	whole := must(p.store.Run(t.Context(), must(Part{Entry: must(parsePlan(planOf(entry)))[0]}.request())))
	merged := p.result(p.start("30m", entry), exitFail)["all"]
	if whole.Verdict != merged.Verdict || !proto.Equal(counts(merged), counts(whole)) || merged.Findings[0].ReproSql == "" {
		t.Errorf("the campaign gave\n%v\nand one machine\n%v", merged, whole)
	}

	before := len(p.machines[0].runs()) + len(p.machines[1].runs())
	p.result(p.start("30m", faulty("first", 40, `"durationSeconds": 600, "failFast": true`)), exitFail)
	if started := len(p.machines[0].runs()) + len(p.machines[1].runs()) - before; before != 3 || started > 20 {
		t.Errorf("3 shards made %d runs, and %d of 40 were started in spite of failFast", before, started)
	}
}

func TestARetryOnTheSameMachineStartsNoSecondRun(t *testing.T) {
	p := newPool(t, 1)
	h := p.machines[0]
	starter := p.start("15m", search("stock", 1, `"durationSeconds": 5`))
	eventually("the shard", h.isSearching)
	end(h.worker, syscall.SIGTERM)
	p.startWorker(h)
	eventually("the shard", func() bool { return h.runs()[0].EndTime != nil })
	merged := p.result(starter, exitPass)["stock"]
	if runs := h.runs(); len(runs) != 1 || !proto.Equal(runs[0].Stats, merged.Stats) {
		t.Errorf("the machine has %v, and the store %v", runs, merged)
	}
}

func TestCancellingStopsTheShardsAndKeepsTheirWork(t *testing.T) {
	p := newPool(t, 1)
	h := p.machines[0]
	starter := p.start("15m", search("stock", 40, `"durationSeconds": 3600`))
	eventually("a shard", h.isSearching)
	end(starter, syscall.SIGKILL)
	waiter := p.launch(p.command("wait", h.runs()[0].Labels[campaignLabel]))
	before := h.runs()[0].Progress.Scenarios
	eventually("the waiter, and more scenarios", func() bool { return h.runs()[0].Progress.Scenarios > before+20 })
	check(waiter.Process.Signal(syscall.SIGINT))
	merged := p.result(waiter, exitInconclusive)["stock"]
	// The two parts hear of the cancellation in turn, so the later one may start a shard first.
	runs := h.runs()
	var scenarios int64
	for _, run := range runs {
		scenarios += run.GetStats().GetScenarios()
		if !run.Cancelled {
			t.Errorf("%s was not cancelled", run.Name)
		}
	}
	if len(runs) > 2 || merged.Stats.Scenarios != scenarios {
		t.Errorf("the machine has %v, and the store %v", runs, merged)
	}
}

func TestAShardThatNeverFinishesIsInconclusive(t *testing.T) {
	t.Run("no machine", func(t *testing.T) {
		p := newPool(t, 0)
		run := p.result(p.start("2s", search("stock", 3, `"scenarios": 90`)), exitInconclusive)["stock"]
		if !strings.Contains(run.Reason, "no shard finished") {
			t.Error(run)
		}
	})
	t.Run("the only machine dies", func(t *testing.T) {
		p := newPool(t, 1)
		h := p.machines[0]
		starter := p.start("15m", search("stock", 2, `"scenarios": 40`))
		eventually("the second shard", func() bool { return len(h.runs()) == 2 })
		h.Stop(syscall.SIGKILL)
		check(starter.Process.Signal(syscall.SIGTERM))
		run := p.result(starter, exitInconclusive)["stock"]
		if run.Stats.Scenarios != 20 || run.Verdict != pb.Verdict_VERDICT_INCONCLUSIVE {
			t.Error(run)
		}
	})
}

func TestARunThatTheMachineSpoilsIsTriedAgain(t *testing.T) {
	p := newPool(t, 1, "--max-run-memory=1MB")
	h := p.machines[0]
	starter := p.start("15m", search("stock", 1, `"scenarios": 40`))
	eventually("a second run", func() bool { return len(h.runs()) == 2 })
	end(h.worker, syscall.SIGTERM)
	p.startWorker(newPool(t, 0).store)
	if run := p.result(starter, exitPass)["stock"]; run.Stats.Scenarios != 40 {
		t.Error(run)
	}
}

func TestFailuresAndRefusalsAreNotRetriedAndStayOutOfTheHistory(t *testing.T) {
	p := newPool(t, 1)
	script := "SHOW work_mem; -- hush"
	runs := p.result(p.start("15m",
		fmt.Sprintf(`{"name": "script", "spec": {"scriptReplay": {"workload": {"scripts": [{"name": "a.sql", "content": %q}]}},
			"subject": {"target": {"install": %[2]q}, "baseline": {"install": %[2]q},
			            "targetSettings": [{"name": "work_mem", "value": "77MB"}]}}}`,
			base64.StdEncoding.EncodeToString([]byte(script)), install),
		`{"name": "unknown", "shards": 2, "namedTarget": "nowhere"}`,
		fmt.Sprintf(`{"name": "wrong setting", "spec": {"subject": {"target": {"install": %q},
			"targetSettings": [{"name": "work_mem", "value": "plenty"}]}}}`, install),
		search("no global tables", 1, `"scenarios": 5, "tableKinds": ["local", "global"]`),
	), exitFail)

	for entry, want := range map[string]string{"unknown": "there is no 'nowhere'", "wrong setting": "plenty", "no global tables": "global"} {
		if runs[entry].Verdict != pb.Verdict_VERDICT_INCONCLUSIVE || !strings.Contains(runs[entry].Reason, want) {
			t.Errorf("%s: %v", entry, runs[entry])
		}
	}
	if local := p.machines[0].runs(); len(local) != 2 || len(runs["script"].Findings) != 1 {
		t.Errorf("the machine has %v, and the script gave %v", local, runs["script"])
	}
	var all []byte
	for _, history := range histories(runs["script"].Labels[campaignLabel]) {
		all = append(all, must(proto.Marshal(history))...)
	}
	// JSON has bytes in base64, at any of three alignments.
	hidden := []string{p.store.Config.Token, p.machines[0].Config.Token, script, "there is no", "plenty"}
	for skip := range 3 {
		hidden = append(hidden, base64.StdEncoding.EncodeToString([]byte(script[skip:skip+15])))
	}
	isThere := func(text string) bool { return bytes.Contains(all, []byte(text)) }
	if i := slices.IndexFunc(hidden, isThere); i >= 0 || !isThere("wrong setting") {
		t.Errorf("the history has hidden text number %d, or lacks the plan", i)
	}
}
