"""Lets SGLang start on a CPU, for which its kernels are not published. Its torch_native back end calls none."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Kernels(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "scalar_type":
            raise AttributeError(name)

        def kernel(*arguments: object, **options: object) -> None:
            raise NotImplementedError(f"sgl_kernel has no {name} on a CPU.")

        return kernel


class _Finder:
    _operators: Any = None

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name == "torchvision._meta_registrations":
            self._declare_operators()
        if name.partition(".")[0] == "sgl_kernel" and not name.endswith("scalar_type"):
            return ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Kernels(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass

    def _declare_operators(self) -> None:
        """torchvision's own are built for CUDA, and do not load beside a torch for the CPU."""
        import torch

        self._operators = torch.library.Library("torchvision", "FRAGMENT")
        for name in ("nms", "qnms"):
            if not hasattr(torch.ops.torchvision, name):
                self._operators.define(f"{name}(Tensor boxes, Tensor scores, float threshold) -> Tensor")


sys.meta_path.insert(0, _Finder())
