// The whole C++ API. To run models, twite/session.h is enough.
#pragma once

#include "twite/algebra.h"
#include "twite/catalogue.h"
#include "twite/convert.h"
#include "twite/files.h"
#include "twite/machine_limits.h"
#include "twite/opencl.h"
#include "twite/ops.h"
#include "twite/package.h"
#include "twite/pages.h"
#include "twite/passes.h"
#include "twite/quantize.h"
#include "twite/registry.h"
#include "twite/samples.h"
#include "twite/session.h"
#include "twite/verify.h"
