package main

// Starting a campaign, and waiting for its result.

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	pb "github.com/pgresidue/pgresidue/clients/go/pgresiduev1"
	"go.temporal.io/sdk/client"
)

// start returns the new campaign's ID.
func (s *session) start(ctx context.Context, campaign Campaign) (id string, err error) {
	id = "campaign-" + time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8])
	defer func() {
		for _, entry := range campaign.Entries {
			if err != nil && entry.AtStore != "" {
				_, _ = s.store.service.Cancel(ctx, entry.AtStore) // The first error is the one to report.
			}
		}
	}()
	for i, entry := range campaign.Entries {
		if entry.private == nil {
			continue
		}
		entry.private.Labels = entry.labels(id)
		run, err := s.store.service.Submit(ctx, entry.private, "")
		if err != nil {
			return "", fmt.Errorf("entry %q: %w", entry.Name, err)
		}
		campaign.Entries[i].AtStore = run.Name
		say("%q %s, so it runs on the store service, as %s", entry.Name, whyPrivate(entry.private), run.Name)
	}
	_, err = s.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: id, TaskQueue: s.queue}, RunCampaign, campaign)
	return id, err
}

// wait prints the campaign's runs once it has ended, and returns the exit code. The end of
// interrupted cancels the campaign.
func (s *session) wait(interrupted context.Context, id string) (int, error) {
	ctx := context.WithoutCancel(interrupted)
	defer context.AfterFunc(interrupted, func() {
		say("cancelling %s; a second signal leaves without its result", id)
		if err := s.temporal.CancelWorkflow(ctx, id, ""); err != nil {
			say("it could not be cancelled: %v", err)
		}
	})()
	var outcomes map[string]Outcome
	if err := s.temporal.GetWorkflow(ctx, id, "").Get(ctx, &outcomes); err != nil {
		return 0, fmt.Errorf("no result from Temporal: %v; if the campaign goes on, `wait %s` resumes", err, id)
	}
	names := map[string]string{}
	var exits []int
	for _, entry := range slices.Sorted(maps.Keys(outcomes)) {
		exit, err := s.judge(ctx, id, entry, outcomes[entry])
		if err != nil {
			return 0, fmt.Errorf("entry %q: %w", entry, err)
		}
		names[entry], exits = outcomes[entry].Run, append(exits, exit)
	}
	if err := json.NewEncoder(os.Stdout).Encode(names); err != nil {
		return 0, err
	}
	for _, exit := range []int{exitFail, exitBadInput, exitInconclusive} {
		if slices.Contains(exits, exit) {
			return exit, nil
		}
	}
	return exitPass, nil
}

// judge says how an entry ended, and returns the exit code that it alone would give.
func (s *session) judge(ctx context.Context, id, entry string, outcome Outcome) (int, error) {
	run, err := s.store.labelled(ctx, outcome.Run, campaignLabel, id)
	if err == nil && run.EndTime == nil {
		// It is at the store service, and the campaign ended before an activity could cancel it.
		if _, err = s.store.service.Cancel(ctx, run.Name); err == nil {
			run, err = s.store.service.Wait(ctx, run.Name)
		}
	}
	if err != nil {
		return 0, err
	}
	say("%q is %s, %s: %s", entry, run.Name, run.Verdict, run.Reason)
	if outcome.Refusal != "" {
		if refused, err := s.store.part(ctx, id, outcome.Refusal); err == nil && refused.Reason != run.Reason {
			say("a shard of %q was %s", entry, refused.Reason)
		}
	}
	switch {
	case run.Verdict == pb.Verdict_VERDICT_FAIL:
		return exitFail, nil
	case run.State == pb.Run_STATE_REFUSED || outcome.Refusal != "":
		return exitBadInput, nil
	case run.Verdict == pb.Verdict_VERDICT_PASS:
		return exitPass, nil
	}
	return exitInconclusive, nil
}
