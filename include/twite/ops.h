// Every operator, with the functions that add them to a graph.
#pragma once

#include "twite/ops/binary.h"
#include "twite/ops/composite.h"
#include "twite/ops/conv.h"
#include "twite/ops/convert.h"
#include "twite/ops/gather.h"
#include "twite/ops/matmul.h"
#include "twite/ops/movement.h"
#include "twite/ops/pool.h"
#include "twite/ops/reduce.h"
#include "twite/ops/resize.h"
#include "twite/ops/softmax.h"
#include "twite/ops/unary.h"
