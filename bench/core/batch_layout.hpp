#pragma once

// Where a batch's operations read and write, and what they must find and leave there.

#include <vector>

#include "core/device.hpp"
#include "core/pattern.hpp"

namespace busgauge {

// Every rank's input is multiplied by this under Reduction::mulsum.
inline constexpr int mulsum_factor = 2;

Lanes lanes_of(DataType type);

// The room that one operation of a batch takes in each buffer.
Bytes slice_bytes(Bytes operation_bytes);

// A part of one operation's input or output, and the rank that it goes to or comes from.
struct PeerChunk {
  int peer = -1;
  Bytes offset = 0;
  Bytes bytes = 0;  // 0: there is no such part, and no peer
};

// A send and a receive that run together.
struct PeerExchange {
  PeerChunk send;
  PeerChunk receive;
  bool forwards = false;  // it sends from the output, so the exchanges before it must have ended
};

// To prepare a batch: write `poison` over `output` in the receive buffer, then `input_pattern` over `inputs`
// in the send buffer. In place, the receive buffer is the send buffer too.
struct BatchLayout {
  BufferShape shape;
  Bytes slice = 0;
  std::vector<Region> inputs;  // one, except that all_to_all_v has one for each peer
  Pattern input_pattern;
  Region output;  // no pieces on a rank that receives nothing
  ExpectedData expectation;
  // For a collective that can be made of sends and receives: those of one operation, in an order in which
  // they match the other ranks'.
  std::vector<PeerExchange> exchanges;

  Bytes send_offset(int operation) const { return inputs[0].offset * sizeof(Vector) + operation * slice; }
  Bytes receive_offset(int operation) const { return output.offset * sizeof(Vector) + operation * slice; }

  // `actual` is the vector that `mismatches` points at.
  WrongData describe(const Mismatches& mismatches, const Vector& actual) const;
};

BatchLayout layout_of(const Batch& batch, int rank, int ranks);

}  // namespace busgauge
