#include "core/providers/shared_library/provider_api.h"
#include "core/providers/rocm/rocm_kernel.h"
