"""Five speech papers, rebuilt. Import the study you need, such as `speechlab.lpc`."""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_STDERR_DESCRIPTOR = 2


class _QuietLoader(SourceFileLoader):
    """Execute a module with the standard error descriptor redirected to the null device."""

    def exec_module(self, module: ModuleType) -> None:
        original_descriptor = os.dup(_STDERR_DESCRIPTOR)
        try:
            with open(os.devnull, "wb") as null_device:
                os.dup2(null_device.fileno(), _STDERR_DESCRIPTOR)
            super().exec_module(module)
        finally:
            os.dup2(original_descriptor, _STDERR_DESCRIPTOR)
            os.close(original_descriptor)


class _QuietTensorFlowFinder:
    """Import TensorFlow silently. Its oneDNN notice ignores both Python and the log level."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "tensorflow" or os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "0":
            return None
        spec = PathFinder.find_spec(name)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _QuietLoader(name, spec.loader.path)
        return spec


# TensorFlow reads these when a study first imports it.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # Studies may share a GPU.
sys.meta_path.insert(sys.meta_path.index(PathFinder), _QuietTensorFlowFinder)
