"""NVIDIA's compilers, installed from pinned pip packages into the user's cache.

They need no GPU. The pins decide the PTX byte for byte, so changing one means regenerating it.
"""

import ctypes
import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# NVRTC 12.0 emits PTX ISA 8.0, which drivers from 525 on accept. Its own CUB does not compile
# under it, hence the newer headers.
NVRTC_PACKAGES = (
    "nvidia-cuda-nvrtc-cu12==12.0.140",
    "nvidia-cuda-cccl==13.0.85",
    "nvidia-cuda-runtime-cu12==12.0.146",
)
NVCC_PACKAGES = (
    "nvidia-cuda-nvcc==13.0.88",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-crt==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-cuda-cccl==13.0.85",
)


def install(packages: tuple[str, ...]) -> Path:
    """Returns the `nvidia` folder of `packages`, installing them on first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "graphmill"
    folder = cache / f"cuda-{hashlib.sha256(' '.join(packages).encode()).hexdigest()[:12]}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            staged = Path(scratch) / "packages"
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
            subprocess.run([*pip, "--target", str(staged), *packages], check=True)
            staged.rename(folder)
    return folder / "nvidia"


def toolkit() -> Path:
    """The folder with `bin/nvcc`, `bin/ptxas`, `include` and `lib`."""
    return install(NVCC_PACKAGES) / "cu13"


class Nvrtc:
    """Compiles CUDA C++ to PTX, with no host compiler."""

    def __init__(self, headers: Path) -> None:
        root = install(NVRTC_PACKAGES)
        # NVRTC opens its built-ins by bare name, which only works once they are loaded.
        ctypes.CDLL(str(root / "cuda_nvrtc/lib/libnvrtc-builtins.so.12.0"))
        self.library = ctypes.CDLL(str(root / "cuda_nvrtc/lib/libnvrtc.so.12"))
        folders = (headers, root / "cu13/include/cccl", root / "cu13/include")
        self.options = [
            "-arch=compute_75",
            "-std=c++17",
            "-default-device",  # Without it, a generic lambda is taken for host code.
            "--fmad=false",  # A fused multiply-add would round differently from the CPU.
            *(f"-I{folder}" for folder in (*folders, root / "cuda_runtime/include")),
        ]

    def compile(self, source: Path) -> str:
        """Returns the PTX of `source`, or exits with the compiler's messages."""
        program = ctypes.c_void_p()
        text, name = source.read_bytes(), source.name.encode()
        self.library.nvrtcCreateProgram(ctypes.byref(program), text, name, 0, None, None)
        options = (ctypes.c_char_p * len(self.options))(*(o.encode() for o in self.options))
        failed = self.library.nvrtcCompileProgram(program, len(options), options)
        log = self._fetch(program, "ProgramLog")
        if failed or log.strip():
            sys.exit(f"error: {source} does not compile cleanly\n{log}")
        ptx = self._fetch(program, "PTX")
        self.library.nvrtcDestroyProgram(ctypes.byref(program))
        return ptx

    def _fetch(self, program: ctypes.c_void_p, what: str) -> str:
        size = ctypes.c_size_t()
        getattr(self.library, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(self.library, f"nvrtcGet{what}")(program, text)
        return text.value.decode()


if __name__ == "__main__":
    print(toolkit())
