"""Trains a PyTorch model, alone or wrapped in ORTModule. Both sides use PyTorch's AdamW."""

from __future__ import annotations

import importlib
from typing import Any

import torch

from .arrays import to_array, to_value
from .driver import ERRORS_ONLY
from .messages import Greeting, Job
from .torch_models import MODELS
from .values import Values, read_values


class TorchSession:
    def __init__(self, job: Job, inputs: Values) -> None:
        torch.set_num_threads(job["threads"])
        torch.manual_seed(job["seed"])
        self.batch = [torch.from_numpy(to_array(each)) for each in (inputs["x"], read_values(job["labels"])["labels"])]
        self.model = MODELS[job["model"]](self.batch[0])
        self.optimizer = torch.optim.AdamW(self.model.parameters(), job["learning_rate"])

    def step(self) -> Any:
        loss = self.model(*self.batch)
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss

    def outputs(self) -> Values:
        return {"loss": to_value(self.step().detach().numpy())}

    def weights(self) -> Any:
        return b"".join(each.detach().numpy().tobytes() for each in self.model.parameters())

    def close(self) -> None:
        pass


class OrtModuleSession(TorchSession):
    def __init__(self, job: Job, inputs: Values, wrap: Any) -> None:
        super().__init__(job, inputs)
        self.job, self.model = job, wrap(self.model)
        # ORTModule has no public way to its session's options, or to whether it fell back.
        self.manager = self.model._torch_module._execution_manager(True)
        self.own_config = self.manager._get_session_config
        self.manager._get_session_config = self._session_config

    def _session_config(self) -> Any:
        options, *providers = self.own_config()
        options.intra_op_num_threads, options.inter_op_num_threads = self.job["threads"], 1
        options.log_severity_level = ERRORS_ONLY
        if self.job.get("profile"):
            options.enable_profiling, options.profile_file_prefix = True, self.job["profile"]
        return options, *providers

    def close(self) -> None:
        if self.manager._execution_agent is None or self.manager._fallback_manager.is_pending():
            raise RuntimeError("ORTModule fell back to PyTorch")
        if self.job.get("profile"):
            self.manager._execution_agent._inference_session.end_profiling()


class TorchDriver:
    def __init__(self, with_ortmodule: bool) -> None:
        self.wrap = _import_ortmodule() if with_ortmodule else None

    def identify(self) -> Greeting:
        return {"version": torch.__version__}

    def session(self, job: Job, inputs: Values) -> TorchSession:
        return OrtModuleSession(job, inputs, self.wrap) if self.wrap else TorchSession(job, inputs)


def _import_ortmodule() -> Any:
    # ORTModule marks its phases for NVIDIA's profiler, which a CPU build of PyTorch refuses to do.
    torch.cuda.nvtx.range_push = torch.cuda.nvtx.range_pop = lambda *arguments: None
    return importlib.import_module("onnxruntime.training.ortmodule").ORTModule
