package redact

// This file finds all patterns in one pass, whose cost hardly depends on their number. It looks up
// only a sample of the input at each stride. No pattern is short enough to fit between two samples.

import (
	"bytes"
	"encoding/binary"
)

const (
	sampleBytes = 4
	strideBytes = minSecretLength - sampleBytes + 1
	filterBits  = 13
)

// A patternIndex finds the occurrences of patterns that have at least minSecretLength bytes.
type patternIndex struct {
	filter     [1 << filterBits]bool // by hashSample; false if candidates has no entry
	candidates map[uint32][]candidate
}

// A candidate is a pattern that has a given sample at offset.
type candidate struct {
	pattern []byte
	offset  int
}

func hashSample(sample uint32) uint32 { return sample * 0x9e3779b1 >> (32 - filterBits) }

func newPatternIndex(patterns [][]byte) *patternIndex {
	index := &patternIndex{candidates: map[uint32][]candidate{}}
	for _, pattern := range patterns {
		for offset := range strideBytes {
			sample := binary.LittleEndian.Uint32(pattern[offset:])
			index.filter[hashSample(sample)] = true
			index.candidates[sample] = append(index.candidates[sample], candidate{pattern, offset})
		}
	}
	return index
}

// findOccurrences returns every occurrence in data, unordered.
func (x *patternIndex) findOccurrences(data []byte) (occurrences []span) {
	for position := 0; position+sampleBytes <= len(data); position += strideBytes {
		sample := binary.LittleEndian.Uint32(data[position:])
		if !x.filter[hashSample(sample)] {
			continue
		}
		for _, c := range x.candidates[sample] {
			if start := position - c.offset; start >= 0 && bytes.HasPrefix(data[start:], c.pattern) {
				occurrences = append(occurrences, span{start, start + len(c.pattern)})
			}
		}
	}
	return occurrences
}
