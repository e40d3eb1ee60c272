// What can be done with bytes because they lie in a mapped file.
#pragma once

#include "base/file.h"
#include "twite/digest.h"

namespace twite {

// Differs whenever the bytes do, and is the same in every process. A large mapped file is known by
// its inode, its times and a sample; everything else by all of its contents.
Digest identity_of(const SharedBytes& data);

// Takes the pages of a mapped file out of the process's resident memory; reading brings them back.
// Does nothing to other memory.
void release_pages(const SharedBytes& data);

}  // namespace twite
