package pgresidue_test

import (
	"context"
	"fmt"
	"log"
	"os"

	pgresidue "github.com/pgresidue/pgresidue/clients/go"
	pb "github.com/pgresidue/pgresidue/clients/go/pgresiduev1"
)

// Verify a target that the service's operator has named "stock".
func Example() {
	client, err := pgresidue.New(pgresidue.ConfigFromEnv())
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	run, err := client.Run(context.Background(), &pb.Run{
		NamedTarget: "stock",
		Spec: &pb.RunSpec{Job: &pb.RunSpec_Verification{Verification: &pb.Verification{
			Limit: &pb.Verification_Scenarios{Scenarios: 30},
			Seed:  new(uint64(1)),
		}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(run.Verdict, "after", run.Stats.Scenarios, "scenarios")
	// Output: VERDICT_PASS after 30 scenarios
}

// Follow a run, and cancel it at its first sign of progress.
func ExampleClient_Events() {
	ctx := context.Background()
	client, err := pgresidue.New(pgresidue.ConfigFromEnv())
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	run, err := client.Submit(ctx, &pb.Run{NamedTarget: "stock"}, "")
	if err != nil {
		log.Fatal(err)
	}
	for event, err := range client.Events(ctx, run.Name, 0) {
		if err != nil {
			log.Fatal(err)
		}
		if progress := event.GetProgress(); progress != nil {
			fmt.Fprintln(os.Stderr, progress.Phase)
			if _, err := client.Cancel(ctx, run.Name); err != nil {
				log.Fatal(err)
			}
		}
		if ended := event.GetEnded(); ended != nil {
			fmt.Println(ended.Verdict, "cancelled:", ended.Cancelled)
		}
	}
	// Output: VERDICT_INCONCLUSIVE cancelled: true
}

// List the runs that have a label.
func ExampleClient_Runs() {
	ctx := context.Background()
	client, err := pgresidue.New(pgresidue.ConfigFromEnv())
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	for _, branch := range []string{"main", "next"} {
		run := &pb.Run{NamedTarget: "stock", Labels: map[string]string{"team": "storage", "branch": branch}}
		if _, err := client.Submit(ctx, run, ""); err != nil {
			log.Fatal(err)
		}
	}
	filter := &pb.RunFilter{Labels: map[string]string{"team": "storage"}}
	for run, err := range client.Runs(ctx, &pb.ListRunsRequest{Filter: filter}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(run.Labels["branch"])
		if _, err := client.Cancel(ctx, run.Name); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// next
	// main
}
