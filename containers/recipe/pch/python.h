#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include "framework.h"
#include "core/session/inference_session.h"
