package main

// The workflows. A campaign is a tree, in which no workflow has more than fanOut children or
// shards, so each history stays small however many shards there are.
//
// Temporal replays this code, so it must be deterministic. Change it only while no campaign runs.

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

const (
	fanOut           = 32
	shardAttempts    = 5
	heartbeatTimeout = 30 * time.Second
	// The campaign's own timer bounds a run; Temporal only insists on some limit.
	longestRun = 365 * 24 * time.Hour
)

// A Campaign is the input of the root workflow.
type Campaign struct {
	Timeout time.Duration
	Entries []Entry
}

// A Part is the shards First to Last of an entry.
type Part struct {
	Campaign    string // The campaign's ID.
	Number      int    // The entry's place in the plan.
	Entry       Entry
	First, Last int
}

// id is unique to the part, and the same in every retry.
func (p Part) id() string { return fmt.Sprintf("%s/%d/%d-%d", p.Campaign, p.Number, p.First, p.Last) }

func (p Part) isWhole() bool { return p.First == 1 && p.Last == p.Entry.Shards }

// split divides a part into at most fanOut: single shards, if it has no more than that.
func (p Part) split() (parts []Part) {
	size := 1
	for size*fanOut < p.Last-p.First+1 {
		size *= fanOut
	}
	for first := p.First; first <= p.Last; first += size {
		part := p
		part.First, part.Last, part.Entry.Labels = first, min(first+size-1, p.Last), nil
		parts = append(parts, part)
	}
	return parts
}

// An Outcome names runs in the store.
type Outcome struct {
	Run     string `json:",omitempty"` // The merge of the shards that finished, if any did.
	Refusal string `json:",omitempty"` // A run that says why a service refused the input.
	Stop    bool   `json:",omitempty"` // Whether the entry's other shards are pointless now.
}

// RunCampaign returns each entry's outcome by name. Cancelling it stops the shards, and it still
// returns what they found.
func RunCampaign(ctx workflow.Context, campaign Campaign) (map[string]Outcome, error) {
	work, stop := workflow.WithCancel(ctx)
	defer stop()
	workflow.Go(work, func(ctx workflow.Context) {
		_ = workflow.Sleep(ctx, campaign.Timeout)
		stop()
	})
	id := workflow.GetInfo(ctx).WorkflowExecution.ID
	var futures []workflow.Future
	for number, entry := range campaign.Entries {
		if entry.AtStore != "" {
			futures = append(futures, workflow.ExecuteActivity(watching(work, ""), (*store).AwaitRun, id, entry.AtStore))
		} else {
			futures = append(futures, startChild(work, Part{id, number, entry, 1, entry.Shards}))
		}
	}
	outcomes := map[string]Outcome{}
	var failures error
	for i, entry := range campaign.Entries {
		outcome := Outcome{Run: entry.AtStore}
		if err := futures[i].Get(ctx, &outcome); err != nil && entry.AtStore == "" {
			failures = errors.Join(failures, fmt.Errorf("entry %q: %w", entry.Name, err))
		}
		outcomes[entry.Name] = outcome
	}
	return outcomes, failures
}

// RunPart runs a part's shards and merges those that finish.
func RunPart(ctx workflow.Context, part Part) (Outcome, error) {
	work, stop := workflow.WithCancel(ctx)
	defer stop()
	pieces := part.split()
	outcomes := make([]Outcome, len(pieces))
	var failure error
	ended := workflow.NewSelector(ctx)
	for i, piece := range pieces {
		isShard := piece.First == piece.Last
		var future workflow.Future
		if isShard {
			queue := shardQueue(workflow.GetInfo(ctx).TaskQueueName)
			future = workflow.ExecuteActivity(watching(work, queue), (*machine).RunShard, piece)
		} else {
			future = startChild(work, piece)
		}
		ended.AddFuture(future, func(future workflow.Future) {
			// A shard that fails is left out, which the merge notices. A merge that fails may hide
			// a finding, so it fails the campaign.
			if err := future.Get(ctx, &outcomes[i]); err != nil && !isShard && !temporal.IsCanceledError(err) {
				failure = err
			}
			if outcomes[i].Stop {
				stop()
			}
		})
	}
	for range pieces {
		ended.Select(ctx)
	}
	if failure != nil {
		return Outcome{}, failure
	}
	return join(ctx, part, outcomes)
}

// join merges the outcomes of a part's pieces, even after a cancellation, and deletes their runs.
func join(ctx workflow.Context, part Part, pieces []Outcome) (Outcome, error) {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout:    2 * time.Minute,
		ScheduleToCloseTimeout: time.Hour,
	})
	var joined Outcome
	var runs, spareRefusals []string
	for _, piece := range pieces {
		joined.Stop = joined.Stop || piece.Stop
		if piece.Run != "" {
			runs = append(runs, piece.Run)
		}
		if joined.Refusal == "" {
			joined.Refusal = piece.Refusal
		} else if piece.Refusal != "" {
			spareRefusals = append(spareRefusals, piece.Refusal)
		}
	}
	if len(runs) > 0 || part.isWhole() {
		if err := workflow.ExecuteActivity(ctx, (*store).MergeParts, part, runs, joined.Refusal).Get(ctx, &joined.Run); err != nil {
			return Outcome{}, err
		}
	}
	if spent := append(runs, spareRefusals...); len(spent) > 0 {
		// What this leaves behind is only clutter, and expires.
		_ = workflow.ExecuteActivity(ctx, (*store).DeleteParts, part.Campaign, spent).Get(ctx, nil)
	}
	return joined, nil
}

func startChild(ctx workflow.Context, part Part) workflow.Future {
	options := workflow.ChildWorkflowOptions{WorkflowID: part.id(), WaitForCancellation: true}
	return workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), RunPart, part)
}

// watching sets the options of an activity that follows a run. The queue "" is the workflow's.
func watching(ctx workflow.Context, queue string) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:           queue,
		StartToCloseTimeout: longestRun,
		HeartbeatTimeout:    heartbeatTimeout,
		WaitForCancellation: true,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: shardAttempts},
	})
}

// shardQueue is apart from the workflows' queue, so that a merge never waits for a free machine.
func shardQueue(queue string) string { return queue + "-shards" }
