// The types and contents of a file's tensors.
#pragma once

#include "formats/tflite/file.h"

namespace twite::tflite {

// The type with the shape that the file was saved with. Its data type may be unknown.
Type saved_type(const schema::Tensor& tensor);

// The same, with the dimensions that may vary unknown.
Type declared_type(const schema::Tensor& tensor);

// Throws Unsupported if Twite cannot represent the tensor.
void require_supported(const File& file, const schema::Tensor& tensor);

// Throws Unsupported if the tensor has a form that only constants may have.
void require_plain(const schema::Tensor& tensor);

// What a tensor holds before any operator has written to it, or null if nothing.
Constant::Ptr initial_contents(const File& file, const schema::SubGraph& subgraph,
                               const schema::Tensor& tensor);

}  // namespace twite::tflite
