package remote

// This file uploads records. Only one batch is in flight at a time, and it is retried until
// the server has stored it, so records arrive in order.

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"

	"convoy/lib/record"
)

const (
	chunkBytes = 64 << 10

	// maxBufferedChunks is how many chunks may wait for upload before the stages block.
	maxBufferedChunks = 32
)

// uploadRecords uploads the complete lines of records in batches, until EOF. After a failure it
// calls onFailure and discards the remaining input, so that the stages can exit.
func (w *worker) uploadRecords(ctx context.Context, records io.Reader, onFailure func()) error {
	chunks := make(chan []byte, maxBufferedChunks)
	go readChunks(records, chunks)
	var partialLine []byte
	var err error
	for data := range chunks {
		if err != nil {
			continue
		}
		for range len(chunks) {
			data = append(data, <-chunks...)
		}
		completeLength := bytes.LastIndexByte(data, '\n') + 1
		if completeLength == 0 {
			partialLine = append(partialLine, data...)
			continue
		}
		err = w.uploadBatch(ctx, append(partialLine, data[:completeLength]...))
		if err != nil {
			onFailure()
		}
		partialLine = bytes.Clone(data[completeLength:])
	}
	return err
}

// readChunks sends what it reads from in to chunks, and closes chunks at the first error or EOF.
func readChunks(in io.Reader, chunks chan<- []byte) {
	defer close(chunks)
	buffer := make([]byte, chunkBytes)
	for {
		n, err := in.Read(buffer)
		if err != nil {
			return
		}
		chunks <- bytes.Clone(buffer[:n])
	}
}

// uploadBatch returns when the server has stored batch. If a proxy rejects it as too large,
// the batch is compressed. If that is not enough, it is split in two, recursively.
func (w *worker) uploadBatch(ctx context.Context, batch []byte) error {
	body := batch
	if w.hasSizeLimit && len(batch) > chunkBytes {
		body = compressBatch(batch)
	}
	var runEnds []*record.RunEnd
	var replacements [][]byte // the batches to upload instead of this one
	err := w.retryRequest(ctx, func() error {
		err := w.postRequest(ctx, "records?session="+w.Session.Session, body, decodeInto(&runEnds))
		if !errors.Is(err, errTooLarge) {
			return err
		}
		if !w.hasSizeLimit {
			w.hasSizeLimit = true
			replacements = [][]byte{batch}
			return nil
		}
		first, second := splitBatch(batch)
		if len(first) == 0 {
			return err
		}
		replacements = [][]byte{first, second}
		return nil
	})
	for _, replacement := range replacements {
		if err := w.uploadBatch(ctx, replacement); err != nil {
			return err
		}
	}
	for _, end := range runEnds {
		w.OnRunEnd(end)
	}
	if rejection, ok := errors.AsType[permanentError](err); ok && rejection.httpStatus != http.StatusUnauthorized {
		w.ReportError(err) // The server rejected some records, and stored the others.
		return nil
	}
	return err
}

// splitBatch splits batch at a line boundary near its middle. If batch has only one line, first is empty.
func splitBatch(batch []byte) (first, second []byte) {
	index := bytes.LastIndexByte(batch[:len(batch)/2], '\n') + 1
	if index == 0 {
		index = bytes.IndexByte(batch[:len(batch)-1], '\n') + 1
	}
	return batch[:index], batch[index:]
}

// compressBatch returns the shorter result of two fast gzip levels. BestSpeed barely shrinks text without
// repetitions, such as hashes, and HuffmanOnly ignores repetitions. The default level takes four times as long as both.
func compressBatch(batch []byte) (shortest []byte) {
	for _, level := range []int{gzip.BestSpeed, gzip.HuffmanOnly} {
		// No call can fail: the level is valid, and a bytes.Buffer accepts every write.
		var compressed bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&compressed, level)
		_, _ = writer.Write(batch)
		_ = writer.Close()
		if shortest == nil || compressed.Len() < len(shortest) {
			shortest = compressed.Bytes()
		}
	}
	return shortest
}
