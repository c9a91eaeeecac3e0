package pgresidue

import (
	"context"
	"io"
	"iter"
	"time"

	pb "github.com/pgresidue/pgresidue/clients/go/pgresiduev1"
	"google.golang.org/protobuf/proto"
)

// Events yields each of a run's events after the given number exactly once, across dropped
// connections, up to the one that holds the ended run. An error ends the sequence.
func (c *Client) Events(ctx context.Context, name string, after int64) iter.Seq2[*pb.RunEvent, error] {
	return func(yield func(*pb.RunEvent, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		for last := after; ; {
			stream, err := c.Stub.WatchRun(ctx, &pb.WatchRunRequest{Name: name, AfterEvent: last})
			for err == nil {
				var event *pb.RunEvent
				if event, err = stream.Recv(); err == nil {
					c.hasAnswered.Store(true)
					last = event.Number
					if !yield(event, nil) {
						return
					}
				}
			}
			if err == io.EOF {
				return
			}
			if err = c.pauseForRetry(ctx, err, time.Now()); err == nil {
				_, err = c.Get(ctx, name) // Waits for the service to come back.
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
	}
}

// Runs yields runs, newest first and without their repros, fetching pages as needed. A nil
// request selects all. An error ends the sequence.
func (c *Client) Runs(ctx context.Context, request *pb.ListRunsRequest) iter.Seq2[*pb.Run, error] {
	return pages(func(token string) ([]*pb.Run, string, error) {
		next := &pb.ListRunsRequest{}
		proto.Merge(next, request)
		proto.Merge(next, &pb.ListRunsRequest{PageToken: token})
		page, err := call(ctx, c, c.Stub.ListRuns, next)
		return page.GetRuns(), page.GetNextPageToken(), err
	})
}

// Findings yields distinct findings, in the manner of Runs.
func (c *Client) Findings(ctx context.Context, request *pb.ListFindingsRequest) iter.Seq2[*pb.FindingRecord, error] {
	return pages(func(token string) ([]*pb.FindingRecord, string, error) {
		next := &pb.ListFindingsRequest{}
		proto.Merge(next, request)
		proto.Merge(next, &pb.ListFindingsRequest{PageToken: token})
		page, err := call(ctx, c, c.Stub.ListFindings, next)
		return page.GetFindings(), page.GetNextPageToken(), err
	})
}

func pages[Item any](fetch func(token string) (items []Item, next string, err error)) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for token := ""; ; {
			items, next, err := fetch(token)
			if err != nil {
				var none Item
				yield(none, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if token = next; token == "" {
				return
			}
		}
	}
}

// Artifact copies one of the files that Run.Artifacts lists to w. It does not retry.
func (c *Client) Artifact(ctx context.Context, run, name string, w io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stream, err := c.Stub.ReadArtifact(ctx, &pb.ReadArtifactRequest{Run: run, Artifact: name})
	return copyChunks(stream, err, w)
}

// Report writes a run to w as a report. It does not retry.
func (c *Client) Report(ctx context.Context, run string, format pb.ReportFormat, w io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stream, err := c.Stub.RenderReport(ctx, &pb.RenderReportRequest{Run: run, Format: format})
	return copyChunks(stream, err, w)
}

func copyChunks[Chunk interface{ GetData() []byte }](stream interface{ Recv() (Chunk, error) }, err error, w io.Writer) error {
	for err == nil {
		var chunk Chunk
		if chunk, err = stream.Recv(); err == nil {
			_, err = w.Write(chunk.GetData())
		}
	}
	if err == io.EOF {
		return nil
	}
	return err
}
